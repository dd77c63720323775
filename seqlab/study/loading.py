"""From results folders to the tables that a report is made of."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from seqlab.errors import InputError
from seqlab.reports.results import Results
from seqlab.study.store import MANIFEST, Manifest, RunEntry, RunStore, StoredRun, read_stored

ALWAYS_THERE = (
    "hidden",
    "init",
    "learning_rate",
    "batch",
    "state_size",
    "max_steps",
)  # columns that a report reads, even where no run has them


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        unfinished = (folder / "runs").is_dir()
        cause = "holds an unfinished study; run `seqlab compare` again" if unfinished else f"has no {MANIFEST}"
        raise InputError(f"{folder} {cause}" if folder.is_dir() else f"there is no folder {folder}")
    return read_stored(folder / MANIFEST, Manifest)


def _run_keys(manifest: Manifest) -> dict[tuple[str, str], set[str]]:
    keys: dict[tuple[str, str], set[str]] = {}
    for run in manifest.runs:
        keys.setdefault((run.label, run.task), set()).add(run.key)
    return keys


def _row(run: RunEntry, stored: StoredRun) -> dict[str, Any]:
    record = stored.record
    more: dict[str, Any] = {
        "curve": record.curve,
        "alignment": record.alignment,
        "settings": record.settings.model_dump(),
    }
    more["block_scores"] = record.block_scores
    facts = {
        "role": run.role,
        "key": run.key,
        "round": run.round,
        "tuning_budget": run.trials,
        "machine": stored.machine["machine"],
    }
    return {"label": run.label} | record.row() | facts | more


def _check_no_copies(files: list[Path]) -> None:
    """For runs that do not hold their own key. No two runs take exactly the same time."""
    first_with: dict[bytes, Path] = {}
    for file in files:
        if (other := first_with.setdefault(file.read_bytes(), file)) != file:
            raise InputError(f"{file} and {other} hold one run; one was copied over the other")


def load_results(folders: Sequence[Path]) -> Results:
    return merged([(folder, read_manifest(folder)) for folder in folders])


def merged(studies: Sequence[tuple[Path, Manifest]]) -> Results:
    """A name that means something else in an earlier folder gets its own folder's name added, so nothing is mixed."""
    results = Results(title="", labels=[], tasks=[], runs=pd.DataFrame(), timings=[], gradients=[], sources=[])
    rows = []
    titles = []
    names = [folder.resolve().name for folder, _ in studies]
    seen: dict[tuple[str, str], set[str]] = {}
    for number, (folder, manifest) in enumerate(studies, 1):
        store = RunStore(folder)
        suffix = f" ({names[number - 1] if len(set(names)) == len(names) else number})"
        known = {task.name: task for task in results.tasks}
        tasks = {t.name: t if known.get(t.name, t) == t else replace(t, task=t.task + suffix) for t in manifest.tasks}
        keys = {(label, tasks[task].name): run_keys for (label, task), run_keys in _run_keys(manifest).items()}
        clashing = {label for (label, task), run_keys in keys.items() if seen.get((label, task), run_keys) != run_keys}
        labels = {label: label + suffix if label in clashing else label for label in manifest.labels}

        without_keys = []
        for run in manifest.runs:
            label = labels[run.label]
            task = tasks[run.task].name
            if (label, task) not in seen:
                stored = store.read(run.key)
                rows.append(_row(run, stored) | {"label": label, "task": task})
                if stored.key is None:
                    without_keys.append(store.path(run.key))
        _check_no_copies(without_keys)
        seen |= {(labels[label], task): run_keys for (label, task), run_keys in keys.items()}

        results.labels.extend(label for label in labels.values() if label not in results.labels)
        results.tasks.extend(task for task in tasks.values() if task.name not in known)
        results.timings.extend(replace(t, label=labels[t.label], task=tasks[t.task].name) for t in manifest.timings)
        results.gradients.extend(replace(g, label=labels[g.label], task=tasks[g.task].name) for g in manifest.gradients)
        results.sources.append({"study": manifest.name} | manifest.machine)
        titles.append(manifest.title)
    runs = pd.DataFrame(rows)
    math_labels = tuple(label for _, manifest in studies for label in manifest.math_labels)
    runs = runs.assign(**{key: None for key in ALWAYS_THERE if key not in runs})
    kept = studies[0][1].kept if len(studies) == 1 else None
    notes = tuple(dict.fromkeys(note for _, manifest in studies for note in manifest.study.get("notes", ())))
    results = replace(
        results,
        title="; ".join(dict.fromkeys(titles)),
        runs=runs,
        math_labels=math_labels,
        notes=notes,
        kept=kept,
        reference=next(filter(None, (manifest.study.get("reference") for _, manifest in studies)), None),
        extra=studies[0][1].study.get("extra"),
        rounds=max(manifest.rounds for _, manifest in studies),
    )
    pilots = [folder for folder, manifest in studies if manifest.study.get("pilot")]
    if 0 < len(pilots) < len(studies):
        raise InputError(f"{pilots[0]} holds a pilot, whose validation scores cannot stand beside test scores")
    return replace(results.on_validation(), pilot=True) if pilots else results
