"""Every seed's test score, beside the published one."""

from matplotlib.ticker import PercentFormatter

from seqlab.reports.comparisons import seed_scores
from seqlab.reports.document import Picture
from seqlab.reports.figures.canvas import FAR_WORSE, GREY, Canvas
from seqlab.reports.results import Results
from seqlab.reports.text import printable

LINE_HEIGHT, AXES_HEIGHT = 0.26, 1.0  # inches
WIDEST_LINEAR_RANGE = 20  # from the lowest score to the highest, as a ratio


def scores_by_seed(results: Results) -> Picture | None:
    tasks = [task for task in results.scored_tasks if not task.point and results.finals(task)]
    if not tasks:
        return None
    height = AXES_HEIGHT + LINE_HEIGHT * max(len(results.finals(task)) for task in tasks)
    canvas = Canvas(results.labels, len(tasks), height=height, math_labels=results.math_labels)
    any_clipped = False
    for panel, task in zip(canvas.panels, tasks):
        finals = results.finals(task)
        published = {entry.label: entry.score for entry in task.published}
        worst_shown = None if task.higher_is_better else FAR_WORSE * task.baseline
        shown = []
        for place, (label, runs) in enumerate(finals.items()):
            scores = seed_scores(runs, task).clip(upper=worst_shown).tolist()
            look = canvas.look(label)
            panel.scatter(
                scores, [place] * len(scores), color=look["color"], marker=look["marker"], alpha=0.8, zorder=3
            )
            shown += scores
            if label in published:
                panel.plot(published[label], place, marker="|", markersize=15, markeredgewidth=2, color="black")
                shown.append(published[label])
        any_clipped |= worst_shown in shown
        panel.set_yticks(range(len(finals)), [printable(label) for label in finals])
        for label, text in zip(finals, panel.get_yticklabels()):
            text.set_parse_math(label in results.math_labels)
        panel.set_ylim(len(finals) - 0.5, -0.5)
        if task.metric.scale == "percent":
            panel.xaxis.set_major_formatter(PercentFormatter(1))
            panel.locator_params(axis="x", nbins=4)
        elif 0 < WIDEST_LINEAR_RANGE * min(shown) < max(shown):
            panel.set_xscale("log")
        limits = panel.get_xlim()  # a baseline far away would squeeze the scores together
        panel.axvline(task.baseline, color=GREY, linestyle=":", linewidth=1, zorder=1)
        panel.set_xlim(limits)
        direction = "higher" if task.higher_is_better else "lower"
        canvas.name_axes(panel, task.name, f"{results.split} {task.metric.label}, {direction} is better", "")
    caption = "A mark for each seed. A dotted line, where it is in range, is the trivial baseline."
    if any_clipped:
        caption += f" An error of over {FAR_WORSE} times the baseline's is drawn at that."
    if any(task.published for task in tasks):
        caption += " A black bar is the published figure."
    return canvas.finish("scores", "How well does each architecture do?", caption)
