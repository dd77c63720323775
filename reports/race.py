"""The race against other libraries, as tables and a figure."""

from collections.abc import Mapping
from typing import Any

from seqlab.reports.document import Document, Entry, Picture, Row, Section, Table
from seqlab.reports.text import figures, with_prefix


def _by_kind(outcome: Mapping[str, Any]) -> dict[str, list[Mapping[str, Any]]]:
    return {
        kind: [case for case in outcome["cases"] if case["kind"] == kind]
        for kind in dict.fromkeys(c["kind"] for c in outcome["cases"])
    }


def race_tables(outcome: Mapping[str, Any]) -> list[Table]:
    tables = []
    peak = outcome["sgemm_gflops"]
    for kind, cases in _by_kind(outcome).items():
        first = cases[0]
        means = outcome["summary"].get(kind, {})
        header = [first["axes"], *(f"{library} (ms)" for library in first["seconds"])]
        sentences = []
        if means:
            ratios = [case["ratio"] for case in cases]
            listed = ", ".join(f"{group} {mean:.2f}×" for group, mean in means.items())
            header.append("ratio")
            sentences.append(f"The ratio is the fastest other time over ours. Geometric means: {listed}.")
            sentences.append(f"The ratios range from {min(ratios):.2f}× to {max(ratios):.2f}×.")
        if first["gflops"]:
            header.append("GFLOP/s")
        if first["gflops"] and peak:
            sentences.append(f"In brackets, the share of the best measured sgemm, {peak:.0f} GFLOP/s.")
        caption = " ".join(sentences)
        tables.append(Table(kind, first["title"], header, [_time_row(case, peak) for case in cases], caption))
        if first["peak_bytes"]:
            header = [first["axes"], *first["peak_bytes"]]
            if "torch" in first["peak_bytes"]:
                header.append("share of torch's")
            tables.append(
                Table(f"{kind}-memory", f"{first['title']}: peak memory", header, list(map(_memory_row, cases)))
            )
    return tables


def _row(case: Mapping[str, Any], entries: list[Entry]) -> Row:
    return Row(Entry(", ".join(map(str, case["shape"]))), entries, group=case["arch"].upper())


def _time_row(case: Mapping[str, Any], peak: float | None) -> Row:
    times = case["seconds"].values()
    entries = [Entry(figures(1000 * seconds), best=seconds == min(times)) for seconds in times]
    if case["ratio"]:
        entries.append(Entry(f"{case['ratio']:.2f}×"))
    if case["gflops"]:
        entries.append(Entry(f"{case['gflops']:.0f}" + (f" ({case['gflops'] / peak:.0%})" if peak else "")))
    return _row(case, entries)


def _memory_row(case: Mapping[str, Any]) -> Row:
    peaks = case["peak_bytes"]
    entries = [Entry(with_prefix(peak, "B"), best=peak == min(peaks.values())) for peak in peaks.values()]
    return _row(case, entries + ([Entry(f"{peaks['seqlab'] / peaks['torch']:.0%}")] if "torch" in peaks else []))


def _ratio_figure(outcome: Mapping[str, Any]) -> Picture:
    from seqlab.reports.figures.canvas import Canvas, styled

    kinds = {kind: cases for kind, cases in _by_kind(outcome).items() if cases[0]["ratio"]}
    with styled():
        canvas = Canvas(list(dict.fromkeys(case["arch"].upper() for case in outcome["cases"])), len(kinds))
        for panel, (kind, cases) in zip(canvas.panels, kinds.items()):
            for case in cases:
                canvas.line(
                    panel, case["arch"].upper(), [1000 * case["seconds"]["seqlab"]], [[case["ratio"]]], linestyle="none"
                )
            panel.set(xscale="log", ylim=(0, 1.1 * max(1, *(case["ratio"] for case in cases))))
            canvas.level(panel, 1, "even", "--")
            canvas.name_axes(panel, kind, "seqlab's time (ms)", "fastest other time / seqlab's")
        return canvas.finish(
            "ratios", "How much faster is seqlab?", "A point for each case. Below the line, it is slower."
        )


def race_document(outcome: Mapping[str, Any]) -> Document:
    lead = "; ".join(f"{key}: {value}" for key, value in outcome["machine"].items())
    pictures = [_ratio_figure(outcome)] if outcome["summary"] else []
    return Document(
        "seqlab beside its peers", lead, [Section("", pictures=pictures), Section("Cases", tables=race_tables(outcome))]
    )
