"""What the commands do, as functions. Each imports only what it needs, so that `train` starts quickly."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from seqlab.export.description import Description
    from seqlab.reports.explanation import Explanation
    from seqlab.reports.files import Shown
    from seqlab.run.record import Record
    from seqlab.trained import TrainedModel

IN_FULL_REPORT_ONLY = ("Details", "Method", "Machine and versions")


def train(arch: Any, task: Any = None, *, save: str | Path | None = None, **settings: Any) -> "Record":
    """Train one model on a built-in `task`, or on `data`. Other settings default to what suits both.

    `arch` and `task` are names, `file.py:Class`, or your own classes: a cell, a PyTorch module, a task.
    `data` is a file, a DataFrame, or (X, y) with X as (examples, time, features) or a list of sequences.
    `save` names a file to write for `load`.
    """
    from seqlab.run.in_memory import as_files
    from seqlab.settings.resolve import complete
    from seqlab.single_run import train_alone

    with as_files(_given({"arch": arch, "task": task, **settings})) as given:
        return train_alone(complete(given), save)


def train_again(folder: str | Path, row: int, *, save: str | Path | None = None, **moved: Any) -> "Record":
    """Train a row of a folder's `results.csv` again, exactly. Rows count from 1.

    Give `data`, `arch` or `task` only if it was not in a file, or its file has moved.
    """
    from seqlab.run.in_memory import as_files
    from seqlab.single_run import train_alone
    from seqlab.study.again import earlier_run, on_one_thread
    from seqlab.system.progress import tell

    with as_files(_given(moved)) as given, on_one_thread():
        earlier = earlier_run(Path(folder), row, given)
        record = train_alone(earlier.settings, save)
    if record.test_score == earlier.test_score:
        tell(f"The test score is exactly that of row {row}.")
    elif record.test_score is not None:
        tell(f"Row {row} scored {earlier.test_score:.6g}. The code or the processor is not the same as it was then.")
    return record


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def load(path: str | Path, backend: str = "cpu", beam: int | None = None, arch: Any = None) -> "TrainedModel":
    """A model that `train` saved. `beam` changes an encoder-decoder's beam width.

    A PyTorch module needs its class again as `arch`: the class itself, or `file.py:Class`; or a list, for a hybrid.
    """
    from seqlab.trained import TrainedModel

    return TrainedModel(path, backend, beam=beam, arch=arch)


def explain(
    path: str | Path, given: Any = None, unit: int | None = None, arch: Any = None, right: str | None = None
) -> "Explanation":
    """Look inside a saved model as it reads `given`: a text, a series, or by default an example of its synthetic task.

    `unit` is the one whose output colours the text; by default, the one that varies most. `arch` is as in `load`.
    `right` is the right answer, to show beside the model's. A series gives its own: its last values are held back.
    """
    from seqlab.saved import explanation

    return explanation.explain(Path(path), given, unit=unit, arch=arch, right=right)


def describe(arch: Any, out: str | Path | None = None, **settings: Any) -> "Description":
    """A cell's equations and their derivatives, to print or for a notebook to display. `settings` are its arguments.

    In the folder `out`, it writes `equations.tex` and `diagram.svg`.
    """
    from seqlab.export import description
    from seqlab.system.folder import OutputFolder

    found = description.describe(arch, settings)
    if out is not None:
        with (folder := OutputFolder(Path(out))).locked():
            folder.write({"equations.tex": found.latex.encode(), "diagram.svg": found.svg.encode()})
    return found


def export_model(path: str | Path, to: str, out: str | Path, series: str | None = None) -> list[str]:
    """Write a saved model `to` "pytorch", as a folder, or "onnx", as a file. Returns remarks on how to call it.

    A forecaster of several series is exported for one `series`, on whose scale it works.
    """
    from seqlab.arch.checks import known
    from seqlab.export.onnx_file import onnx_bytes
    from seqlab.export.pytorch import exported
    from seqlab.system.folder import OutputFolder, write_atomically

    if known(to.lower(), ("pytorch", "onnx"), "format") == "onnx" and Path(out).exists():
        raise FileExistsError(f"{out} exists, so it is left alone; choose another name")
    export = exported(Path(path), series)
    if to.lower() == "onnx":
        write_atomically(Path(out), onnx_bytes(export, series))
    else:
        with (folder := OutputFolder(Path(out))).locked():
            folder.write(export.files)
    return export.remarks


def show(*folders: str | Path) -> "Shown":
    """The headline table and the figures of results folders, for a notebook to display."""
    from seqlab.reports.files import Shown, document
    from seqlab.study.loading import load_results

    whole = document(load_results(list(map(Path, folders))))
    return Shown(replace(whole, sections=[part for part in whole.sections if part.title not in IN_FULL_REPORT_ONLY]))


def inspect(path: Any, **settings: Any) -> dict[str, Any]:
    """How a file or a DataFrame is read: its `kind`, `examples`, `tokens`, `labels` and `notes`."""
    from seqlab.inspection import inspect_file
    from seqlab.run.in_memory import as_files

    with as_files({"data": path}) as given:
        return inspect_file(Path(given["data"]), settings)


def compare(
    study: str | Path | Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    *,
    data: Any = None,
    arch: Any = None,
    published: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> "pd.DataFrame":
    """Run a study, write its report to `out` (by default results/NAME), and return one row for each scored run.

    `study` is a built-in name, a TOML file, or a dictionary laid out like one; `data` compares the architectures on a
    file, a DataFrame or (X, y) instead, and keeps the best as `best.safetensors` in `out`.
    `settings` win over the study's own keys. Runs that `out` already has are not run again.
    With `pilot=True` it scores validation data only; the full run then reuses its tuning.
    `arch` is an architecture to add as a column, or a list of them. With `published`, only those are trained,
    and a built-in study's own columns come from the record that ships with seqlab.
    `scheduler` is the address of a Dask cluster to run on, instead of local `workers`.
    """
    from seqlab.run.in_memory import as_files
    from seqlab.study.commands import choose_study, run_study

    added = arch if isinstance(arch, list | tuple) else [] if arch is None else [arch]
    with as_files({"data": data, **settings}) as given:
        chosen, folder = choose_study(study, out, data=given.pop("data"), added=added, settings=given)
        return run_study(chosen, folder, workers=workers, address=scheduler, published=published).table("final")


def report(*folders: str | Path, out: str | Path | None = None) -> "pd.DataFrame":
    """Write the report of one results folder into it again, or that of several into `out`."""
    from seqlab.study.commands import report_again

    return report_again(folders, out)[0].table("final")
