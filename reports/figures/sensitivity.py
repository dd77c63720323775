"""Figures of how much a score depends on the learning rate, and on the length trained at."""

from seqlab.reports.document import Picture
from seqlab.reports.figures.canvas import BAND, Canvas
from seqlab.reports.horizons import longest_shared_lag
from seqlab.reports.results import Results


def rate_sensitivity(results: Results) -> Picture | None:
    trials = results.runs[results.runs["role"] == "trial"]
    tuned = [task for task in results.tasks if trials.loc[trials["task"] == task.name, "learning_rate"].nunique() > 1]
    if not tuned:
        return None
    canvas = Canvas(results.labels, len(tuned), math_labels=results.math_labels)
    for panel, task in zip(canvas.panels, tuned):
        lag = longest_shared_lag(results.finals(task)) if task.threshold else None
        title = f"{task.name} at lag {lag:,}" if lag else task.name
        task_trials = trials[(trials["task"] == task.name) & ((trials["length"] == lag) if lag else True)]
        for label, runs in task_trials.groupby("label"):
            if not task.threshold:  # short trials would look worse than they are beside long ones
                runs = runs[(runs["steps"] == runs["steps"].mode().iloc[0]) | runs["valid_score"].isna()]
            by_rate = runs["valid_score"].astype(float).fillna(task.baseline).groupby(runs["learning_rate"])
            best = by_rate.max() if task.higher_is_better else by_rate.min()
            canvas.line(panel, label, best.index.astype(float), [[score] for score in best])
        panel.set_xscale("log")
        canvas.score_axis(panel, task)
        canvas.name_axes(panel, title, "learning rate", f"validation {task.metric.label}")
    caption = (
        "The best tuning trial at each rate. One that diverged is drawn at the trivial baseline. On a task with a lag, "
        "a trial is stopped once it is slower than one that solved it; on others, trials may be shortened runs."
    )
    return canvas.finish("learning-rate", "How much does the learning rate matter?", caption)


def length_generalisation(results: Results) -> Picture | None:
    columns = results.other_lengths
    finals = results.runs[results.runs["role"] == "final"]
    tested = finals[finals[list(columns.values())].notna().any(axis=1)]
    panels = [
        (task, length)
        for task in results.tasks
        for length in sorted(set(tested.loc[tested["task"] == task.name, "length"]))
    ]
    if not panels:
        return None
    canvas = Canvas(results.labels, len(panels), math_labels=results.math_labels)
    for panel, (task, trained) in zip(canvas.panels, panels):
        runs = finals[(finals["task"] == task.name) & (finals["length"] == trained)]
        keys = {
            length: key
            for length, key in sorted((columns | {trained: "test_score"}).items())
            if runs[key].notna().any()
        }
        for label, column_runs in runs.groupby("label"):
            canvas.line(
                panel,
                label,
                list(keys),
                [column_runs[key].astype(float).fillna(task.baseline) for key in keys.values()],
            )
        canvas.log_x(panel, list(keys))
        canvas.score_axis(panel, task)
        canvas.name_axes(
            panel,
            f"{task.name}, trained at {trained:,}",
            "length tested at (steps)",
            f"{results.split} {task.metric.label}",
        )
    return canvas.finish("length-generalisation", "Does what was learnt hold at other lengths?", BAND)
