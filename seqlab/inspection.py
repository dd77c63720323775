"""How a user's file is read."""

from pathlib import Path
from typing import Any

from seqlab.datasets.readers import Hints, read_file
from seqlab.jobs import job_of_reading
from seqlab.options import Values, refuse_unused
from seqlab.settings.task import reading_settings
from seqlab.settings.task_loading import unused_hints

MOST_LABELS_SHOWN = 20


def inspect_file(path: Path, given: Values) -> dict[str, Any]:
    """The facts that `seqlab inspect` prints."""
    settings = reading_settings(given, (*Hints.__annotations__, "unit"))
    reading = read_file(path, settings.hints)
    job = job_of_reading(reading)
    unused = unused_hints(path.name, job.kind, reading.hints_used)
    if not job.has_units:
        unused["unit"] = f"{path.name} is not a text to model, nor a file of pairs"
    refuse_unused(given, unused)
    facts = job.facts(reading, settings.unit)
    ranked = dict(sorted(facts.labels.items(), key=lambda item: (-item[1], item[0])))
    counts = {"kind": job.kind, "examples": facts.examples, "tokens": facts.tokens, "labels": ranked}
    return {**counts, **facts.more, "notes": [*reading.notes, *facts.notes]}


def describe(facts: dict[str, Any]) -> list[str]:
    lines = [
        f"{key}: {value:,}" if isinstance(value, int) else f"{key}: {value}"
        for key, value in facts.items()
        if key in ("kind", "examples", "tokens", "unit", "series", "missing", "features", "range")
    ]
    if labels := list(facts["labels"].items()):
        lines.append(f"labels: {len(labels):,}")
        lines += [f"  {count:>9,}  {label}" for label, count in labels[:MOST_LABELS_SHOWN]]
        if len(labels) > MOST_LABELS_SHOWN:
            lines.append("  and more; --json lists them all")
    return lines + facts["notes"]
