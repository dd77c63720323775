"""Assemble the report, and render it as every file that a results folder gets."""

from typing import NamedTuple

import pandas as pd

from seqlab.reports import text
from seqlab.reports.comparisons import difference_table, horizon_table
from seqlab.reports.decision import decision, mistakes
from seqlab.reports.document import Document, Section
from seqlab.reports.figures.study import figures
from seqlab.reports.findings import findings
from seqlab.reports.formats.latex import latex
from seqlab.reports.formats.pages import html, markdown
from seqlab.reports.results import Results
from seqlab.reports.scaling import scaling_section
from seqlab.reports.sweeps import sweep_section
from seqlab.reports.tables.details import choice_table, generalisation_table, lag_table
from seqlab.reports.tables.differences import differences
from seqlab.reports.tables.headline import headline
from seqlab.reports.tables.method import machine, method
from seqlab.reports.tables.scores import score_tables


def document(results: Results) -> Document:
    scored, trials = len(results.table("final")), len(results.table("trial"))
    lead = f"Every figure comes from this study: {text.counted(scored, 'scored run')}"
    lead += f", with settings chosen in {text.counted(trials, 'tuning run')}." if trials else "."
    single = results.without_mixtures()
    tables = differences(single), lag_table(single), generalisation_table(single), choice_table(single)
    details = [table for table in tables if table.rows]
    scaling = scaling_section(single)
    sections = [
        findings(single, scaling),
        decision(single),
        mistakes(single),
        Section("Memory, speed and accuracy" if results.kept else "", list(results.notes), tables=[headline(single)]),
        Section("Scores", tables=score_tables(results)),
        scaling,
        sweep_section(single),
        Section("Figures", pictures=figures(single)),
        Section("Details", tables=details),
        method(single),
        machine(results),
    ]
    lead += " It is a pilot, and read no test data." if results.pilot else ""
    sections = [section for section in sections if section.paragraphs or section.tables or section.pictures]
    return Document(results.title, lead, sections, math_labels=results.math_labels)


class Shown(NamedTuple):
    report: Document

    def __repr__(self) -> str:
        return self.report.title

    def _repr_html_(self) -> str:
        return html(self.report, whole_page=False)


def _csv(table: pd.DataFrame) -> bytes:
    words = table.select_dtypes(exclude=["number", "bool"])
    safe = words.map(lambda value: text.spreadsheet(value) if isinstance(value, str) else value)
    # Counts that some rows lack have become floats, and should not be written as 3.0.
    return (
        table.assign(**dict(safe.items()))
        .rename(columns=text.spreadsheet)
        .to_csv(index=False, float_format=lambda x: repr(float(x)).removesuffix(".0"))
        .encode()
    )


def report_files(results: Results) -> dict[str, bytes]:
    tables = {
        "results.csv": results.table("final"),
        "tuning.csv": results.table("trial"),
        "horizons.csv": horizon_table(results.without_mixtures()),
        "differences.csv": difference_table(results.without_mixtures()),
    }
    return document_files(document(results)) | {name: _csv(table) for name, table in tables.items()}


def document_files(report: Document) -> dict[str, bytes]:
    files = {
        "report.html": html(report).encode(),
        "report.md": markdown(report).encode(),
    }
    for section in report.sections:
        files |= {f"tables/{table.name}.tex": latex(table, report.math_labels).encode() for table in section.tables}
        for picture in section.pictures:
            files |= {f"figures/{picture.name}.svg": picture.svg, f"figures/{picture.name}.pdf": picture.pdf}
    return files
