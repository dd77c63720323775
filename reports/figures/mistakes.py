"""The kept model on the test data: forecast against actual, and the confusion matrix."""

import numpy as np

from seqlab.reports.document import Picture
from seqlab.reports.figures.canvas import COLOURS, Canvas, styled
from seqlab.reports.results import KeptModel
from seqlab.reports.text import printable, shortened

MOST_CLASSES, LONGEST_NAME, TICKS = 20, 24, 4


def forecast_figure(kept: KeptModel) -> Picture | None:
    if not kept.forecasts:
        return None
    with styled():
        canvas = Canvas(["actual", "forecast"], len(kept.forecasts), across=2)
        canvas.drawn = {
            "actual": {"color": "black", "linewidth": 1.3},
            "forecast": {"color": COLOURS[1], "linewidth": 1.6},
        }
        for panel, forecast in zip(canvas.panels, kept.forecasts):
            for label, values in (("actual", forecast.actual), ("forecast", forecast.predicted)):
                panel.plot(np.array(values, float), marker="." if len(values) < 60 else "", **canvas.drawn[label])
            ticks = np.unique(np.linspace(0, len(forecast.times) - 1, TICKS).astype(int))
            panel.set_xticks(ticks, [forecast.times[tick].replace(" ", "\n") for tick in ticks], fontsize=9)
            canvas.name_axes(panel, forecast.name, "", "")
        caption = "Each value is forecast from the one before."
        if kept.horizon > 1:
            caption = f"A new forecast of {kept.horizon} values starts where the last ends."
        return canvas.finish("forecast", "How near is the forecast?", f"The end of the test rows. {caption}")


def confusion_figure(kept: KeptModel) -> Picture | None:
    if not kept.confusions:
        return None
    right, given, counts = np.array(kept.confusions).T
    classes = len(kept.classes)
    wrong = counts * (right != given)
    trouble = np.bincount(right, wrong, classes) + np.bincount(given, wrong, classes)
    shown = np.sort(np.argsort(-trouble, kind="stable")[:MOST_CLASSES])
    matrix = np.zeros((len(shown), len(shown)), int)
    inside = np.isin(right, shown) & np.isin(given, shown)
    matrix[np.searchsorted(shown, right[inside]), np.searchsorted(shown, given[inside])] = counts[inside]
    shares = matrix / np.maximum(np.bincount(right, counts, classes)[shown], 1)[:, None]
    names = [printable(shortened(kept.classes[n], LONGEST_NAME)) for n in shown]
    with styled():
        canvas = Canvas([], 1, height=2.4 + 0.26 * len(shown))
        (panel,) = canvas.panels
        panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for row, column in np.argwhere(matrix).tolist():
            colour = "white" if shares[row, column] > 0.6 else "black"
            panel.text(
                column,
                row,
                f"{matrix[row, column]:,}",
                ha="center",
                va="center",
                color=colour,
                fontsize=8 if len(shown) > 8 else 11,
            )
        panel.set_xticks(range(len(shown)), names, rotation=90 if sum(map(len, names)) > 50 else 0, fontsize=9)
        panel.set_yticks(range(len(shown)), names, fontsize=9)
        panel.grid(False)
        canvas.name_axes(panel, "", "the model's answer", "the right answer")
        caption = "Counts of test examples. The shade is the share of each row."
        if classes > len(shown):
            caption += f" These are the {len(shown)} classes with the most mistakes, out of {classes:,}."
        return canvas.finish("confusion", "Which classes does it confuse?", caption)
