"""When a run is scored on validation data. That should take under a tenth of its time."""

import math

import numpy as np

from seqlab.datasets import Task
from seqlab.datasets.metrics import ACCURACY, MSE, Answers
from seqlab.learners.learner import Learner
from seqlab.settings.resolved import Settings

MOST_CHECKS = 8  # on the whole validation set
SOLVED_EVERY = 50  # steps between checks, where a run ends once its task is solved
CHECKING_SHARE = 0.07  # of the training's work
FORWARD_COST = 0.4  # of scoring a token, beside that of learning from one; a lone stream's costs as much as learning


class Checks:
    """They depend on the task and the budget alone, and so are the same for every architecture."""

    def __init__(self, settings: Settings, task: Task) -> None:
        training = settings.training
        if training.check_every or not settings.architecture.is_network:
            self.every = self.whole_every = training.check_every or 1
        elif task.threshold:
            self.every = SOLVED_EVERY
            self.whole_every = training.steps
        else:
            trained = training.steps * task.largest_batch(training.batch).tokens
            one_check = task.validation_tokens * (1 if task.is_stream else FORWARD_COST)
            count = min(MOST_CHECKS, max(1, int(CHECKING_SHARE * trained / one_check)))
            self.every = self.whole_every = math.ceil(training.steps / count)

    def next_after(self, steps: int) -> int:
        return steps - steps % self.every + self.every

    def is_whole(self, steps: int) -> bool:
        """If not, the check only has to find out whether the task is solved."""
        return steps % self.whole_every == 0


def score_if_unsolved(learner: Learner) -> float | None:
    """The score on the first validation batches, if they have more error than a solution may have on all of them."""
    task = learner.task
    if task.metric not in (ACCURACY, MSE) or task.threshold is None:
        return None
    assert task.metric.score

    def error_of(score: float) -> float:
        return 1 - score if task.metric.higher_is_better else score

    errors = 0.0
    answered = 0
    allowed = error_of(task.threshold) * task.validation_answers
    for batch in task.read("valid"):
        with np.errstate(all="ignore"):
            losses, given = learner.evaluate(batch)
            errors += len(batch.targets) * error_of(task.metric.score(Answers(losses, given, batch.targets)))
        answered += len(batch.targets)
        if not np.isfinite(losses).all() or (answered > task.validation_answers / 2 and errors <= allowed):
            break
        if errors > allowed:
            return error_of(errors / answered)
    return None
