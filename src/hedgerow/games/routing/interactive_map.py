"""The map that pans, zooms and shows a link's figures. Bokeh is slow to import, so only a page imports this."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from bokeh import models
from bokeh.models.annotations.legends import ColorBar, Legend, LegendItem
from bokeh.models.widgets.inputs import Select
from matplotlib.colors import to_hex

from hedgerow.games.routing.map_views import MARKS, THINNEST, LinkMap, View, widest
from hedgerow.numerics.arrays import Floats

_MARKERS = {"closed": "x", "opened": "plus", "tolled": "diamond"}
_PIXELS_PER_POINT = 4 / 3
_FIGURE = """
if (!Number.isFinite(value)) return "none"
return value.toLocaleString("en", Math.abs(value) < 1000 ? {maximumSignificantDigits: 4} : {maximumFractionDigits: 0})
"""


class _Columns(dict[str, Any]):
    """Figures by link. Views share many, and each is stored once."""

    def add(self, values: Floats) -> str:
        single = values.astype(np.float32)
        for name, kept in self.items():
            if np.array_equal(kept, single, equal_nan=True):
                return name
        self[name := f"figure{len(self)}"] = single
        return name


def _described(view: View, columns: _Columns) -> dict[str, Any]:
    """A view as the script reads it. Users' text stays in labels and columns, which Bokeh never reads as markup."""
    figures = {label: columns.add(values) for label, values in view.figures.items()}
    return {
        "amount": columns.add(view.amount),
        "shade": columns.add(view.shade),
        "figures": list(figures.values()),
        "tooltips": [("Link", "@link"), *((label, f"@{name}{{figure}}") for label, name in figures.items())],
        "marks": {name: marked.astype(np.int32) for name, marked in view.marks.items()},
        "palette": [to_hex(colour) for colour in view.colour_map()(np.linspace(0, 1, 65))],
        **{name: getattr(view, name) for name in ("most", "limits", "legend", "is_signed")},
    }


def _empty_map(links: LinkMap) -> Any:
    assert links.ends is not None
    zoom = models.WheelZoomTool(zoom_on_axis=False)
    tools = [models.PanTool(), zoom, models.ZoomInTool(), models.ZoomOutTool(), models.ResetTool(), models.SaveTool()]
    plot = models.Plot(
        name="map",
        toolbar=models.Toolbar(tools=list(tools), active_scroll=zoom, logo=None),
        toolbar_location="above",
        height=380 if links.are_few else 680,
        sizing_mode="stretch_width",
        match_aspect=True,
        lod_threshold=None,
    )
    # The links in sight keep changing, so the whole extent comes from two unseen corners.
    placed = links.ends[links.placed].reshape(-1, 2)
    x, y = np.array([placed.min(axis=0) - 0.04, placed.max(axis=0) + 0.04]).T
    corners = plot.add_glyph(models.ColumnDataSource({"x": x, "y": y}), models.Scatter(x="x", y="y", size=0))
    plot.x_range, plot.y_range = (models.DataRange1d(renderers=[corners], range_padding=0.02) for _ in "xy")
    return plot


def _add_marks(plot: Any) -> dict[str, Any]:
    """Each kind of mark's entry in the legend."""
    entries = {}
    for name, colour in MARKS.items():
        glyph = models.Scatter(x="x", y="y", size="size", marker=_MARKERS[name], fill_color=colour)
        glyph.update(line_color=colour if name == "closed" else "white", line_width=2.5 if name == "closed" else 1)
        marks = plot.add_glyph(models.ColumnDataSource({"x": [], "y": [], "size": []}, name=name), glyph)
        entries[name] = LegendItem(label={"value": name}, renderers=[marks], visible=False)
    plot.add_layout(Legend(items=list(entries.values()), location="bottom_left", border_line_color=None))
    return entries


def _add_labels(plot: Any, links: LinkMap, drawn: Any) -> None:
    style: Any = {"anchor": "center", "background_fill_color": "white", "padding": 2, "text_font_size": "13px"}
    plot.add_glyph(drawn, models.Text(x="label_x", y="label_y", text="label", **style))
    nodes = links.nodes()
    x, y = np.array(list(nodes.values())).T
    names = models.ColumnDataSource({"x": x, "y": y, "name": [name[:20] for name in nodes]})
    plot.add_glyph(names, models.Text(x="x", y="y", text="name", text_font_style="bold", **style))


def layout(links: LinkMap, views: Sequence[View], first: int) -> Any:
    """A list of the views above a map, which `interactive_map.js` fills."""
    assert links.ends is not None
    plot, columns = _empty_map(links), _Columns()
    described = [_described(view, columns) for view in views]
    colours = models.LinearColorMapper(palette=described[first]["palette"], low=0, high=1)
    bar = ColorBar(
        name="bar", color_mapper=colours, title=views[first].legend, height=12, title_text_font_style="normal"
    )
    plot.add_layout(bar, "below")
    names = ("x0", "y0", "x1", "y1", "width", "shade", "label", "label_x", "label_y")
    drawn = models.ColumnDataSource({name: [] for name in names}, name="drawn")
    colour: Any = {"field": "shade", "transform": colours}
    lines = models.Segment(x0="x0", y0="y0", x1="x1", y1="y1", line_width="width", line_color=colour, line_cap="round")
    hover = models.HoverTool(
        renderers=[plot.add_glyph(drawn, lines)],
        formatters={f"@{name}": models.CustomJSHover(code=_FIGURE) for name in columns},
        line_policy="interp",
        sort_by=[("width", "descending")],
        limit=2,
        visible=False,
    )
    plot.add_tools(hover)
    marks = _add_marks(plot)
    if links.are_few:
        _add_labels(plot, links, drawn)
    places = np.column_stack([links.ends.reshape(-1, 4), links.sideways]).astype(np.float32).T.copy()
    stored = columns | dict(zip(("x0", "y0", "x1", "y1", "right_x", "right_y"), places, strict=True))
    stored["link"] = list(map(links.name, range(len(links.ids))))
    options: Any = [(str(at), view.name) for at, view in enumerate(views)]
    choice = Select(options=options, value=str(first), sizing_mode="stretch_width")
    parts = {"plot": plot, "choice": choice, "drawn": drawn, "hover": hover, "bar": bar, "marks": marks}
    widths = _PIXELS_PER_POINT * widest(2.0 ** np.arange(32))
    facts = {"links": stored, "views": described, "widths": widths, "thinnest": THINNEST, "labelled": links.are_few}
    script = (files("hedgerow.games.routing") / "interactive_map.js").read_text(encoding="utf-8")
    redraw = models.CustomJS(args=parts | facts, code=script)
    for model, name in ((choice, "value"), (plot, "inner_width"), (plot.x_range, "start"), (plot.y_range, "start")):
        model.js_on_change(name, redraw)
    return models.Column(children=[choice, plot], sizing_mode="stretch_width")
