"""What the commands do, as functions. Each imports only what it needs, so that `train` starts quickly."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from seqlab.reports.explanation import Explanation
    from seqlab.reports.files import Shown
    from seqlab.run.record import Record
    from seqlab.trained import TrainedModel


def train(arch: Any, task: Any = None, *, save: str | Path | None = None, **settings: Any) -> "Record":
    """Train one model on a built-in `task`, or on a file given as `data`. Other settings default to what suits both.

    `arch` and `task` are names, `file.py:Class`, or your own classes: a cell, a PyTorch module, a task.
    `save` names a file to write for `load`.
    """
    from seqlab.arch import get_backend
    from seqlab.run.loop import Control, run
    from seqlab.saved.checkpoint import check_can_save, write_checkpoint
    from seqlab.settings.resolve import complete
    from seqlab.system.progress import Bar, tell

    given = {"arch": arch, "task": task, **settings}
    chosen = complete({key: value for key, value in given.items() if value is not None})
    loaded = chosen.load_task()
    if chosen.architecture.descends:
        get_backend(chosen.training.backend)  # so that it is compiled, or found missing, before the bar appears
    if save is not None:
        check_can_save(Path(save))
    if chosen.task.data:
        tell(f"{loaded.name}: {loaded.summary}.", *loaded.notes)
    with Bar(chosen.architecture.name, chosen.training.steps, "steps") as bar:
        watching = Control(on_step=lambda score: bar.advance(1, "" if score is None else f"validation {score:.4g}"))
        outcome = run(chosen, control=watching)
    if save is not None and outcome.record.status == "diverged":
        tell(f"The run diverged, so {save} was not written.")
    elif save is not None:
        write_checkpoint(Path(save), chosen, loaded, outcome.learner.weights())
    return outcome.record


def load(path: str | Path, backend: str = "cpu", beam: int | None = None, arch: Any = None) -> "TrainedModel":
    """A model that `train` saved. `beam` changes an encoder-decoder's beam width.

    A PyTorch module needs its class again as `arch`: the class itself, or `file.py:Class`.
    """
    from seqlab.trained import TrainedModel

    return TrainedModel(path, backend, beam=beam, arch=arch)


def explain(path: str | Path, given: Any = None, unit: int | None = None, arch: Any = None) -> "Explanation":
    """Look inside a saved model as it reads `given`: a text, a series, or by default an example of its synthetic task.

    `unit` is the one whose output colours the text; by default, the one that varies most. `arch` is as in `load`.
    """
    from seqlab.saved import explanation

    return explanation.explain(Path(path), given, unit=unit, arch=arch)


def show(*folders: str | Path) -> "Shown":
    """The headline table and the figures of results folders, for a notebook to display."""
    from seqlab.reports.files import Shown, document
    from seqlab.study.loading import load_results

    whole = document(load_results(list(map(Path, folders))))
    return Shown(
        replace(whole, sections=[part for part in whole.sections if part.title in ("", "Scores", "Sweeps", "Figures")])
    )


def inspect(path: str | Path, **settings: Any) -> dict[str, Any]:
    """How a file is read: its `kind`, `examples`, `tokens`, `labels` and `notes`."""
    from seqlab.inspection import inspect_file

    return inspect_file(Path(path), settings)


def compare(
    study: str | Path | Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    *,
    data: str | Path | None = None,
    arch: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> "pd.DataFrame":
    """Run a study, write its report to `out` (by default results/NAME), and return one row for each scored run.

    `study` is a built-in name, a TOML file, or a dictionary laid out like one; `data` compares the architectures on a
    file instead. `settings` win over the study's own keys. Runs that `out` already has are not run again.
    `arch` is an architecture to add as a column, or a list of them.
    `scheduler` is the address of a Dask cluster to run on, instead of local `workers`.
    """
    from seqlab.study.commands import choose_study, run_study

    added = arch if isinstance(arch, list | tuple) else [] if arch is None else [arch]
    chosen, folder = choose_study(study, out, data=data, added=added, settings=settings)
    return run_study(chosen, folder, workers=workers, address=scheduler).table("final")


def report(*folders: str | Path, out: str | Path | None = None) -> "pd.DataFrame":
    """Write the report of one results folder into it again, or that of several into `out`."""
    from seqlab.study.commands import report_again

    return report_again(folders, out)[0].table("final")
