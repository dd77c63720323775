"""Write results.md and the README's table from the built-in studies: `python docs/write_results.py results`."""

import re
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

from seqlab.reports.document import Document, Entry, Row, Section, Table
from seqlab.reports.figures.study import figures
from seqlab.reports.formats.pages import markdown
from seqlab.reports.results import Results
from seqlab.reports.sweeps import sweep_section
from seqlab.reports.tables.entries import NOT_RUN
from seqlab.reports.tables.headline import headline, task_row
from seqlab.reports.tables.scores import score_tables
from seqlab.reports.text import counted, listed
from seqlab.study.file import STUDIES
from seqlab.study.loading import load_results

DOCS = Path(__file__).parent
FIRST = (
    "modern",
    "mqar",
    "mqar-8192",
    "state-tracking",
    "chomsky",
    "bai",
    "pixels",
    "default",
    "long-range",
    "initialisation",
)
WITH_COSTS = ("modern",)  # the others show scores alone
FIGURES = ("score-against-state", "score-against-lag", "scores")  # each study shows the first that it has
# The README's columns, and the words that begin their rows in the study `modern`. Of several rows, the last is taken.
README_COLUMNS = {
    "Longest lag solved": "Horizon on order",
    "Recall": "Accuracy on mqar",
    "Bits per character": "Bits per character",
    "Tokens a second in training": "Tokens a second tinyshakespeare, equal parameters",
    "Numbers in the state": "Numbers in the state tinyshakespeare",
    "Time for one more token": "Time for one more token",
}
LEAD = (
    "Test scores from the built-in studies, with settings chosen on validation data. A script writes this page from "
    "their results folders. Each folder's own report adds the speeds, more figures and the method. Bold is clearly "
    "ahead of all that are not bold, and ± is the standard deviation over seeds. A horizon is the longest lag that "
    "most seeds solve within the study's steps, not a limit of the architecture; † marks one that was still improving "
    "at the next lag. Chrono initialisation is told the sequence's length."
)


def score_rows(results: Results) -> list[Row]:
    return [replace(task_row(results, task), group="") for task in (*results.memory_tasks, *results.scored_tasks)]


def section(name: str, whole_results: Results) -> Section:
    if whole_results.pending:
        raise SystemExit(f"{name} has not finished")
    results = whole_results.without_mixtures()
    seeds = results.table("final")["seed"].nunique()
    facts = f"From seqlab compare {name}: {counted(seeds, 'seed')}, and {len(results.runs):,} runs with the trials."
    planned = [
        task if isinstance(task, str) else task["task"]
        for task in tomllib.loads(STUDIES[name].read_text("utf-8"))["tasks"]
    ]
    if left_out := [task for task in planned if task not in {own.task for own in results.tasks}]:
        facts += f" It was run without {listed(left_out)}."

    table, tables = replace(headline(results), title="", caption=""), score_tables(whole_results)
    if name in WITH_COSTS:
        tables.insert(0, table)
    elif len(tables) < len(results.tasks):
        tables.insert(0, replace(table, rows=score_rows(results)))
    drawn = {picture.name: picture for picture in (*figures(results), *sweep_section(results).pictures)}
    picture = replace(next(drawn[figure] for figure in FIGURES if figure in drawn), name=name)
    (DOCS / "figures" / f"{name}.svg").write_bytes(picture.svg)
    return Section(results.title, [facts, *results.notes], tables, [picture])


def overview(studies: dict[str, Results]) -> Section:
    """A row for each architecture, with all its scores."""
    found: dict[str, dict[str, list[str]]] = {}
    for name, whole_results in studies.items():
        results = whole_results.without_mixtures()
        for task, row in zip((*results.memory_tasks, *results.scored_tasks), score_rows(results)):
            for label, entry in zip(results.labels, row.entries):
                if entry != NOT_RUN:
                    score = entry.value if task.threshold is None else f"lag {entry.value}"
                    found.setdefault(label, {}).setdefault(name, []).append(f"{task.name}: {score}")
    rows = [
        Row(Entry(name), [Entry("; ".join(scores))], group=label)
        for label in sorted(found, key=str.lower)
        for name, scores in found[label].items()
    ]
    caption = "Sizes and budgets are equal within a study, not between studies."
    return Section("By architecture", [caption], [Table("overview", "", ["Study", "Scores"], rows)])


def write_readme_table(results: Results) -> None:
    """The study's table on its side, with a line for each architecture."""
    rows = headline(results).rows
    columns = [
        [row for row in rows if f"{row.title.value} {row.title.detail}".startswith(words)][-1]
        for words in README_COLUMNS.values()
    ]
    lines = [["", *README_COLUMNS], ["---", *["---:"] * len(columns)]]
    for n, label in enumerate(results.labels):
        entries = [column.entries[n] for column in columns]
        lines.append([label, *(f"**{entry.value}**" if entry.best else entry.value for entry in entries)])
    table, readme = "".join(f"| {' | '.join(line)} |\n" for line in lines), DOCS.parent / "README.md"
    first_table = re.compile(r"(?:^\|.*\n)+", re.MULTILINE)
    readme.write_text(first_table.sub(lambda _: table, readme.read_text("utf-8"), count=1), "utf-8")


def main(root: Path) -> None:
    names = dict.fromkeys([*FIRST, *STUDIES])
    absent = [name for name in names if not (root / name / "results.csv").exists()]
    studies = {name: load_results([root / name]) for name in names if name not in absent}
    (DOCS / "figures").mkdir(exist_ok=True)
    sections = [section(name, results) for name, results in studies.items()] + [overview(studies)]
    if absent:
        sections.append(Section("Not on this page", [f"Run seqlab compare NAME for {listed(absent)}."]))
    (DOCS / "results.md").write_text(markdown(Document("Results", LEAD, sections)), "utf-8")
    write_readme_table(studies["modern"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
