"""Choose a learning rate and an initialisation on validation data, in the same way for every architecture.

A search starts from one rate, and moves along the series 0.001, 0.002, 0.005, 0.01, ... until the best rate has a
worse one on each side. It tries each initialisation too. It stops sooner only if its budget of steps runs out.
"""

from seqlab.settings.resolved import Settings
from seqlab.study.entries import Choices
from seqlab.study.job import Jobs
from seqlab.study.tuning.by_lag import LagSearch
from seqlab.study.tuning.by_score import ScoreSearch
from seqlab.study.tuning.listed import ListedSearch
from seqlab.study.tuning.search import Candidate


def tune(choices: Choices, earlier: list[Candidate]) -> Jobs[tuple[Settings, list[Candidate]]]:
    """The settings to score, and what to pass as `earlier` at the next lag."""
    if not choices.trials:
        return choices.settings[0], []
    automatic = ScoreSearch if choices.settings[0].load_task().threshold is None else LagSearch
    search = ListedSearch(choices) if choices.listed else automatic(choices)
    ranked = yield from search.search(earlier)
    return search.settings(ranked[0]), ranked
