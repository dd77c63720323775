"""The tables behind the headline: every lag, and the settings that tuning chose."""

import pandas as pd

from seqlab.reports.document import Entry, Row, Table
from seqlab.reports.horizons import horizons_of, improving, solved
from seqlab.reports.results import Results, TaskFacts, setting_text
from seqlab.reports.tables.entries import NOT_RUN, score_entry, score_text
from seqlab.reports.tables.headings import SHARED, varied
from seqlab.reports.text import counted

# Shown elsewhere, or too common to be worth the room. What tuning varied is always shown.
NOT_SHOWN = {"arch", "task", "seed", "hidden", "params", "init", "learning_rate", "epochs", "recompute_above", *SHARED}
NOT_SHOWN |= {"data", "valid_data", "test_data", "split_seed", "kind", "text_column", "label_column", "header"}
NOT_SHOWN |= {"decimal", "unit", "horizon", "test_lengths", "symbols", "solved_at", "pairs", "tokens"}
NOT_SHOWN |= {
    "longest_test",
    "test_every",
    "id_column",
    "time_column",
    "group_column",
    "sheet",
    "columns",
    "ignore",
    "separator",
    "quote",
    "encoding",
    "test_factor",
    "growth",
    "branches",
    "tokens_per_parameter",
    "block_norm",
    "feed_forward",
    "biases",
}


def lag_table(results: Results) -> Table:
    rows = []
    for task in results.memory_tasks:
        finals = results.finals(task)
        group = (
            f"{task.name}: {task.metric.label}; solved at {score_text(task.threshold or 0, task.metric)}; "
            f"trivial baseline {score_text(task.baseline, task.metric)}"
        )
        for lag in sorted({lag for runs in finals.values() for lag in runs["length"]}):
            entries = {label: _lag_entry(runs[runs["length"] == lag], task) for label, runs in finals.items()}
            baseline = results.runs.loc[
                (results.runs["task"] == task.name) & (results.runs["length"] == lag), "baseline"
            ].iloc[0]
            other_baseline = (
                "" if baseline == task.baseline else f"trivial baseline {score_text(baseline, task.metric)}"
            )
            rows.append(
                Row(
                    Entry(f"lag {lag:,}", other_baseline),
                    [entries.get(label, NOT_RUN) for label in results.labels],
                    group=group,
                )
            )
    caption = "Means over seeds. Bold: most seeds solved it. A dash was not run."
    return Table("lags", f"{results.split.capitalize()} score at every lag", ["", *results.labels], rows, caption)


def _lag_entry(runs: pd.DataFrame, task: TaskFacts) -> Entry:
    if runs.empty:
        return NOT_RUN
    passed = int(solved(runs).sum())
    unsettled = improving(runs, task)
    details = [f"{passed}/{len(runs)} solved", f"{unsettled} still improving" if unsettled else ""]
    return Entry(score_entry(runs, task).value, ", ".join(filter(None, details)), best=2 * passed > len(runs))


def generalisation_table(results: Results) -> Table:
    rows = []
    for task in results.tasks:
        finals = results.finals(task)
        for trained in sorted({lag for runs in finals.values() for lag in runs["length"]}):
            for length, key in results.other_lengths.items():
                trained_runs = {label: runs[runs["length"] == trained] for label, runs in finals.items()}
                if any(runs[key].notna().any() for runs in trained_runs.values()):
                    entries = {
                        k: score_entry(runs.assign(test_score=runs[key]), task)
                        for k, runs in trained_runs.items()
                        if len(runs)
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
        horizons = horizons_of(results.finals(task)) if task.threshold else {}
        for label, runs in results.finals(task).items():
            lag = horizons[label].last_solved if horizons else 0
            run = runs[runs["length"] == (lag or runs["length"].min())].iloc[0]
            if pd.isna(run["hidden"]):
                continue
            same = ["label", "task", "length", "round"]
            rivals = trials[(trials[same] == run[same]).all(axis=1)]
            entries[label] = _choice_entry(run, rivals, task)
        rows.append(Row(Entry(task.name), [entries.get(label, NOT_RUN) for label in results.labels]))
    caption = (
        "At the longest lag that each architecture solved, in its first round there. A rate marked * is the highest "
        "or the lowest tried. results.csv and tuning.csv have every setting of every run."
    )
    return Table("settings", "The settings that were scored", ["", *results.labels], rows, caption)


def _choice_entry(run: pd.Series, trials: pd.DataFrame, task: TaskFacts) -> Entry:
    settings = run["settings"]
    rates = trials["learning_rate"]
    layers = settings.get("layers", 1)
    shape = [(f"{layers} × " if layers > 1 else "") + counted(settings["hidden"], "unit")]
    shape += [key for key in ("bidirectional", "tied") if settings.get(key)]
    shape += [f"{settings[key]} {key}" for key in ("ahead", "classes") if settings.get(key)]
    tuned = varied(trials) - {"init", "learning_rate", "hidden", "layers"}
    # Without a record of the tuning, it is not known which of the settings were used.
    tunable = set() if pd.isna(run["tuning_budget"]) else settings.keys() - NOT_SHOWN
    shape += [setting_text(key, value) for key, value in settings.items() if key in tuned | tunable]
    if task.threshold:
        shape.append(f"lag {run['length']:,}")
    at_edge = rates.nunique() > 1 and not rates.min() < settings["learning_rate"] < rates.max()
    rate = f"rate {settings['learning_rate']:g}{'*' if at_edge else ''}"
    return Entry(f"{settings['init']}, {rate}" if "init" in settings else rate, ", ".join(shape))
