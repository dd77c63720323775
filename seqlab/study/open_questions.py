"""Which columns get another round of seeds. Validation data decide, so a pilot takes the same course."""

import math
from collections.abc import Iterator

import pandas as pd

from seqlab.reports.comparisons import compare
from seqlab.reports.horizons import horizons_of
from seqlab.reports.results import Results, TaskFacts

MARGIN = 1.15  # by which a gap must outgrow its interval on validation data, to be clear on test data too

Place = tuple[str, str]  # a label and a row


def _open_pairs(results: Results, task: TaskFacts) -> Iterator[tuple[str, str]]:
    """The columns not yet told from the reference or the leader, which the rounds that are left could settle."""
    comparison = compare(results, task)
    finals = results.finals(task)
    horizons = horizons_of(finals) if task.threshold is not None else {}
    anchor = comparison.anchor
    for label in comparison.others:
        both_solve_all = horizons and not (horizons[label].failed_at or horizons[anchor].failed_at)
        gap = comparison.difference(label, anchor)
        if both_solve_all or {label, anchor} <= comparison.cannot_win or abs(gap.size) > MARGIN * gap.reach:
            continue
        error = math.sqrt(sum(noise.variance for noise in comparison.noises(label, anchor)))
        done = finals[label]["round"].max()
        growth = results.rounds / done if horizons else 2 ** (results.rounds - done)  # of the seeds, at the very most
        last_reach = comparison.least_clear_gap(error / math.sqrt(growth))
        could_be_equal = not horizons and last_reach < comparison.negligible < gap.at_most
        if abs(gap.size) + error > last_reach or could_be_equal:
            yield label, anchor


def _flops_to_reach(round: int, runs: pd.DataFrame, has_lag: bool) -> float:
    """The FLOPs that it takes to reach a round, as far as the rounds so far foretell them."""
    done = runs["round"].max()
    if has_lag:
        return runs["flops"].sum() / done * (round - done)
    return runs.loc[runs["role"] == "final", "flops"].sum() * (2 ** (round - done) - 1)


def open_places(results: Results, round: int, extra: float | None) -> set[Place]:
    """`results` have validation scores. Where `extra` limits the work, cheap questions go first."""
    runs = results.runs
    questions = []
    costs = {}
    groups = runs.groupby(["label", "task"])
    for task in results.tasks:
        for pair in _open_pairs(results, task):
            questions.append({(label, task.name) for label in pair})
            for place in questions[-1]:
                costs[place] = _flops_to_reach(round, groups.get_group(place), task.threshold is not None)
    first = runs["round"] == 1
    left = math.inf if extra is None else extra * runs.loc[first, "flops"].sum() - runs.loc[~first, "flops"].sum()
    chosen: set[Place] = set()
    for places in sorted(questions, key=lambda places: sum(costs[place] for place in places)):
        if (cost := sum(costs[place] for place in places - chosen)) <= left:
            chosen = chosen | places
            left = left - cost
    return chosen
