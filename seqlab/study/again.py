"""The settings of a row of a results folder, from which it is trained again."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numba
from threadpoolctl import threadpool_limits

from seqlab.architectures import ARCHITECTURES, find_architecture
from seqlab.errors import InputError
from seqlab.options import FILES, Values
from seqlab.own.files import names_a_file
from seqlab.settings.resolve import resolve, without
from seqlab.settings.resolved import Settings
from seqlab.settings.task_loading import TASKS, find_task
from seqlab.study.loading import load_results, read_manifest
from seqlab.study.store import Manifest

SIZES = ("params", "state", "epochs", "tokens_per_parameter")  # the widths and steps that they came to are stored
MOVABLE = ("arch", "task", "mixers", *FILES)  # what a folder can only name, and so may have to be told the place of


class Earlier(NamedTuple):
    settings: Settings
    test_score: float


def _found(name: str, folder: Path, manifest: Manifest) -> str:
    """A path was stored as it was given. If it leads nowhere from here, look beside the study's own file."""
    file, colon, rest = name.rpartition(":") if names_a_file(name) else (name, "", "")
    if Path(file).exists() or not manifest.source:
        return name
    source = folder / manifest.source.path
    for root in source.resolve().parents:
        if (root / file).exists():
            return f"{root / file}{colon}{rest}"
    return name


def _own_classes(tables: list[dict[str, Any]], key: str) -> list[str]:
    return [name for table in tables if names_a_file(name := table["settings"].get(key))]


def earlier_run(folder: Path, row: int, given: Values) -> Earlier:
    for key in given.keys() - set(MOVABLE):
        raise InputError(f"{key} cannot be changed in a run that is trained again; train it by itself instead")
    runs = load_results([folder]).distinct_runs("final")
    manifest = read_manifest(folder)
    if not 1 <= row <= len(runs):
        raise InputError(
            f"{folder / 'results.csv'} has rows 1 to {len(runs):,}, not counting its header; there is no row {row}"
        )
    run = runs.iloc[row - 1]
    study = manifest.study
    if study.get("pilot"):
        raise InputError(
            f"{folder} holds a pilot, which has no test score to repeat; run the study without --pilot first"
        )
    if run["arch"] == "mixture":
        raise InputError(f"row {row} is a mixture; train each of its members instead")
    stored = without(run["settings"], SIZES)
    stored |= {key: _found(stored[key], folder, manifest) for key in FILES if key in stored}
    for key, tables, built_in in (("arch", "architectures", ARCHITECTURES), ("task", "tasks", TASKS)):
        for name in [] if key in given else _own_classes(study[tables], key):
            found = _found(name, folder, manifest)
            if stored.get(key) == (find_architecture(found).name if key == "arch" else find_task({key: found}).task):
                stored[key] = found
        if key in stored.keys() - given.keys() and stored[key] not in built_in and not names_a_file(stored[key]):
            raise InputError(f"row {row} has a class of your own, {stored[key]}; give it again as {key}")
    for table in (study, *study["architectures"]):
        if "mixers" in stored and "mixers" in table["settings"] and table.get("label") in (None, run["label"]):
            stored["mixers"] = _own_mixers(stored["mixers"], table["settings"]["mixers"], folder, manifest)
    for key in FILES:
        if key in stored.keys() - given.keys() and not Path(stored[key]).exists():
            raise InputError(
                f"row {row} read {Path(stored[key]).name}, which is not where it was; give it again as {key}"
            )
    settings = resolve([{"warmup": 0.0} | stored | dict(given)])  # earlier releases had none
    if isinstance(run["checksum"], str) and settings.task.checksum != run["checksum"]:
        raise InputError(f"the data are not those that row {row} was trained on: their checksum differs")
    return Earlier(settings, run["test_score"])


def _own_mixers(used: list[str], given: Any, folder: Path, manifest: Manifest) -> list[str]:
    files = [
        name.strip() for name in (given.split(",") if isinstance(given, str) else given) if names_a_file(name.strip())
    ]
    by_class = {name.rpartition(":")[2]: _found(name, folder, manifest) for name in files}
    return [by_class.get(name, name) for name in used]


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Compute as a study's worker does. Threads add up a sum in another order, which rounds it differently."""
    threads = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        numba.set_num_threads(threads)
