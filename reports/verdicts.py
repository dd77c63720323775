"""A row's verdict in words: who is ahead, by how much, and whether a smaller budget would have said the same."""

import math
from collections.abc import Iterator

from seqlab.reports.comparisons import compare
from seqlab.reports.horizons import horizons_of
from seqlab.reports.results import SMALLER_BUDGETS, Results, TaskFacts
from seqlab.reports.statistics import Comparison, Difference
from seqlab.reports.text import figures, listed, verb

MOST_SPELT_OUT = 3  # comparisons with a reference; the table of differences has them all


def amount(size: float, task: TaskFacts) -> str:
    """A difference in a comparison's values, in the task's units. Horizons differ by factors."""
    if task.threshold is not None:
        return figures(math.exp(min(size, 99)), 2) + "×"
    if task.metric.scale == "percent":  # two shares differ by 100 points at most, however wide an interval is
        return f"{100 * min(max(size, -1), 1):.1f}".replace("-", "−")
    return figures(size, 2).replace("-", "−")


def unit(task: TaskFacts) -> str:
    return " points" if task.threshold is None and task.metric.scale == "percent" else ""


class Wording:
    def __init__(self, results: Results, task: TaskFacts) -> None:
        self.task = task
        self.comparison = compare(results, task)
        horizons = horizons_of(results.finals(task), level=True) if task.threshold is not None else {}
        self.has_one_lag = any(len(horizon.ladder.lags) == 1 for horizon in horizons.values())
        self.at_the_top = {label for label, horizon in horizons.items() if not horizon.failed_at}
        self.at_the_bottom = {label for label, horizon in horizons.items() if not horizon.last_solved}

    def _by(self, a: str, b: str) -> str:
        """By how much `a` is ahead. A horizon off the end of the ladder bounds a gap on one side only."""
        gap = self.comparison.difference(a, b)
        if self.has_one_lag:
            return "in how often it solves the one lag"
        if gap.clear and (a in self.at_the_top or b in self.at_the_bottom):
            return f"by at least {amount(gap.low, self.task)}"
        size, low, high = (amount(value, self.task) for value in (gap.size, gap.low, gap.high))
        return f"by {size}{unit(self.task)} ({low} to {high})"

    def pair(self, a: str, b: str) -> str:
        """The words for how `a` stands beside `b`."""
        gap: Difference = self.comparison.difference(a, b)
        way, by = ("ahead of", self._by(a, b)) if gap.size >= 0 else ("behind", self._by(b, a))
        if gap.clear:
            return f"{a} is {way} {b} {by}."
        if {a, b} <= self.at_the_top:
            return f"{a} and {b} both solve the longest lag."
        if {a, b} <= self.at_the_bottom:
            return f"{a} and {b} both fail the shortest lag."
        if (bound := gap.at_most) <= self.comparison.negligible and not {a, b} & self.at_the_top:
            return f"{a} and {b} are equal to within {amount(bound, self.task)}{unit(self.task)}."
        return f"{a} is {way} {b} {by}, which is not clear."

    def against_the_reference(self) -> Iterator[str]:
        comparison = self.comparison
        reference = self.comparison.anchor
        if len(comparison.others) <= MOST_SPELT_OUT:
            yield from (self.pair(label, reference) for label in comparison.others)
            return
        better = [label for label in comparison.others if comparison.ahead(label, reference)]
        worse = [label for label in comparison.others if comparison.ahead(reference, label)]
        if better:
            yield f"{verb(better, 'is', 'are')} ahead of {reference}, {better[0]} {self._by(better[0], reference)}."
        if worse:
            yield f"{verb(worse, 'is', 'are')} behind {reference}, {worse[0]} {self._by(reference, worse[0])}."
        if level := [label for label in comparison.others if label not in (*better, *worse)]:
            bound = max(comparison.difference(label, reference).at_most for label in level)
            beyond = self.has_one_lag or {reference, *level} & (self.at_the_top | self.at_the_bottom)
            within = "" if beyond else f", to within {amount(bound, self.task)}{unit(self.task)}"
            yield f"{'The others are' if better or worse else 'All are'} level with {reference}{within}."

    def in_tiers(self) -> Iterator[str]:
        leader, second, *_ = self.comparison.ranked
        tiers = self.comparison.tiers
        yield self.pair(leader, second)
        if len(tiers) > 1 and tiers[1][0] != second:
            yield self.pair(leader, tiers[1][0])
        if len(tiers) > 1 and len(self.comparison.ranked) > 2:
            yield f"Tiers: {' > '.join(' ≈ '.join(tier) for tier in tiers)}."


def clear_pairs(comparison: Comparison) -> list[tuple[str, str]]:
    """The pairs of which the verdict says that the first is ahead."""
    pairs = [(a, b) for a in comparison.ranked for b in comparison.ranked if comparison.reference in (None, a, b)]
    return [(a, b) for a, b in pairs if comparison.ahead(a, b)]


def upsets(results: Results, task: TaskFacts) -> dict[float, list[tuple[str, str]]]:
    """For each smaller budget that was measured, the clear pairs whose first was not yet ahead on validation data."""
    pairs = clear_pairs(compare(results, task))
    found = {}
    for share in SMALLER_BUDGETS:
        if pairs and results.knows_scores_at(share, task):
            samples = compare(results.on_validation(share), task).samples
            found[share] = sorted(
                ((a, b) for a, b in pairs if samples[a].mean <= samples[b].mean),
                key=lambda pair: samples[pair[0]].mean - samples[pair[1]].mean,
            )
    return found


def _on_smaller_budgets(results: Results, task: TaskFacts) -> str:
    if not (found := upsets(results, task)):
        return ""
    if changed := [share for share, pairs in found.items() if pairs]:
        a, b = found[changed[-1]][0]
        return f"The order differed at {SMALLER_BUDGETS[changed[-1]]} of the budget: {a} was not yet ahead of {b}."
    return f"The order was the same at {listed(SMALLER_BUDGETS[share] for share in found)} of the budget."


def verdict(results: Results, task: TaskFacts) -> str:
    wording = Wording(results, task)
    comparison = wording.comparison
    if len(comparison.cannot_win) == len(comparison.ranked):
        failure = "beats the trivial baseline" if task.threshold is None else "solves even the shortest lag"
        return f"No architecture {failure}."
    if len(comparison.ranked) < 2:
        return f"Only {comparison.ranked[0]} was measured."
    if len(wording.at_the_top) == len(comparison.ranked):
        return "No winner: every architecture solves the longest lag tried."
    if comparison.seeds < 2:
        return "One seed cannot tell a difference from noise."
    sentences = wording.against_the_reference() if comparison.reference else wording.in_tiers()
    return " ".join([*sentences, _on_smaller_budgets(results, task)]).strip()
