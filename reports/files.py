"""Assemble the report, and render it as every file that a results folder gets."""

import base64
from collections.abc import Callable
from typing import NamedTuple

import jinja2
import pandas as pd

from seqlab.reports import text
from seqlab.reports.details import choice_table, generalisation_table, lag_table
from seqlab.reports.document import Document, Section
from seqlab.reports.figures import figures
from seqlab.reports.headline import headline
from seqlab.reports.inference import inference
from seqlab.reports.method import machine, method
from seqlab.reports.results import Results
from seqlab.reports.scores import score_tables


def document(results: Results) -> Document:
    trials = int((results.runs["role"] == "trial").sum())
    lead = f"Every figure comes from this study: {text.counted(len(results.runs) - trials, 'scored run')}"
    lead += f", with settings chosen in {text.counted(trials, 'tuning run')}." if trials else "."
    single = results.without_mixtures()
    details = [table for table in (lag_table(single), generalisation_table(single), choice_table(single)) if table.rows]
    sections = [
        Section("", tables=[headline(single)]),
        Section("Scores", tables=score_tables(results)),
        Section("Figures", pictures=figures(single)),
        Section("Details", tables=details),
        inference(single),
        method(single),
        machine(results),
    ]
    return Document(results.title, lead, [s for s in sections if s.tables or s.pictures])


def _template(name: str, escape: Callable[[str], str] | None = None) -> jinja2.Template:
    """Every value that a template prints is escaped: by `escape`, or else as HTML."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("seqlab.reports"),
        autoescape=escape is None,
        finalize=escape and (lambda value: escape(str(value))),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment.get_template(name)


def notebook_html(report: Document) -> str:
    return _template("content.html").render(report=report)


class Shown(NamedTuple):
    report: Document

    def __repr__(self) -> str:
        return self.report.title

    def _repr_html_(self) -> str:
        return notebook_html(self.report)


def _csv(table: pd.DataFrame) -> bytes:
    words = table.select_dtypes(exclude=["number", "bool"])
    safe = words.map(lambda value: text.spreadsheet(value) if isinstance(value, str) else value)
    # Counts that some rows lack have become floats, and should not be written as 3.0.
    return (
        table.assign(**dict(safe.items()))
        .to_csv(index=False, float_format=lambda x: repr(float(x)).removesuffix(".0"))
        .encode()
    )


def report_files(results: Results) -> dict[str, bytes]:
    tables = {"results.csv": _csv(results.table("final")), "tuning.csv": _csv(results.table("trial"))}
    return document_files(document(results)) | tables


def document_files(report: Document) -> dict[str, bytes]:
    latex = _template("table.tex", text.latex)
    files = {
        "report.html": _template("report.html").render(report=report).encode(),
        "report.md": _template("report.md", text.markdown).render(report=report).encode(),
    }
    for section in report.sections:
        files |= {f"tables/{table.name}.tex": latex.render(table=table).encode() for table in section.tables}
        for picture in section.pictures:
            files |= {f"figures/{picture.name}.svg": picture.svg, f"figures/{picture.name}.pdf": picture.pdf}
    return files
