"""What the commands do, as functions. Each imports only what it needs, so that `train` starts quickly."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from seqlab.record import Record
    from seqlab.reports.results import Results
    from seqlab.trained import TrainedModel


def train(arch: str, task: str | None = None, *, save: str | Path | None = None, **settings: Any) -> "Record":
    """Train one model on a built-in `task`, or on a file given as `data`. Other settings default to what suits both.

    With `save`, the model is written there for `load`.
    """
    from seqlab.arch import get_backend
    from seqlab.checkpoint import Checkpoint, check_can_save, write_checkpoint
    from seqlab.defaults import complete
    from seqlab.models import is_counted
    from seqlab.progress import Bar, tell
    from seqlab.tasks import load_task
    from seqlab.training import run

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
        outcome = run(chosen, on_step=lambda score: bar.advance(1, "" if score is None else f"validation {score:.4g}"))
    if save is not None and outcome.record.status == "diverged":
        tell(f"The run diverged, so {save} was not written.")
    elif save is not None:
        write_checkpoint(Path(save), Checkpoint(chosen, loaded, outcome.model.weights()))
    return outcome.record


def load(path: str | Path, backend: str = "cpu") -> "TrainedModel":
    """A model that `train` saved."""
    from seqlab.trained import TrainedModel

    return TrainedModel(path, backend)


def inspect(path: str | Path, **settings: Any) -> dict[str, Any]:
    """How a file is read: its `kind`, `examples`, `tokens`, `labels` and `notes`."""
    from seqlab.inspection import inspect_file
    from seqlab.tasks import reading_settings

    return inspect_file(Path(path), *reading_settings(settings))


def compare(
    study: str | Path | None = None,
    out: str | Path | None = None,
    *,
    data: str | Path | None = None,
    workers: int | None = None,
    **settings: Any,
) -> "pd.DataFrame":
    """Run a study, write its report to `out` (by default results/NAME), and return one row for each scored run.

    `study` is a built-in name or a TOML file; `data` compares the architectures on a file instead. `settings` hold
    for every run. Runs that `out` already has are not run again.
    """
    return run_comparison(study, out, data, workers, settings)[0].table("final")


def report(*folders: str | Path, out: str | Path | None = None) -> "pd.DataFrame":
    """Write the report of one results folder into it again, or that of several into `out`."""
    return write_report(folders, out)[0].table("final")


def run_comparison(
    source: str | Path | None,
    out: str | Path | None,
    data: str | Path | None,
    workers: int | None,
    settings: dict[str, Any],
) -> "tuple[Results, Path]":
    from seqlab.arch.checks import positive
    from seqlab.study.conduct import conduct
    from seqlab.study.file import load_study, study_of_data

    if source is not None and data is not None:
        raise ValueError("give a study or a data file, not both; a study names its files with `data`")
    if workers is not None:
        positive(workers=workers)
    study = load_study(source or "default") if data is None else study_of_data(Path(data), settings)
    folder = Path("results", study.name) if out is None else Path(out)
    conduct(study.overridden(settings), folder, workers)
    return write_report([folder], None)


def write_report(folders: "tuple[str | Path, ...] | list[Path]", out: str | Path | None) -> "tuple[Results, Path]":
    from seqlab.folder import OutputFolder
    from seqlab.reports import REPORT_FOLDERS
    from seqlab.reports.files import report_files
    from seqlab.study.loading import load_results
    from seqlab.study.store import MANIFEST

    sources = list(dict.fromkeys(map(Path, folders)))
    if not sources:
        raise ValueError("name at least one results folder")
    target = Path(out) if out is not None else sources[0] if len(sources) == 1 else Path("results", "combined")
    if (target / MANIFEST).exists() and [target.resolve()] != [source.resolve() for source in sources]:
        raise FileExistsError(f"{target} holds a study's own report; choose another --out")
    results = load_results(sources)
    OutputFolder(target).write(report_files(results), replacing=REPORT_FOLDERS)
    return results, target
