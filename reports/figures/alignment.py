"""A picture of where an encoder-decoder's attention lay while it wrote."""

import numpy as np

from seqlab.reports.document import Picture
from seqlab.reports.figures.canvas import Canvas
from seqlab.reports.results import Results
from seqlab.reports.text import printable

MOST_WORDS = 50  # that an axis has room to name


def alignments(results: Results) -> Picture | None:
    if "alignment" not in results.runs:
        return None
    shown = results.runs[results.runs["alignment"].notna()].drop_duplicates("task", keep="last")
    if shown.empty:
        return None
    canvas = Canvas(results.labels, len(shown), height=5.2, math_labels=results.math_labels)
    for panel, run in zip(canvas.panels, shown.itertuples()):
        source, written, weights = run.alignment
        picture = panel.imshow(np.array(weights), cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
        for axis, words in ((panel.xaxis, source), (panel.yaxis, written)):
            if len(words) <= MOST_WORDS:
                upright = axis is panel.yaxis or max(map(len, words)) == 1
                axis.set_ticks(
                    range(len(words)),
                    list(map(printable, words)),
                    fontsize=7 if len(words) > 25 else 9,
                    rotation=0 if upright else 90,
                )
        panel.grid(False)
        canvas.name_axes(panel, f"{run.label} on {run.task}", "source", "what it wrote")
    canvas.figure.colorbar(picture, ax=canvas.panels, label="attention", shrink=0.7)
    return canvas.finish("alignment", "Where does the decoder look?", "One test example, decoded by one seed's model.")
