"""From results folders to the tables that a report is made of."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from seqlab.reports.results import Results
from seqlab.study.store import MANIFEST, Manifest, RunStore, read_stored


def _manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        unfinished = (folder / "runs").is_dir()
        cause = "holds an unfinished study; run `seqlab compare` again" if unfinished else f"has no {MANIFEST}"
        raise ValueError(f"{folder} {cause}" if folder.is_dir() else f"there is no folder {folder}")
    return read_stored(folder / MANIFEST, Manifest)


def _run_keys(manifest: Manifest) -> dict[tuple[str, str], set[str]]:
    keys: dict[tuple[str, str], set[str]] = {}
    for run in manifest.runs:
        keys.setdefault((run.label, run.task), set()).add(run.key)
    return keys


def load_results(folders: Sequence[Path]) -> Results:
    """A name that means something else in an earlier folder gets its own folder's name added, so nothing is mixed."""
    results = Results(title="", labels=[], tasks=[], runs=pd.DataFrame(), timings=[], gradients=[], sources=[])
    rows, titles = [], []
    seen: dict[tuple[str, str], set[str]] = {}
    for number, folder in enumerate(folders, 1):
        manifest, store = _manifest(folder), RunStore(folder)
        names = [other.resolve().name for other in folders]
        suffix = f" ({names[number - 1] if len(set(names)) == len(names) else number})"
        known = {task.name: task for task in results.tasks}
        tasks = {t.name: t.name if known.get(t.name, t) == t else t.name + suffix for t in manifest.tasks}
        keys = _run_keys(manifest)
        clashing = {label for (label, task), own in keys.items() if seen.get((label, tasks[task]), own) != own}
        labels = {label: label + suffix if label in clashing else label for label in manifest.labels}

        for run in manifest.runs:
            label, task = labels[run.label], tasks[run.task]
            if (label, task) not in seen:
                stored = store.read(run.key)
                extra = {
                    "task": task,
                    "role": run.role,
                    "curve": stored.record.curve,
                    "alignment": stored.record.alignment,
                    "machine": stored.machine["machine"],
                }
                rows.append({"label": label} | stored.record.row() | extra)
        seen |= {(labels[label], tasks[task]): own for (label, task), own in keys.items()}

        results.labels.extend(label for label in labels.values() if label not in results.labels)
        results.tasks.extend(replace(t, name=tasks[t.name]) for t in manifest.tasks if tasks[t.name] not in known)
        results.timings.extend(replace(t, label=labels[t.label], task=tasks[t.task]) for t in manifest.timings)
        results.gradients.extend(replace(g, label=labels[g.label], task=tasks[g.task]) for g in manifest.gradients)
        results.sources.append({"study": manifest.name} | manifest.machine)
        titles.append(manifest.title)
    return replace(results, title="; ".join(dict.fromkeys(titles)), runs=pd.DataFrame(rows))
