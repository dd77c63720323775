"""Read what format 1 stored as format 2. In format 1, every run had every setting, whether it used it or not."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from seqlab.arch.backends import Array
from seqlab.architectures import ARCHITECTURES
from seqlab.datasets import metrics
from seqlab.settings.task import TaskSettings
from seqlab.system.folder import relative_path

METRICS = {metric.name: metric for metric in vars(metrics).values() if isinstance(metric, metrics.Metric)}
OTHER_METRICS = ("accuracy", "macro_f1", "rmse", "rouge2", "rougeL", "unseen_copied")


def _settings(old: dict[str, Any]) -> dict[str, Any]:
    """All that a format 1 results table showed."""
    settings = {key: value for key, value in old.items() if value is not None and key not in ("cell", "task_code")}
    if old["arch"] != "kn5":
        del settings["order"]
    if old["hidden"] is None:  # no network
        kept = ("arch", "seed", "backend", "order", "symbols", *TaskSettings.descriptions())
        return {key: value for key, value in settings.items() if key in kept}
    return settings


def run(old: dict[str, Any], _: Path) -> dict[str, Any]:
    record, settings = old["record"], old["record"]["settings"]
    return old | {"key": None, "record": record | {"settings": _settings(settings), "length": settings["length"]}}


def _metric(name: str) -> dict[str, Any]:
    return {key: value for key, value in asdict(METRICS[name]).items() if key != "score"}


def _source(old: dict[str, Any], folder: Path) -> tuple[str, str] | None:
    """Of a study on a data file, format 1 kept the path as it was given, and no checksum."""
    data = old["study"]["tasks"][0]["settings"].get("data")
    if not data or Path(data).name != old["name"]:
        return None
    return relative_path(Path(data), folder), ""


def manifest(old: dict[str, Any], path: Path) -> dict[str, Any]:
    tasks = []
    for task in old["tasks"]:
        metric = {"name": task["metric"], "label": task["metric_label"], "higher_is_better": task["higher_is_better"]}
        metric["scale"] = METRICS.get(task["metric"], metrics.MSE).scale
        tasks.append(
            task | {"task": task["name"], "metric": metric, "other_metrics": [_metric(name) for name in OTHER_METRICS]}
        )
    return old | {"tasks": tasks, "source": _source(old, path.parent)}


def model(old: dict[str, Any], weights: dict[str, Array]) -> tuple[dict[str, Any], dict[str, Array]]:
    settings, cell = old["settings"], old["settings"]["cell"]
    keys = ARCHITECTURES["lstm" if cell else settings["arch"]].setting_descriptions()
    fields = {key: settings[key] for key in keys if settings.get(key) is not None and key != "vectors"}
    header = {
        "settings": _settings(settings),
        "origin": "cell" if cell else "built-in",
        "architecture": fields | ({"class_name": cell["name"], "equations": cell} if cell else {}),
        "own_task": settings["task_code"] is not None,
        "interface": old["ports"] | {"length": settings["length"]},
        "codec": old["codec"],
    }
    return header, weights
