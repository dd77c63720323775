"""Write the results pages, the README's table and `train`'s suggestions from the records in seqlab/records.

`python docs/write_results.py results/modern` first records that folder, which the commit in hand must have made;
`results/modern@COMMIT` names another.
"""

import itertools
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import tomli_w
from known_results import KNOWN_RESULTS, medians
from main_findings import MAIN_FINDINGS

from seqlab.reports.document import Document, Picture, Row, Section, Table
from seqlab.reports.figures.study import figures
from seqlab.reports.findings import findings
from seqlab.reports.formats.pages import markdown
from seqlab.reports.results import Results
from seqlab.reports.scaling import scaling_section
from seqlab.reports.sweeps import sweep_section
from seqlab.reports.tables.headline import MEMORY, QUALITY, headline
from seqlab.reports.tables.scores import score_tables
from seqlab.reports.text import counted
from seqlab.study.file import STUDIES, load_study
from seqlab.study.published import RECORDS, SUFFIX, StudyRecord
from seqlab.study.suggestions import recorded_choices

DOCS = Path(__file__).parent
# Each study shows the first of these that it has.
FIGURES = ("score-against-flops", "length-generalisation", "score-against-lag", "sweep", "scores")
MOST_COLUMNS = 6  # that a page has room for
# The README's columns, and the words that begin their rows in the study `modern`. Of several rows, the last is taken.
README_COLUMNS = {
    "Memory horizon (steps)": "Horizon on order",
    "Recall of 4 pairs": "Accuracy on mqar",
    "Bits per character": "Bits per character",
    "Tokens a second in training": "Tokens a second tinyshakespeare, equal parameters",
    "Numbers in the state": "Numbers in the state tinyshakespeare",
    "Time for one more token": "Time for one more token",
}
LEAD = (
    "Test scores of the built-in studies, with settings chosen on validation data. A script writes these pages from "
    "the records that ship with seqlab. The models are tiny and briefly trained, so a horizon is what those steps "
    "reach, not a limit of the architecture."
)
CONTENTS = "```{{toctree}}\n:hidden:\n\n{pages}\n```\n"


def on_its_side(table: Table) -> Iterator[Table]:
    """A table for each group of rows, with a line for each architecture, since a page is too narrow for them all."""
    for group, grouped in itertools.groupby(table.rows, lambda row: row.group):
        rows = list(grouped)
        titles = [f"{row.title.value} ({row.title.detail})" for row in rows]
        lines = [Row(heading, [row.entries[n] for row in rows]) for n, heading in enumerate(table.headings[1:])]
        yield Table(table.name, group, ["", *titles], lines)


def picture_of(name: str, results: Results, scaling: Section) -> Picture:
    drawn = {
        picture.name: picture for picture in (*figures(results), *sweep_section(results).pictures, *scaling.pictures)
    }
    picture = replace(next(drawn[figure] for figure in FIGURES if figure in drawn), name=name)
    (DOCS / "figures" / f"{name}.svg").write_bytes(picture.svg)
    return picture


def training_minutes(record: StudyRecord) -> float:
    return sum(run.record.train_seconds for run in record.runs.values()) / 60


def write_page(name: str, record: StudyRecord, whole: Results) -> None:
    results = whole.without_mixtures()
    table = headline(results)
    scaling = scaling_section(results)
    facts = (
        f"From seqlab compare {name}, at commit {record.commit}: {counted(len(whole.runs), 'run')} with the trials, "
        f"which train for {training_minutes(record):.0f} minutes of one core of {record.manifest.machine['machine']}."
    )
    said = findings(results, scaling).paragraphs
    opening = Section("", [*results.notes, *said], pictures=[picture_of(name, results, scaling)])
    scores = Section("Tables", [], [replace(table, title=""), *score_tables(whole), *scaling.tables])
    if len(results.labels) > MOST_COLUMNS:
        verdicts = [f"{row.title.value}. {row.verdict}" for row in table.rows if row.group in (MEMORY, QUALITY)]
        scores = replace(scores, tables=[*on_its_side(table), *scores.tables[1:]], closing=[table.caption, *verdicts])
    page = markdown(Document(results.title, facts, [opening, scores])).replace("](figures/", "](../figures/")
    (DOCS / "results" / f"{name}.md").write_text(page, "utf-8")


def markdown_table(lines: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main_findings(results: dict[str, Results]) -> Iterator[str]:
    for question, name, answer in MAIN_FINDINGS:
        source = f"From [`{name}`](results/{name}.md)."
        yield f"## {question}\n\n{answer(results[name])} {source}\n\n![{question}](figures/{name}.svg)"


def known_results(results: dict[str, Results]) -> str:
    lines = [["Known result", "Ours", "Agrees"], ["---"] * 3]
    agreeing = 0
    for known in KNOWN_RESULTS:
        claim = f"{known.claim} ({known.source})" if known.source else known.claim
        ours, agrees = known.judge(results[known.study])
        lines.append([claim, f"[`{known.study}`](results/{known.study}.md): {ours}", "yes" if agrees else "**no**"])
        agreeing += agrees
    lead = (
        f"Of {len(KNOWN_RESULTS)} results that a fair suite should reproduce, {agreeing} hold here. Each figure is the "
        "median seed's, and `docs/known_results.py` has the rule that judges it. "
        "[Where we disagree](results/disagreements.md) says what was tried on the rest."
    )
    return f"## Known results\n\n{lead}\n\n{markdown_table(lines)}".strip()


def every_study(records: dict[str, StudyRecord]) -> str:
    lines = [["Study", "What it compares", "Minutes of training, on one core"], ["---", "---", "---:"]]
    for name, record in records.items():
        summary = record.manifest.study["summary"]
        lines.append([f"[`{name}`](results/{name}.md)", summary, f"{training_minutes(record):.0f}"])
    lines += [
        [f"[`{name}`](results/unrecorded.md)", load_study(name).summary, "no record"]
        for name in STUDIES
        if name not in records
    ]
    return f"## Every study\n\n{markdown_table(lines)}".strip()


def write_readme_table(table: Table, five_gram_bits: float) -> None:
    """The study's table on its side, with a line for each architecture."""
    columns = [
        [row for row in table.rows if f"{row.title.value} {row.title.detail}".startswith(words)][-1]
        for words in README_COLUMNS.values()
    ]
    lines = [["", *README_COLUMNS], ["---", *["---:"] * len(columns)]]
    for n, label in enumerate(table.header[1:]):
        entries = [column.entries[n] for column in columns]
        lines.append([label, *(f"**{entry.value}**" if entry.best else entry.value for entry in entries)])
    baselines = [column.title.detail.rpartition(": ")[2] if column.group == QUALITY else "" for column in columns]
    lines.append(["*5-gram*", *(f"{five_gram_bits:.3f}" if "Bits" in title else "" for title in README_COLUMNS)])
    lines.append(["*trivial baseline*", *baselines])
    readme = DOCS.parent / "README.md"
    first_table = re.compile(r"(?:^\|.*\n)+", re.MULTILINE)
    readme.write_text(first_table.sub(lambda _: markdown_table(lines), readme.read_text("utf-8"), count=1), "utf-8")


def main(folders: list[str]) -> None:
    records = {name: StudyRecord.named(name) for name in RECORDS}
    for given in folders:
        folder, _, revision = given.partition("@")
        commit = subprocess.check_output(["git", "rev-parse", "--short", revision or "HEAD"], text=True).strip()
        record = StudyRecord.of_folder(Path(folder), commit)
        records[record.manifest.name] = record
        (DOCS.parent / "seqlab" / "records" / f"{record.manifest.name}{SUFFIX}").write_bytes(record.packed())
    records = dict(sorted(records.items()))
    choices = tomli_w.dumps(recorded_choices(records.values()))
    (DOCS.parent / "seqlab" / "settings" / "recorded.toml").write_text(choices, "utf-8")
    results = {name: record.results() for name, record in records.items()}
    write_readme_table(headline(results["modern"]), medians(results["characters"], "tinyshakespeare")["KN5"])
    for name, record in records.items():
        write_page(name, record, results[name])
    contents = CONTENTS.format(pages="\n".join(f"results/{name}" for name in ("disagreements", *records, "unrecorded")))
    parts = ["# Results", LEAD, *main_findings(results), known_results(results), every_study(records), contents]
    (DOCS / "results.md").write_text("\n\n".join(parts), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
