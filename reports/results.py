"""What a report is made from."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Published:
    label: str  # an architecture's or a mixture's; any other is quoted in a row of its own
    score: float
    source: str = ""


@dataclass(frozen=True)
class TaskFacts:
    name: str
    kind: str
    summary: str
    metric: str
    metric_label: str
    higher_is_better: bool
    baseline: float
    baseline_name: str
    threshold: float | None  # the score that counts as solved, on a task with a lag
    checksum: str | None
    notes: tuple[str, ...]
    published: tuple[Published, ...] = ()


@dataclass(frozen=True)
class Timing:
    """Whole training steps on one thread, with nothing else running."""

    label: str
    task: str
    purpose: str  # "scored": the settings that were scored; "equal-hidden", "scaling"; "generating", a token a call
    length: int
    hidden: int
    params: int
    tokens_per_step: float
    tokens_per_second: list[float]  # in each round
    peak_bytes: int
    machine: str = ""


@dataclass(frozen=True)
class Gradient:
    """One seed's ‖∂ last loss / ∂ input‖ at 0, 1, 2, ... steps back, before training."""

    label: str
    task: str
    tuned: bool  # with the initialisation that tuning chose, or the usual one
    init: str
    norms: list[float]


@dataclass(frozen=True)
class Results:
    title: str
    labels: list[str]  # of the architectures, in the order of the columns
    tasks: list[TaskFacts]
    runs: "pd.DataFrame"  # a record a row, with its `label`, `curve` and `role`: "trial" or "final"
    timings: list[Timing]
    gradients: list[Gradient]
    sources: list[dict[str, str]]  # each folder's machine and versions

    def table(self, role: str) -> "pd.DataFrame":
        """The runs with one role, as users get them."""
        chosen = self.runs[self.runs["role"] == role].drop(columns=["role", "curve", "alignment"], errors="ignore")
        return chosen.astype({"valid_score": float, "test_score": float}).reset_index(drop=True)

    def finals(self, task: TaskFacts) -> "dict[str, pd.DataFrame]":
        """Each architecture's scored runs on a task."""
        runs = self.runs[(self.runs["role"] == "final") & (self.runs["task"] == task.name)]
        groups = dict(list(runs.groupby("label")))
        return {label: groups[label] for label in self.labels if label in groups}

    def timed(self, task: TaskFacts, purpose: str, machine: str, length: int | None = None) -> dict[str, Timing]:
        wanted = [t for t in self.timings if (t.task, t.purpose, t.machine) == (task.name, purpose, machine)]
        return {t.label: t for t in wanted if length in (None, t.length)}

    def without_mixtures(self) -> "Results":
        runs = self.runs[self.runs["arch"] != "mixture"]
        return replace(self, runs=runs, labels=[label for label in self.labels if label in set(runs["label"])])

    @property
    def other_lengths(self) -> dict[int, str]:
        """The lengths that some model was scored at without training there, and their columns."""
        return dict(sorted((int(key.removeprefix("test_at_")), key) for key in self.runs if key.startswith("test_at_")))

    @property
    def told_the_length(self) -> list[str]:
        chrono = set(self.runs.loc[(self.runs["role"] == "final") & (self.runs["init"] == "chrono"), "label"])
        return [label for label in self.labels if label in chrono]

    @property
    def machines(self) -> list[str]:
        return list(dict.fromkeys(timing.machine for timing in self.timings))

    @property
    def memory_tasks(self) -> list[TaskFacts]:
        return [task for task in self.tasks if task.threshold is not None]

    @property
    def scored_tasks(self) -> list[TaskFacts]:
        """Those with no lag to vary, and so one score for each architecture."""
        return [task for task in self.tasks if task.threshold is None]
