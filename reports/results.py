"""What a report is made from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Published:
    label: str  # an architecture's or a mixture's; any other is quoted in a row of its own
    score: float
    source: str = ""


type Point = tuple[tuple[str, bool | int | float | str], ...]  # the settings at one point of a sweep


def setting_text(key: str, value: object) -> str:
    return f"{key} = {str(value).lower() if isinstance(value, bool) else value}"


def point_text(point: Point) -> str:
    return ", ".join(setting_text(key, value) for key, value in point)


def row_name(task: str, variant: str, point: Point) -> str:
    name = f"{task} ({variant})" if variant else task
    return f"{name}, {point_text(point)}" if point else name


@dataclass(frozen=True)
class MetricFacts:
    name: str
    label: str
    higher_is_better: bool
    scale: Literal["percent", "linear", "log"]


@dataclass(frozen=True)
class TaskFacts:
    """A row of the report: a task, at one point of any sweep."""

    task: str
    kind: str
    summary: str
    metric: MetricFacts
    baseline: float
    baseline_name: str
    threshold: float | None  # the score that counts as solved, on a task with a lag
    checksum: str | None = None
    notes: tuple[str, ...] = ()
    other_metrics: tuple[MetricFacts, ...] = ()
    published: tuple[Published, ...] = ()
    variant: str = ""  # what tells it from others of its name, such as "2 pairs"
    point: Point = ()
    resolution: float = 0.0  # the least by which two test scores can differ
    pass_mark: float | None = None  # if published scores are the best of several seeds: the score that passes

    @property
    def name(self) -> str:
        return row_name(self.task, self.variant, self.point)

    @property
    def higher_is_better(self) -> bool:
        return self.metric.higher_is_better

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1


SMALLER_BUDGETS = {0.25: "a quarter", 0.5: "half"}  # shares of the steps at which the order is looked at too


# The ways of timing one more token: each one's title and what it means. Only earlier releases measured the second.
TOKEN_TIMINGS = {
    "streaming": ("Time for one more token", "that of one call of a saved model's stream, as its user would see it"),
    "generating": ("Time that one more stream adds", "taken among 65 streams, which leaves out Python's share"),
}


@dataclass(frozen=True)
class Timing:
    """Whole training steps on one thread, with nothing else running."""

    label: str
    task: str
    purpose: str  # "scored": the settings that were scored; "equal-hidden", "scaling", or one of TOKEN_TIMINGS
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


MOST_MISTAKES = 10  # that a report shows


@dataclass(frozen=True)
class Mistake:
    example: str
    right: str
    given: str
    size: float  # the probability of the wrong answer, or the error of a forecast


@dataclass(frozen=True)
class Forecast:
    """One target of one series, over a stretch of the test rows."""

    name: str
    times: list[str]
    actual: list[float | None]
    predicted: list[float | None]


@dataclass(frozen=True)
class KeptModel:
    """The run that validation chose in a comparison on a user's data, and how it does on the test data."""

    label: str
    task: str
    seed: int
    test_score: float
    trivial_scores: dict[str, float]  # by metric
    classes: list[str] = field(default_factory=list)
    confusions: list[tuple[int, int, int]] = field(default_factory=list)  # right class, given class, how often
    mistakes: list[Mistake] = field(default_factory=list)
    forecasts: list[Forecast] = field(default_factory=list)
    horizon: int = 1
    coverage: list[float] = field(default_factory=list)  # of its 90% intervals on test data, at each step ahead


@dataclass(frozen=True)
class Results:
    title: str
    labels: list[str]  # of the architectures, in the order of the columns
    tasks: list[TaskFacts]
    runs: "pd.DataFrame"  # a record a row, with its `label`, `curve`, `round` and `role`: "trial" or "final"
    timings: list[Timing]
    gradients: list[Gradient]
    sources: list[dict[str, str]]  # each folder's machine and versions
    kept: KeptModel | None = None
    notes: tuple[str, ...] = ()  # the studies' own
    math_labels: tuple[str, ...] = ()  # those whose author said that $...$ is mathematics
    reference: str | None = None  # the label of the column that every other is compared with
    rounds: int = 1  # of seeds, at most
    extra: float | None = None  # the most work for the later rounds, as a share of the first one's
    pilot: bool = False  # then validation scores stand in `test_score`
    pending: frozenset[tuple[str, str]] = frozenset()  # in a study under way: the labels and rows still to come
    _worked_out: dict[Hashable, Any] = field(default_factory=dict, init=False, compare=False)

    def remembered[Found](self, key: Hashable, work: Callable[[], Found]) -> Found:
        """Many parts of a report ask for the same thing."""
        if key not in self._worked_out:
            self._worked_out[key] = work()
        return self._worked_out[key]

    def table(self, role: str) -> "pd.DataFrame":
        """The runs with one role, as users get them."""
        chosen = self.distinct_runs(role).drop(
            columns=["role", "key", "curve", "alignment", "settings", "block_scores"], errors="ignore"
        )
        chosen = chosen.assign(test_score=None) if self.pilot else chosen
        return chosen.astype({"valid_score": float, "test_score": float}).reset_index(drop=True)

    def distinct_runs(self, role: str) -> "pd.DataFrame":
        chosen = self.runs[self.runs["role"] == role]
        if any(task.point for task in self.tasks):
            chosen = chosen.assign(sweep=chosen["task"].map({task.name: point_text(task.point) for task in self.tasks}))
        chosen = chosen.assign(task=chosen["task"].map({task.name: task.task for task in self.tasks}))
        # An architecture that a sweep does not reach has one run, which stands at every point.
        run = ["label", "task", "key"]
        if "sweep" in chosen:
            chosen = chosen.assign(sweep=chosen["sweep"].mask(chosen.duplicated(run, keep=False), ""))
        return chosen.drop_duplicates(run)

    def finals(self, task: TaskFacts) -> "dict[str, pd.DataFrame]":
        """Each architecture's scored runs on a task."""
        groups = self.remembered("finals", lambda: dict(list(self.runs.groupby(["role", "task", "label"]))))
        return {label: groups[key] for label in self.labels if (key := ("final", task.name, label)) in groups}

    @property
    def split(self) -> str:
        """The data whose scores are shown."""
        return "validation" if self.pilot else "test"

    def knows_scores_at(self, share: float, task: TaskFacts) -> bool:
        """With a lag, a run that solves its task within that share of its steps is one that a shorter budget allows."""
        runs = [column_runs for column_runs in self.finals(task).values() if column_runs["hidden"].notna().all()]
        if task.threshold is not None:
            return bool(runs) and all(
                s.get("schedule") != "cosine" for column_runs in runs for s in column_runs["settings"]
            )
        column = f"valid_at_{share}"
        return bool(runs) and all(column in column_runs and column_runs[column].notna().any() for column_runs in runs)

    def on_validation(self, share: float = 1) -> "Results":
        """With validation scores in place of test scores, as they were after a share of each run's steps."""
        return self.remembered(("validation", share), lambda: self._on_validation(share))

    def _on_validation(self, share: float) -> "Results":
        runs = self.runs
        scores = runs["valid_score"].astype(float)
        if share < 1 and (column := f"valid_at_{share}") in runs:
            scores = scores.mask(runs["hidden"].notna(), runs[column].astype(float))
        late = runs["solved_step"].astype(float) > share * runs["max_steps"].astype(float)
        status = runs["status"].mask(runs["solved_step"].notna(), "solved").mask(late, "unsolved")
        return replace(self, runs=runs.assign(test_score=scores, status=status, block_scores=[[]] * len(runs)))

    def is_pending(self, task: TaskFacts) -> bool:
        return any(row == task.name for _, row in self.pending)

    def one_row_a_task(self, tasks: list[TaskFacts]) -> list[TaskFacts]:
        """The tasks, with only the last point of each sweep."""
        return list({(task.task, task.variant): task for task in tasks}.values())

    def timed(self, task: TaskFacts, purpose: str, machine: str, length: int | None = None) -> dict[str, Timing]:
        wanted = [t for t in self.timings if (t.task, t.purpose, t.machine) == (task.name, purpose, machine)]
        return {t.label: t for t in wanted if length in (None, t.length)}

    def without_mixtures(self) -> "Results":
        runs = self.runs[self.runs["arch"] != "mixture"]
        mixtures = set(self.runs["label"]) - set(runs["label"])
        return replace(self, runs=runs, labels=[label for label in self.labels if label not in mixtures])

    @property
    def other_lengths(self) -> dict[int, str]:
        """The lengths that some model was scored at without training there, and their columns."""
        return dict(sorted((int(key.removeprefix("test_at_")), key) for key in self.runs if key.startswith("test_at_")))

    @property
    def told_the_length(self) -> list[str]:
        chrono = set(self.runs.loc[(self.runs["role"] == "final") & (self.runs["init"] == "chrono"), "label"])
        return [label for label in self.labels if label in chrono]

    @property
    def not_ranked(self) -> dict[str, str]:
        """The columns whose speed and bytes are not the architecture's, but those of what it ran on, with its name."""
        engines = {}
        for label, library, backend in self.runs[["label", "library", "backend"]].drop_duplicates().itertuples(False):
            if library != "seqlab":
                engines[label] = library
            elif backend == "numpy" and self.runs["backend"].nunique() > 1:
                engines[label] = "NumPy"
        return {label: engines[label] for label in self.labels if label in engines}

    @property
    def machines(self) -> list[str]:
        return list(dict.fromkeys(timing.machine for timing in self.timings))

    @property
    def memory_tasks(self) -> list[TaskFacts]:
        return [task for task in self.tasks if task.threshold is not None]

    @property
    def scored_tasks(self) -> list[TaskFacts]:
        """The tasks with no lag to vary, and so one score for each architecture."""
        return [task for task in self.tasks if task.threshold is None]
