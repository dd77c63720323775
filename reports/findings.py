"""What the study found, in a few sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from seqlab.reports.comparisons import compare
from seqlab.reports.document import Section
from seqlab.reports.results import Results
from seqlab.reports.text import listed, verb
from seqlab.reports.verdicts import upsets

MOST_NAMED = 4  # rows or columns in one sentence, and sentences on who is ahead


def _some(names: Sequence[str]) -> str:
    rest = len(names) - MOST_NAMED
    return listed(names if rest < 2 else [*names[:MOST_NAMED], f"{rest} more"])


def _who_is_ahead(results: Results) -> Iterator[str]:
    claims = defaultdict(list)
    undecided = []
    for task in results.tasks:
        comparison = compare(results, task)
        found = []
        if reference := comparison.reference:
            worse = [label for label in comparison.others if comparison.ahead(reference, label)]
            found = [(comparison.winners, f"clearly ahead of {reference}"), (worse, f"clearly behind {reference}")]
        elif len(comparison.tiers) > 1 and comparison.ranked[0] not in comparison.cannot_win:
            first = comparison.tiers[0]
            rest = [label for label in comparison.ranked if label not in first]
            found = [(first, "clearly best" if first == comparison.winners[:1] else "in the first tier")]
            found = [(rest, "clearly behind the leader")] if len(first) > 2 * len(rest) else found
        found = [(labels, claim) for labels, claim in found if labels]
        for labels, claim in found:
            labels = [label for label in results.labels if label in labels]
            claims[f"{_some(labels)} {'are' if labels[1:] else 'is'} {claim}"].append(task.name)
        if not found and comparison.seeds > 1:
            undecided.append(task.name)
    commonest = sorted(claims, key=lambda claim: -len(claims[claim]))
    yield from (f"{claim} on {_some(claims[claim])}." for claim in commonest[:MOST_NAMED])
    if commonest[MOST_NAMED:]:
        yield "The table has the other rows' verdicts."
    if undecided:
        yield f"No column is clearly ahead on {_some(undecided)}."


def _what_it_depends_on(results: Results) -> Iterator[str]:
    if chrono := results.told_the_length:
        yield f"{verb(chrono, 'uses', 'use')} chrono initialisation, which is told the sequence's length."
    found = {task.name: by_budget for task in results.tasks if (by_budget := upsets(results, task))}
    if changed := [name for name, by_budget in found.items() if any(by_budget.values())]:
        yield f"On {_some(changed)} the order depends on the budget: with fewer steps it was different."
    elif found:
        yield "Wherever it was measured, the order was the same with a quarter and a half of the steps."


def findings(results: Results, scaling: Section) -> Section:
    if len(results.labels) < 2 or results.kept:  # the decision on a user's data says it better
        return Section("")
    said = [*_who_is_ahead(results), *(table.caption for table in scaling.tables), *_what_it_depends_on(results)]
    return Section("Findings", [" ".join(said)] if said else [])
