"""The jobs that a user's data can be for. To add one, give its class a line here."""

from typing import Any

from seqlab.datasets.readers import Reading
from seqlab.datasets.task import TaskInterface
from seqlab.jobs.base import Job, Predictor
from seqlab.jobs.classification import ClassificationJob
from seqlab.jobs.forecasting import ForecastingJob
from seqlab.jobs.language import LanguageJob
from seqlab.jobs.regression import SequenceRegressionJob, TextRegressionJob
from seqlab.jobs.sequences import SequencesJob
from seqlab.jobs.tagging import TaggingJob
from seqlab.jobs.translation import TranslationJob

JOBS: tuple[Job, ...] = (
    LanguageJob(),
    ClassificationJob(),
    SequencesJob(),
    TextRegressionJob(),
    SequenceRegressionJob(),
    TaggingJob(),
    ForecastingJob(),
    TranslationJob(),
)
KINDS = tuple(dict.fromkeys(job.kind for job in JOBS))


def job_of_reading(reading: Reading) -> Job:
    return next(job for job in JOBS if job.kind == reading.kind and isinstance(reading.content, job.content_type))


def job_of_data(data: Any) -> Job:
    """The job of data that have been split, a user's or a corpus's."""
    return next(job for job in JOBS if job.is_for(data))


def job_of(task: TaskInterface) -> Job:
    """The job of a task that has data behind it."""
    return next(job for job in JOBS if job.kind == task.kind and isinstance(task.codec, job.codec_type))


def predictor_of(task: TaskInterface) -> Predictor:
    """A generated task has no job, but its model can still be stepped, explained and exported."""
    return Predictor() if task.codec is None else job_of(task)
