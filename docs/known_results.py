"""Published results that a fair suite should reproduce, and how each is judged on a study's record.

A figure is the median seed's test score. A state is kept at 90% or more, and lost below 75%.
A task is solved at its own threshold.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from seqlab.datasets.synthetic.adding import Adding
from seqlab.datasets.synthetic.selective_copy import SelectiveCopy
from seqlab.reports.horizons import Horizon, horizons_of
from seqlab.reports.results import Results, TaskFacts
from seqlab.study.published import StudyRecord

FIXED_STATES = ("Linear attention", "GLA", "Mamba-2", "DeltaNet")  # the columns of mqar whose state is swept
KEPT, LOST = 0.9, 0.75
TIE = 0.01  # accuracies that are this close count as equal
LEVEL = 0.02  # and losses that differ by this share
NEAR = 0.1  # an accuracy this close to a published one reproduces it


class Finding(NamedTuple):
    ours: str
    agrees: bool


class KnownResult(NamedTuple):
    claim: str
    source: str
    study: str
    judge: Callable[[Results], Finding]


def row_with(results: Results, words: str) -> TaskFacts:
    """The first row whose name has these words."""
    return next(task for task in results.tasks if words in task.name)


def medians(results: Results, row: str, column: str = "test_score") -> dict[str, float]:
    finals = results.finals(row_with(results, row))
    return {label: float(runs[column].astype(float).median()) for label, runs in finals.items()}


def horizons_on(results: Results, row: str) -> dict[str, Horizon]:
    return horizons_of(results.finals(row_with(results, row)))


def one_keeps(row: str, keeper: str, loser: str, column: str = "test_score") -> Callable[[Results], Finding]:
    def judge(results: Results) -> Finding:
        scores = medians(results, row, column)
        ours = f"{keeper} {scores[keeper]:.1%}, {loser} {scores[loser]:.1%}"
        return Finding(ours, scores[keeper] >= KEPT and scores[loser] < LOST)

    return judge


def mamba_remembers(results: Results) -> Finding:
    horizons = horizons_on(results, "order")
    mamba, rnn = horizons["Mamba"], horizons["RNN"]
    ours = (
        f"the median seed solves lag {mamba.last_solved:,} with Mamba and {rnn.last_solved:,} with the RNN; "
        f"their horizons are {mamba} and {rnn}"
    )
    return Finding(ours, mamba.last_solved >= rnn.last_solved)


def selection_solves_copying(results: Results) -> Finding:
    scores = medians(results, "selective-copy")
    mamba, invariant = scores["Mamba"], scores["LRU in Mamba's block"]
    return Finding(f"Mamba {mamba:.1%}, the LRU {invariant:.1%}", mamba >= SelectiveCopy.threshold > invariant)


def states_give_out(results: Results) -> Finding:
    rules = FIXED_STATES
    by_size = [medians(results, task.name) for task in results.tasks]
    attention = results.finals(results.tasks[0])["Transformer"]["test_score"].min()
    grows = all(larger[rule] >= smaller[rule] - TIE for smaller, larger in pairwise(by_size) for rule in rules)
    not_all_lost = [scores for scores in by_size if max(scores[rule] for rule in rules) >= KEPT]
    delta_leads = bool(not_all_lost) and all(s["DeltaNet"] >= s[rule] - TIE for s in not_all_lost for rule in rules)
    rising = "; ".join(f"{rule} {', '.join(f'{scores[rule]:.0%}' for scores in by_size)}" for rule in rules)
    ours = f"the Transformer's worst seed {attention:.1%}. As the state doubles: {rising}"
    return Finding(ours, attention >= KEPT and grows and delta_leads)


def tcn_adds(results: Results) -> Finding:
    error = medians(results, "adding")["TCN"]
    return Finding(f"an error of {error:.2g}, where guessing has {Adding.baseline:.3f}", error < Adding.threshold)


def tcn_is_level(results: Results) -> Finding:
    scores = {corpus: medians(results, corpus) for corpus in ("jsb", "nottingham")}
    ours = "; ".join(f"on {corpus} TCN {nats['TCN']:.2f}, LSTM {nats['LSTM']:.2f}" for corpus, nats in scores.items())
    is_level = all(nats["TCN"] <= (1 + LEVEL) * nats["LSTM"] for nats in scores.values())
    digits = medians(StudyRecord.named("pixels").results(), "psmnist")
    ours += f". In `pixels`, one seed: TCN {digits['TCN']:.1%}, LSTM {digits['LSTM']:.1%}"
    return Finding(f"nats {ours}", is_level and digits["TCN"] >= digits["LSTM"] - TIE)


def transformer_on_cycle(results: Results) -> Finding:
    accuracy = medians(results, "cycle")["Transformer"]
    cycle = row_with(results, "cycle")
    published = next(figure.score for figure in cycle.published if figure.label == "Transformer")
    return Finding(f"{accuracy:.1%}", abs(accuracy - published) < NEAR)


def rnn_leads_on_ptb(results: Results) -> Finding:
    scores = medians(results, "ptb")
    ours = f"RNN {scores['RNN-BPTT']:.0f} with classes, FFNN {scores['FFNN']:.0f}, KN5 {scores['KN5']:.0f}; one seed"
    return Finding(ours, scores["RNN-BPTT"] < min(scores["FFNN"], scores["KN5"]))


def networks_overtake(results: Results) -> Finding:
    scores = medians(results, "tinyshakespeare")
    ours = ", ".join(f"{label} {bits:.3f}" for label, bits in scores.items())
    return Finding(f"bits: {ours}", all(bits < scores["KN5"] for label, bits in scores.items() if label != "KN5"))


KNOWN_RESULTS = (
    KnownResult(
        "DeltaNet keeps parity at ten times the length only with negative eigenvalues",
        "Grazzi et al., 2025",
        "state-tracking",
        one_keeps("parity", "DeltaNet (negative)", "DeltaNet"),
    ),
    KnownResult(
        "Two reflections keep the permutations of 3",
        "Siems et al., 2025",
        "state-tracking",
        one_keeps("3 things", "DeltaProduct", "DeltaNet"),
    ),
    KnownResult(
        "The LSTM keeps the permutations of 5",
        "Merrill et al., 2024",
        "state-tracking",
        one_keeps("5 things", "LSTM", "Transformer"),
    ),
    KnownResult("Mamba remembers at least as far as a plain RNN", "", "modern", mamba_remembers),
    KnownResult(
        "Mamba solves selective copying, and a time-invariant layer in its block does not",
        "Gu and Dao, 2023",
        "selection",
        selection_solves_copying,
    ),
    KnownResult(
        "Mamba keeps an induction head at 100 times the training length, and attention does not",
        "Gu and Dao, 2023",
        "selection",
        one_keeps("induction", "Mamba", "Transformer", column="test_at_3200"),
    ),
    KnownResult(
        "Attention solves associative recall on every seed; fixed states give out by size, the delta rule last",
        "Arora et al., 2024; Yang et al., 2024",
        "mqar",
        states_give_out,
    ),
    KnownResult("The TCN solves adding at 600, with an error of 0.000058", "Bai et al., 2018", "bai", tcn_adds),
    KnownResult(
        "The TCN is level with or ahead of the LSTM on music and permuted MNIST",
        "Bai et al., 2018",
        "bai",
        tcn_is_level,
    ),
    KnownResult(
        "An RNN has perplexity 123 on the Penn Treebank, or 136 with classes, ahead of the FFNN and KN5 at 141",
        "Mikolov et al., 2011",
        "mikolov",
        rnn_leads_on_ptb,
    ),
    KnownResult(
        "With enough training, networks overtake the 5-gram on characters", "", "characters", networks_overtake
    ),
    KnownResult(
        "The Transformer scores 62% on cycle navigation", "Delétang et al., 2023", "chomsky", transformer_on_cycle
    ),
)
