"""One run by itself, with its progress shown."""

from pathlib import Path

from seqlab.arch import get_backend
from seqlab.run.loop import Control, run
from seqlab.run.record import Record
from seqlab.saved.checkpoint import check_can_save, write_checkpoint
from seqlab.settings.resolved import Settings
from seqlab.system.progress import Bar, tell


def train_alone(settings: Settings, save: str | Path | None) -> Record:
    task = settings.load_task()
    if settings.architecture.is_network:
        get_backend(settings.training.backend)  # so that it is compiled, or found missing, before the bar appears
    if save is not None:
        check_can_save(Path(save))
    if settings.task.data:
        tell(f"{task.name}: {task.summary}.", *task.notes)
    with Bar(settings.architecture.name, settings.training.steps, "steps") as bar:

        def show(steps: int, score: float | None) -> None:
            bar.advance(steps - bar.done, "" if score is None else f"validation {score:.4g}")

        outcome = run(settings, control=Control(on_steps=show))
    if save is not None and outcome.record.status == "diverged":
        tell(f"The run diverged, so {save} was not written.")
    elif save is not None:
        write_checkpoint(Path(save), settings, outcome.learner)
    return outcome.record
