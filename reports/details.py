"""The tables behind the headline: every lag, and the settings that tuning chose."""

import pandas as pd

from seqlab.reports.document import Entry, Row, Table
from seqlab.reports.entries import NOT_RUN, score_entry, score_text
from seqlab.reports.results import Results, TaskFacts
from seqlab.reports.text import counted

OUTCOMES = {"status", "valid_score", "test_score", "params", "steps", "solved_step", "tokens", "train_seconds"}
NOT_SETTINGS = OUTCOMES | {"compile_seconds", "peak_bytes", "curve", "alignment", "machine", "role", "seed", "bag"}


def lag_table(results: Results) -> Table:
    rows = []
    for task in results.memory_tasks:
        finals = results.finals(task)
        group = (
            f"{task.name}: {task.metric_label}; solved at {score_text(task.threshold or 0, task)}; "
            f"trivial baseline {score_text(task.baseline, task)}"
        )
        for lag in sorted({lag for runs in finals.values() for lag in runs["length"]}):
            entries = {label: _lag_entry(runs[runs["length"] == lag], task) for label, runs in finals.items()}
            baseline = results.runs.loc[
                (results.runs["task"] == task.name) & (results.runs["length"] == lag), "baseline"
            ].iloc[0]
            own_baseline = f"trivial baseline {score_text(baseline, task)}" * bool(baseline != task.baseline)
            rows.append(
                Row(
                    Entry(f"lag {lag:,}", own_baseline),
                    [entries.get(label, NOT_RUN) for label in results.labels],
                    group=group,
                )
            )
    caption = "Mean ± standard deviation over seeds. Bold: most seeds solved it. A dash was not run."
    return Table("lags", "Test score at every lag", ["", *results.labels], rows, caption)


def _lag_entry(runs: pd.DataFrame, task: TaskFacts) -> Entry:
    if runs.empty:
        return NOT_RUN
    value, spread, _ = score_entry(runs, task)
    solved = int((runs["status"] == "solved").sum())
    return Entry(value, ", ".join(filter(None, [spread, f"{solved}/{len(runs)} solved"])), 2 * solved > len(runs))


def generalisation_table(results: Results) -> Table:
    rows = []
    for task in results.tasks:
        finals = results.finals(task)
        for trained in sorted({lag for runs in finals.values() for lag in runs["length"]}):
            for length, key in results.other_lengths.items():
                own = {label: runs[runs["length"] == trained] for label, runs in finals.items()}
                if any(runs[key].notna().any() for runs in own.values()):
                    entries = {
                        k: score_entry(runs.assign(test_score=runs[key]), task) for k, runs in own.items() if len(runs)
                    }
                    cells = [entries.get(label, NOT_RUN) for label in results.labels]
                    rows.append(
                        Row(Entry(f"tested at {length:,}"), cells, group=f"{task.name}, trained at {trained:,}")
                    )
    return Table("generalisation", "Test score at other lengths", ["", *results.labels], rows)


def choice_table(results: Results) -> Table:
    trials = results.runs[results.runs["role"] == "trial"]
    rows = []
    for task in results.tasks:
        entries = {}
        for label, runs in results.finals(task).items():
            run = runs.loc[runs["length"].idxmax()]
            if pd.isna(run["hidden"]):
                continue
            rivals = trials[
                (trials["label"] == label) & (trials["task"] == task.name) & (trials["length"] == run["length"])
            ]
            entries[label] = _choice_entry(run, rivals, task)
        rows.append(Row(Entry(task.name), [entries.get(label, NOT_RUN) for label in results.labels]))
    caption = (
        "At the longest lag that each architecture ran. results.csv and tuning.csv have every setting of every run."
    )
    return Table("settings", "The settings that were scored", ["", *results.labels], rows, caption)


def _choice_entry(run: pd.Series, trials: pd.DataFrame, task: TaskFacts) -> Entry:
    varied = [
        key for key in trials if key not in NOT_SETTINGS and not key.startswith("test_") and trials[key].nunique() > 1
    ]
    extra = [f"{key} {run[key]}" for key in varied if key not in ("init", "learning_rate", "hidden")]
    shape = [f"{int(run['layers'])} × " * int(run["layers"] > 1) + counted(int(run["hidden"]), "unit")]
    if isinstance(run["bag"], str):
        shape.append(f"reads {run['bag']}")
    elif run["arch"] in ("ffnn", "hlbl"):
        shape.append(f"window {int(run['window'])}")
    shape += [key for key in ("bidirectional", "tied") if run[key]]
    shape += [f"{int(run[key])} {key}" for key in ("ahead", "classes") if run[key]]
    lag = [f"lag {run['length']:,}"] if task.threshold else []
    return Entry(f"{run['init']}, rate {run['learning_rate']:g}", ", ".join(shape + extra + lag))
