"""The outcome of one run."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict

from seqlab.learners.learner import Alignment

RENAMED = {"steps": "max_steps", "params": "params_budget"}  # settings that share a name with what they limit


class UsedSettings(BaseModel):
    """The settings that a run used, and no others, as attributes."""

    model_config = ConfigDict(frozen=True, extra="allow")

    arch: str
    seed: int

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class Record(BaseModel):
    """A score is None where the run diverged or failed, and `test_score` is None in tuning."""

    model_config = ConfigDict(frozen=True)

    settings: UsedSettings
    library: str = "seqlab"  # whose code ran the body
    task: str
    length: int
    checksum: str | None
    status: Literal["solved", "unsolved", "finished", "diverged", "failed"]
    metric: str
    baseline: float
    valid_score: float | None
    test_score: float | None
    train_loss: float | None = None  # the mean over the last steps
    other_scores: dict[str, float] = {}  # on test data, by metric
    block_scores: list[float] = []  # on a user's file: the test score on each of some blocks of the test set
    params: int
    steps: int = 0
    solved_step: int | None  # the first check at which the validation score met the threshold
    tokens: int = 0
    flops: float | None = None  # of a network's training
    train_seconds: float
    compile_seconds: float
    peak_bytes: int = 0
    state_size: int | None = None  # numbers that the body holds of one sequence at the end of it
    file_bytes: int | None = None  # on a user's data: of the saved model
    latency_seconds: float | None = None  # likewise, of one answer
    curve: list[tuple[int, float]]  # (step, validation score)
    branch_scores: dict[str, float | None] = {}  # on validation data, by the share of the steps
    mixture: str | None = None  # of a mixture, its members and their weights
    alignment: Alignment | None = None
    error: str | None = None  # why it failed

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in (row := self.row()):
            return row[name]
        raise AttributeError(f"this record has no {name!r}")

    def row(self) -> dict[str, Any]:
        """The outcome and the settings as one flat table row."""
        settings = self.settings.model_dump(exclude={"task", "length", "test_lengths", "branches"})
        row = {"arch": settings.pop("arch"), "task": self.task, "length": self.length, "seed": settings.pop("seed")}
        row["backend"] = settings.pop("backend", "cpu")
        row |= self.model_dump(
            exclude={"settings", "curve", "alignment", "other_scores", "block_scores", "branch_scores"}
        )
        row |= {f"valid_at_{share}": score for share, score in self.branch_scores.items()}
        row |= {f"test_{name}": score for name, score in self.other_scores.items()}
        row |= dict.fromkeys(RENAMED.values())
        for key, value in settings.items():
            taken = key in row or key in (
                "label",
                "machine",
                "sweep",
                "role",
                "round",
                "curve",
                "alignment",
                "settings",
                "key",
            )
            row[RENAMED.get(key, f"{key}_setting" if taken else key)] = value
        return row

    def summary(self) -> list[str]:
        scores = {"test": self.test_score, "validation": self.valid_score, "trivial baseline": self.baseline}
        listed = ", ".join(f"{name} {score:.4g}" for name, score in scores.items() if score is not None)
        steps = f"{self.steps:,} steps" if self.steps else "counted"
        return [
            f"{self.settings.arch} on {self.task}: {self.status}",
            f"{self.metric}: {listed}",
            *(f"{name}: test {score:.4g}" for name, score in self.other_scores.items()),
            *(
                f"with {float(share):.0%} of the steps: validation {score:.4g}"
                for share, score in self.branch_scores.items()
                if score is not None
            ),
            f"{self.params:,} parameters, {steps} in {self.train_seconds:.2f} s, "
            f"{self.peak_bytes / 1e6:.1f} MB at the peak",
        ]
