"""Keep the model that validation chose in a comparison on a user's data, and see where it goes wrong."""

from seqlab.errors import InputError
from seqlab.jobs import job_of
from seqlab.learners.learner import score
from seqlab.reports.results import KeptModel
from seqlab.run.loop import run
from seqlab.saved.checkpoint import checkpoint_bytes
from seqlab.settings.resolved import Settings
from seqlab.system.progress import tell


def keep(settings: Settings, label: str, row: str) -> tuple[KeptModel, bytes | None]:
    """Runs keep no weights, so this one is trained again, which gives the same."""
    learner = run(settings, test=False).learner
    task = learner.task
    scores, answers = score(learner, learner.task, "test")
    review = job_of(task).review(learner.model, task, answers)
    kept = KeptModel(label, row, settings.seed, scores[task.metric.name], task.trivial_scores("test"), **review)
    try:
        return kept, checkpoint_bytes(settings, learner)
    except InputError as refusal:  # which is no reason to lose the report
        tell(f"{refusal}.")
        return kept, None
