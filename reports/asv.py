"""asv's results as speed and memory tables: each benchmark's newest figures, on each machine apart."""

import ast
import itertools
import json
import math
from pathlib import Path
from typing import Any

from seqlab.errors import InputError
from seqlab.reports.document import Document, Entry, Row, Section, Table
from seqlab.reports.text import figures, slug, with_prefix


def _entry(value: float | None, unit: str) -> Entry:
    if value is None or math.isnan(value):
        return Entry("failed" if value is None else "–")
    return Entry(
        f"{figures(1000 * value)} ms"
        if unit == "seconds"
        else with_prefix(value, "B")
        if unit == "bytes"
        else figures(value)
    )


def _plain(parameter: str) -> str:
    """asv stores each parameter as its repr."""
    return str(ast.literal_eval(parameter)) if parameter[0] in "'\"" else parameter.strip("()")


def _table(name: str, title: str, about: dict[str, Any], result: dict[str, Any], commit: str) -> Table:
    """The first parameter gives the columns, and the others the rows."""
    first, *others = [list(map(_plain, axis)) for axis in result["params"]] or [["value"]]
    labels = ["; ".join(parts) for parts in itertools.product(*others)]
    values = result["result"] or [None] * len(first) * len(labels)
    rows = [
        Row(Entry(label), [_entry(value, about["unit"]) for value in values[n :: len(labels)]])
        for n, label in enumerate(labels)
    ]
    shown = [row for row in rows if any(entry.value != "–" for entry in row.entries)]
    return Table(
        name,
        title,
        ["; ".join(about["param_names"][1:]), *first],
        shown,
        f"At commit {commit[:8]}; asv's unit is {about['unit']}.",
    )


def asv_document(folder: Path) -> Document:
    sections = []
    try:
        benchmarks = json.loads((folder / "benchmarks.json").read_bytes())
        for number, machine in enumerate(sorted(path.parent for path in folder.glob("*/machine.json")), 1):
            runs = [json.loads(path.read_bytes()) for path in machine.glob("*.json") if path.name != "machine.json"]
            tables = {}
            for run in sorted(runs, key=lambda run: run["date"]):
                for key in sorted(run["results"].keys() & benchmarks.keys()):
                    result = dict(zip(run["result_columns"], run["results"][key]))
                    tables[key] = _table(f"{number}-{slug(key)}", key, benchmarks[key], result, run["commit_hash"])
            if tables:
                sections.append(Section(machine.name, tables=[table for table in tables.values() if table.rows]))
    except (json.JSONDecodeError, KeyError) as error:
        raise InputError(f"{folder} does not hold results as asv 0.6 writes them ({error})") from None
    if not sections:
        raise InputError(f"{folder} has no results yet; run `asv run`")
    return Document("Speed and memory, from asv", "Each benchmark's newest results.", sections)
