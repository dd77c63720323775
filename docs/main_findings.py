"""The questions that open the results page. Each answer is worded here and filled in from a study's record."""

from known_results import FIXED_STATES, KEPT, horizons_on, medians

from seqlab.reports.results import Results
from seqlab.reports.text import listed


def those_that_keep(scores: dict[str, float]) -> str:
    return listed([label for label, score in scores.items() if score >= KEPT] or ["none"])


def textbook(results: Results) -> str:
    adding, order = horizons_on(results, "adding"), horizons_on(results, "order")
    return (
        f"The lag that half the runs solve is {adding['LSTM']} for the LSTM and {adding['RNN']} for the RNN on adding, "
        f"and {order['LSTM']} against {order['RNN']} on order."
    )


def initialisation(results: Results) -> str:
    order = horizons_on(results, "order")
    return (
        f"On order, the LSTM's horizon is {order['LSTM, uniform']} from PyTorch's start and {order['LSTM, chrono']} "
        f"from chrono's, which is told the lag; the RNN's is {order['RNN, uniform']} from PyTorch's and "
        f"{order['RNN, identity']} from the identity."
    )


def recall(results: Results) -> str:
    by_state = {dict(task.point)["state"]: medians(results, task.name) for task in results.tasks}

    def needed_by(rule: str) -> str:
        too_small = max((state for state, scores in by_state.items() if scores[rule] < KEPT), default=0)
        enough = [state for state in by_state if state > too_small]
        return f"{min(enough):,}" if enough else f"over {too_small:,}"

    needs = "; ".join(f"{rule}, {needed_by(rule)}" for rule in FIXED_STATES)
    return f"The numbers of state from which the median seed recalls {KEPT:.0%} of eight pairs: {needs}."


def state_tracking(results: Results) -> str:
    parity, of_three, of_five = (those_that_keep(medians(results, row)) for row in ("parity", "3 things", "5 things"))
    return (
        f"At ten times the training length, parity is kept by {parity}; the permutations of 3 by {of_three}; and "
        f"those of 5 by {of_five}."
    )


def induction(results: Results) -> str:
    scores = medians(results, "induction", "test_at_3200")
    each = listed(f"{score:.0%} for {label}" for label, score in scores.items())
    return f"At 100 times the training length, the accuracy of an induction head is {each}."


def characters(results: Results) -> str:
    each = listed(f"{bits:.3f} for {label}" for label, bits in medians(results, "tinyshakespeare").items())
    return f"After long training, the bits a character on Tiny Shakespeare are {each}, the 5-gram. Fewer is better."


MAIN_FINDINGS = (
    ("Does an LSTM remember longer than an RNN?", "default", textbook),
    ("How much of that is initialisation?", "initialisation", initialisation),
    ("How large a state does recall need?", "mqar", recall),
    ("Which models keep a state?", "state-tracking", state_tracking),
    ("Does what is learnt hold on longer inputs?", "selection", induction),
    ("Do networks beat counting?", "characters", characters),
)
