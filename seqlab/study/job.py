"""One run of a study, as it is sent to a worker."""

from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

from seqlab.arch import get_backend
from seqlab.arch.backends import Array
from seqlab.run.loop import Control, failure, run
from seqlab.run.record import Record, UsedSettings
from seqlab.settings.resolved import Settings
from seqlab.study.serving import serving_costs
from seqlab.system.machine import describe_machine


class Finished(NamedTuple):
    record: Record
    losses: dict[str, Array]
    machine: dict[str, str]


class Job(NamedTuple):
    settings: Settings
    scored: bool  # otherwise it is a tuning trial
    give_up_at: int | None = None  # a step at which the run is cut off
    shortened_to: int | None = None  # or steps into which its whole schedule is squeezed
    same_as: Record | None = None  # a run with another seed, of a model that draws nothing at random
    pilot: bool = False  # scored on validation data alone

    @property
    def test(self) -> bool:
        return self.scored and not self.pilot

    def run(self, resume_file: Path | None = None) -> Finished:
        settings = self.settings
        if self.shortened_to:
            settings = settings.but(steps=self.shortened_to, check_every=self.shortened_to)
        if not self.scored:
            settings = settings.but(branches=())
        try:
            control = Control(give_up_at=self.give_up_at, resume_file=resume_file)
            record, learner, losses = (self.same_as, None, {}) if self.same_as else run(settings, self.test, control)
            if learner and self.scored and settings.task.data and record.valid_score is not None:
                record = record.model_copy(update=serving_costs(settings, learner))
        except MemoryError as error:
            record = failure(settings, error, self.test)
            losses = {}
        record = record.model_copy(update={"settings": UsedSettings(**self.settings.used())})
        return Finished(record, losses, machine_of(settings))


def machine_of(settings: Settings) -> dict[str, str]:
    backend = get_backend(settings.training.backend) if settings.architecture.is_network else None
    return describe_machine(backend.device_name if backend else None)


# Work that goes in order. It yields the jobs that it needs next and is sent their records, so it knows nothing of
# processes or files.
type Jobs[Result] = Generator[list[Job], list[Record], Result]
