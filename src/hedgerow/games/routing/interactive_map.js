// Fills the map with the chosen view's links. Widths and the gap between directions are in pixels,
// so this also runs whenever the map comes to rest. The names that it uses come from interactive_map.py.

function within(screens) {
  const {x_range: x, y_range: y} = plot
  const [wide, high] = [screens * (x.end - x.start), screens * (y.end - y.start)]
  const meets = (a, b, range, margin) => Math.max(a, b) >= range.start - margin && Math.min(a, b) <= range.end + margin
  return (i) => meets(links.x0[i], links.x1[i], x, wide) && meets(links.y0[i], links.y1[i], y, high)
}

function widest(count) {
  return widths[Math.round(Math.log2(Math.max(count, 1)))]
}

function redraw() {
  const view = views[choice.value]
  const amount = links[view.amount]
  // Links just out of sight are drawn too, so that dragging uncovers them.
  const near = [...links.link.keys()].filter(within(1)).sort((i, j) => Math.abs(amount[i]) - Math.abs(amount[j]))
  const width = widest(near.filter(within(0)).length)
  const gap = (width * (plot.x_range.end - plot.x_range.start)) / plot.inner_width
  const x = (i, along) => links.x0[i] + along * (links.x1[i] - links.x0[i]) + gap * links.right_x[i]
  const y = (i, along) => links.y0[i] + along * (links.y1[i] - links.y0[i]) + gap * links.right_y[i]
  const closed = new Set(view.marks.closed)
  const data = {
    x0: near.map((i) => x(i, 0)),
    y0: near.map((i) => y(i, 0)),
    x1: near.map((i) => x(i, 1)),
    y1: near.map((i) => y(i, 1)),
    width: near.map((i) => width * (thinnest + (1 - thinnest) * Math.min(Math.abs(amount[i]) / view.most, 1))),
    shade: near.map((i) => links[view.shade][i]),
    link: near.map((i) => links.link[i] + (closed.has(i) ? ", closed" : "")),
  }
  for (const name of view.figures) data[name] = near.map((i) => links[name][i])
  if (labelled) {
    const style = {maximumFractionDigits: 0, signDisplay: view.is_signed ? "exceptZero" : "never"}
    data.label = near.map((i) => amount[i].toLocaleString("en", style))
    data.label_x = near.map((i) => x(i, 0.7))
    data.label_y = near.map((i) => y(i, 0.7))
  }
  drawn.data = data
  for (const [name, entry] of Object.entries(marks)) {
    const marked = [...view.marks[name]].filter(within(1))
    const size = 1.5 * widest(marked.filter(within(0)).length)
    const places = {x: marked.map((i) => x(i, 0.5)), y: marked.map((i) => y(i, 0.5))}
    entry.renderers[0].data_source.data = {...places, size: marked.map(() => size)}
    entry.visible = marked.length > 0
  }
  bar.color_mapper.setv({palette: view.palette, low: view.limits[0], high: view.limits[1]})
  bar.title = view.legend
  hover.tooltips = view.tooltips
}

clearTimeout(plot.redrawing)
plot.redrawing = setTimeout(redraw, 100)
