"""Draw the README's figure from the `city` example."""

from pathlib import Path

from matplotlib.figure import Figure

import hedgerow as hr
from hedgerow.report import runs
from hedgerow.report.blocks import Plot

plots = {block.title: block for block in runs.blocks(hr.run("city")) if isinstance(block, Plot)}
figure = Figure(figsize=(12, 4.2), layout="constrained")
for panel, title in zip(figure.subfigures(1, 2, width_ratios=(3, 2)), ("Cost over time", "Link loads"), strict=True):
    plots[title].draw(panel)
figure.savefig(Path(__file__).parents[1] / "docs/city.png", dpi=90)
