"""What the commands do, as functions. Each imports only what it needs, so that `train` starts quickly."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from seqlab.record import Record
    from seqlab.reports.explanation import Explanation
    from seqlab.reports.files import Shown
    from seqlab.trained import TrainedModel


def train(arch: Any, task: Any = None, *, save: str | Path | None = None, **settings: Any) -> "Record":
    """Train one model on a built-in `task`, or on a file given as `data`. Other settings default to what suits both.

    `arch` and `task` are names, `file.py:Class`, or your own classes. `save` names a file to write for `load`.
    """
    from seqlab.arch import get_backend
    from seqlab.checkpoint import Checkpoint, check_can_save, write_checkpoint
    from seqlab.defaults import complete
    from seqlab.models import is_counted
    from seqlab.progress import Bar, tell
    from seqlab.tasks import load_task
    from seqlab.training import Control, run

    chosen = complete(
        {key: value for key, value in {"arch": arch, "task": task, **settings}.items() if value is not None}
    )
    loaded = load_task(chosen)
    if not is_counted(chosen):
        get_backend(chosen.backend)  # so that it is compiled, or found missing, before the bar appears
    if save is not None:
        check_can_save(Path(save))
    if chosen.data:
        tell(f"{loaded.name}: {loaded.summary}.", *loaded.notes)
    with Bar(chosen.arch, chosen.steps, "steps") as bar:
        outcome = run(
            chosen,
            True,
            Control(on_step=lambda score: bar.advance(1, "" if score is None else f"validation {score:.4g}")),
        )
    if save is not None and outcome.record.status == "diverged":
        tell(f"The run diverged, so {save} was not written.")
    elif save is not None:
        write_checkpoint(Path(save), Checkpoint(chosen, loaded, outcome.model.weights()))
    return outcome.record


def load(path: str | Path, backend: str = "cpu", beam: int | None = None) -> "TrainedModel":
    """A model that `train` saved. `beam` changes how many beginnings an encoder-decoder keeps."""
    from seqlab.trained import TrainedModel

    return TrainedModel(path, backend, beam)


def explain(path: str | Path, given: Any = None, unit: int | None = None) -> "Explanation":
    """Look inside a saved model as it reads `given`: a text, a series, or by default an example of its synthetic task.

    `unit` is the one whose output colours the text; by default, the one that varies most.
    """
    from seqlab import explanation

    return explanation.explain(Path(path), given, unit)


def show(*folders: str | Path) -> "Shown":
    """The headline table and the figures of results folders, for a notebook to display."""
    from seqlab.reports.files import Shown, document
    from seqlab.study.loading import load_results

    whole = document(load_results(list(map(Path, folders))))
    return Shown(replace(whole, sections=[part for part in whole.sections if part.title in ("", "Scores", "Figures")]))


def inspect(path: str | Path, **settings: Any) -> dict[str, Any]:
    """How a file is read: its `kind`, `examples`, `tokens`, `labels` and `notes`."""
    from seqlab.inspection import inspect_file
    from seqlab.tasks import reading_settings

    return inspect_file(Path(path), *reading_settings(settings))


def compare(
    study: str | Path | Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    *,
    data: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> "pd.DataFrame":
    """Run a study, write its report to `out` (by default results/NAME), and return one row for each scored run.

    `study` is a built-in name, a TOML file, or a dictionary laid out like one; `data` compares the architectures on a
    file instead. `settings` win over the study's own keys. Runs that `out` already has are not run again.
    `scheduler` is the address of a Dask cluster to run on, instead of local `workers`.
    """
    from seqlab.study.commands import choose_study, run_study

    return run_study(*choose_study(study, out, data, settings), workers, scheduler).table("final")


def report(*folders: str | Path, out: str | Path | None = None) -> "pd.DataFrame":
    """Write the report of one results folder into it again, or that of several into `out`."""
    from seqlab.study.commands import report_again

    return report_again(folders, out)[0].table("final")
