"""The outcome of one run."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from seqlab.settings import TASK_KEYS, Settings


class Record(BaseModel):
    """A score is None where the run diverged or failed, and `test_score` is None in tuning."""

    model_config = ConfigDict(frozen=True)

    settings: Settings
    task: str
    checksum: str | None
    status: Literal["solved", "unsolved", "finished", "diverged", "failed"]
    metric: str
    baseline: float
    valid_score: float | None
    test_score: float | None
    other_scores: dict[str, float] = {}  # on test data, by metric
    params: int
    steps: int
    solved_step: int | None  # the first check at which the validation score met the threshold
    tokens: int
    train_seconds: float
    compile_seconds: float
    peak_bytes: int
    curve: list[tuple[int, float]]  # (step, validation score)
    mixture: str | None = None  # of a mixture, its members and their weights
    alignment: tuple[list[str], list[str], list[list[float]]] | None = None  # source, words written, attention
    error: str | None = None  # why it failed

    def row(self) -> dict[str, Any]:
        """The outcome and the settings as one flat table row."""
        settings, outcome = (
            self.settings.model_dump(),
            self.model_dump(exclude={"settings", "curve", "alignment", "other_scores"}),
        )
        leading = {key: settings[key] for key in ("arch", "task", "length", "seed", "backend")}
        extra: dict[str, Any] = {f"test_{name}": score for name, score in self.other_scores.items()}
        extra |= {"max_steps": settings["steps"], "params_budget": settings["params"]}
        if self.settings.hidden is None:  # no network, so most settings did not apply
            settings = {key: value if key in (*TASK_KEYS, *leading) else None for key, value in settings.items()}
            extra["max_steps"] = None
        settings = {key: value for key, value in settings.items() if key not in ("cell", "task_code", "test_lengths")}
        settings["order"] = self.settings.order if self.settings.arch == "kn5" else None
        return leading | outcome | extra | {key: value for key, value in settings.items() if key not in outcome}

    def summary(self) -> list[str]:
        scores = {"test": self.test_score, "validation": self.valid_score, "trivial baseline": self.baseline}
        listed = ", ".join(f"{name} {score:.4g}" for name, score in scores.items() if score is not None)
        steps = f"{self.steps:,} steps" if self.steps else "counted"
        return [
            f"{self.settings.arch} on {self.task}: {self.status}",
            f"{self.metric}: {listed}",
            *(f"{name}: test {score:.4g}" for name, score in self.other_scores.items()),
            f"{self.params:,} parameters, {steps} in {self.train_seconds:.2f} s, "
            f"{self.peak_bytes / 1e6:.1f} MB at the peak",
        ]
