"""Who is ahead on a task, and how to say so."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from seqlab.reports.horizons import Horizon, HorizonComparison
from seqlab.reports.results import Results, TaskFacts
from seqlab.reports.statistics import MOST_SEEDS, Comparison
from seqlab.reports.text import counted, listed

ROUNDING = 1e-9  # a mean of seeds that all score the baseline need not equal it


def seed_scores(runs: pd.DataFrame, task: TaskFacts) -> pd.Series:
    """By seed. A run that diverged is a failure: it gets the trivial baseline, or the worst score if that is worse."""
    scores = pd.Series(runs["test_score"].to_numpy(float), runs["seed"])
    worst = (min if task.higher_is_better else max)([task.baseline, *scores.dropna()])
    return scores.fillna(worst)


def block_scores(runs: pd.DataFrame) -> np.ndarray | None:
    """The mean over seeds on each block of the test set, where the runs have those."""
    blocks = [own for own in runs.get("block_scores", ()) if len(own) > 1]
    return np.mean(blocks, axis=0) if blocks else None


def compare(results: Results, task: TaskFacts) -> Comparison:
    """By test score; or on a task with a lag, by horizon."""
    finals = results.finals(task)
    if task.threshold is None:
        sign = 1 if task.higher_is_better else -1
        merits = {label: sign * seed_scores(runs, task) for label, runs in finals.items()}
        losers = frozenset(label for label, merit in merits.items() if merit.mean() <= sign * task.baseline + ROUNDING)
        blocks = {label: own for label, runs in finals.items() if (own := block_scores(runs)) is not None}
        return Comparison(merits, resolution=task.resolution, cannot_win=losers, no_rivals=losers, blocks=blocks)

    horizons = {label: Horizon.of(runs) for label, runs in finals.items()}
    # Folders that are reported together may have stopped at different lags. Nobody loses for a lag never offered.
    limit = min((own.lag for own in horizons.values() if own.failed_at is None), default=None)
    shown = {label: min(own.lag, limit or own.lag) for label, own in horizons.items()}
    lags = sorted({0, *(lag for own in horizons.values() for lag in own.counts)})
    places = {label: [lags.index(shown[label])] * runs["seed"].nunique() for label, runs in finals.items()}
    return HorizonComparison(places, shown=shown, horizons=horizons)


def verb(subjects: list[str], singular: str, plural: str) -> str:
    return f"{listed(subjects)} {singular if len(subjects) == 1 else plural}"


def open_question(comparison: Comparison, a: str, b: str) -> str:
    if comparison.limited_by_test_set(a, b):
        return f"This test set is too small to tell {a} from {b}."
    more = comparison.more_seeds(a, b)
    if more is None:
        return f"{a} and {b} are too close for even {MOST_SEEDS} seeds to tell apart."
    return f"About {counted(more, 'more seed')} would settle {a} against {b}."


def verdict(comparison: Comparison, won: Callable[[list[str], str], str], by_seed: bool = True) -> str:
    """`won` words a win, given the leaders and the best of the rest."""
    ranked, leaders = comparison.ranked, comparison.leaders
    if len(ranked) < 2:
        return f"Only {ranked[0]} was measured." if ranked else ""
    if comparison.seeds < 2:
        return "One seed cannot tell a difference from noise."
    top = ranked[0]
    beaten = [label for label in ranked[1:] if comparison.ahead(top, label)]
    undecided = [label for label in ranked[1:] if label not in beaten]
    if leaders:
        sentences = [won(leaders, ranked[len(leaders)])]
    elif beaten:
        doubt = f", but not of {listed(undecided, 'or')}" if undecided else ""
        sentences = [f"No single winner: {top} is clearly ahead of {listed(beaten)}{doubt}."]
    else:
        sentences = [f"No winner: {top} is not clearly ahead of any other."]
    # Equal horizons leave no question open.
    undecided = [
        label for label in undecided if not comparison.shown or comparison.shown[label] < comparison.shown[top]
    ]
    if by_seed and undecided:
        sentences.append(open_question(comparison, top, undecided[0]))
    return " ".join(sentences)
