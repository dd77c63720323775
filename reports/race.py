"""The race against other libraries, as tables."""

from collections.abc import Mapping
from typing import Any

from seqlab.reports.document import Entry, Row, Table
from seqlab.reports.text import figures

TITLES = {
    "layer": "Forward and backward through a layer",
    "step": "A whole training step on the adding task",
    "epoch": "Ten steps of an epoch",
}


def race_tables(outcome: Mapping[str, Any]) -> list[Table]:
    tables = []
    for kind in dict.fromkeys(case["kind"] for case in outcome["cases"]):
        cases = [case for case in outcome["cases"] if case["kind"] == kind]
        means = outcome["summary"].get(kind, {})
        caption = "The ratio is the faster peer's time over ours. Geometric means: "
        caption += ", ".join(f"{group} {mean:.2f}×" for group, mean in means.items()) + "."
        header = [cases[0]["axes"], *(f"{library} (ms)" for library in cases[0]["seconds"]), *["ratio"] * bool(means)]
        tables.append(Table(kind, TITLES[kind], header, [_row(case) for case in cases], caption if means else ""))
    return tables


def _row(case: Mapping[str, Any]) -> Row:
    times = case["seconds"].values()
    entries = [Entry(figures(1000 * seconds), best=seconds == min(times)) for seconds in times]
    if case["ratio"]:
        entries.append(Entry(f"{case['ratio']:.2f}×"))
    return Row(Entry(", ".join(map(str, case["shape"]))), entries, group=case["arch"].upper())
