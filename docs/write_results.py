"""Update results.md and the README's table: `python docs/write_results.py results`.

All the studies together take hours, so one that is not in that folder keeps what the page has.
"""

import itertools
import re
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from seqlab.reports.document import Document, Entry, Row, Section, Table
from seqlab.reports.figures.study import figures
from seqlab.reports.formats.pages import markdown
from seqlab.reports.results import Results
from seqlab.reports.scaling import scaling_section
from seqlab.reports.sweeps import sweep_section
from seqlab.reports.tables.entries import NOT_RUN
from seqlab.reports.tables.headline import headline, task_row
from seqlab.reports.tables.scores import score_tables
from seqlab.reports.text import counted, listed
from seqlab.study.file import STUDIES
from seqlab.study.loading import load_results

Scores = dict[str, dict[str, str]]  # by study, then by architecture

DOCS = Path(__file__).parent
PAGE = DOCS / "results.md"
FIRST = (
    "modern",
    "scaling",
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
FIGURES = (
    "score-against-flops",
    "score-against-state",
    "score-against-lag",
    "scores",
)  # each study shows the first that it has
# The README's columns, and the words that begin their rows in the study `modern`. Of several rows, the last is taken.
README_COLUMNS = {
    "Memory horizon": "Horizon on order",
    "Recall": "Accuracy on mqar",
    "Bits per character": "Bits per character",
    "Tokens a second in training": "Tokens a second tinyshakespeare, equal parameters",
    "Numbers in the state": "Numbers in the state tinyshakespeare",
    "Time for one more token": "Time for one more token",
}
LEAD = (
    "Test scores from the built-in studies, with settings chosen on validation data. A script writes this page from "
    "their results folders. Each folder's own report adds the speeds, more figures and the method. Bold is clearly "
    "ahead of all that are not bold, and a range is a 90% interval. A horizon is the lag that half the runs "
    "solve within the study's steps, not a limit of the architecture; † marks one that was still improving "
    "at the next lag. Chrono initialisation is told the sequence's length."
)


def score_rows(results: Results) -> list[Row]:
    return [replace(task_row(results, task), group="") for task in (*results.memory_tasks, *results.scored_tasks)]


def on_its_side(table: Table) -> Iterator[Table]:
    """A table for each group of rows, with a line for each architecture, since a page is too narrow for them all."""
    for group, grouped in itertools.groupby(table.rows, lambda row: row.group):
        rows = list(grouped)
        titles = [f"{row.title.value} ({row.title.detail})" for row in rows]
        lines = [Row(heading, [row.entries[n] for row in rows]) for n, heading in enumerate(table.headings[1:])]
        yield Table(table.name, group, ["", *titles], lines)


def section(name: str, whole_results: Results) -> Section:
    if whole_results.pending:
        raise SystemExit(f"{name} has not finished")
    results = whole_results.without_mixtures()
    seeds = results.table("final")["seed"].nunique()
    runs = counted(len(results.runs), "run")
    facts = f"From seqlab compare {name}: {'up to ' * (results.rounds > 1)}{counted(seeds, 'seed')}, and {runs} with the trials."
    planned = [
        task if isinstance(task, str) else task.get("label", task["task"])
        for task in tomllib.loads(STUDIES[name].read_text("utf-8"))["tasks"]
    ]
    if left_out := [task for task in planned if task not in {own.task for own in results.tasks}]:
        facts += f" It was run without {listed(left_out)}."

    table, tables = replace(headline(results), title="", caption=""), score_tables(whole_results)
    verdicts = []
    if name in WITH_COSTS:
        tables = [*on_its_side(table), *tables]
        verdicts = [f"{row.title.value}. {row.verdict}" for row in score_rows(results)]
    elif len(tables) < len(results.tasks):
        tables.insert(0, replace(table, rows=score_rows(results)))
    scaling = scaling_section(results) if name == "scaling" else Section("")
    tables += scaling.tables
    drawn = {p.name: p for p in (*figures(results), *sweep_section(results).pictures, *scaling.pictures)}
    picture = replace(next(drawn[figure] for figure in FIGURES if figure in drawn), name=name)
    (DOCS / "figures" / f"{name}.svg").write_bytes(picture.svg)
    return Section(results.title, [facts, *results.notes], tables, [picture], closing=verdicts)


def rendered(part: Section) -> str:
    page = markdown(Document("", "", [part]))
    return page[page.index("## ") :].strip()


def scores_by_architecture(results: Results) -> dict[str, str]:
    results = results.without_mixtures()
    found: dict[str, list[str]] = {}
    for task, row in zip((*results.memory_tasks, *results.scored_tasks), score_rows(results)):
        for label, entry in zip(results.labels, row.entries):
            if entry != NOT_RUN:
                score = entry.value if task.threshold is None else f"lag {entry.value}"
                found.setdefault(label, []).append(f"{task.name}: {score}")
    return {label: "; ".join(scores) for label, scores in found.items()}


def read_page() -> tuple[dict[str, str], Scores]:
    """Each study's section and scores, as the page has them now."""
    *parts, overview_text = re.split(r"\n\n(?=## )", PAGE.read_text("utf-8"))[1:]
    sections = {re.findall(r"From seqlab compare (\S+):", part)[0]: part for part in parts}
    scores: Scores = {name: {} for name in sections}
    label = ""
    for first, second in re.findall(r"^\| (.+?) \|(.*)\|$", overview_text.replace("\\", ""), re.MULTILINE):
        if first.startswith("**"):
            label = first.strip("*")
        elif first in scores:
            scores[first][label] = second.strip()
    return sections, scores


def overview(scores: Scores) -> Section:
    """A group of rows for each architecture, with all its scores."""
    labels = sorted({label for found in scores.values() for label in found}, key=str.lower)
    rows = [
        Row(Entry(name), [Entry(found[label])], group=label)
        for label in labels
        for name, found in scores.items()
        if label in found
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
    sections, scores = read_page()
    for name in STUDIES:
        if (root / name / "results.csv").exists():
            results = load_results([root / name])
            sections[name], scores[name] = rendered(section(name, results)), scores_by_architecture(results)
            if name == "modern":
                write_readme_table(results)
    names = [name for name in dict.fromkeys([*FIRST, *STUDIES]) if name in sections]
    ending = rendered(overview({name: scores[name] for name in names}))
    PAGE.write_text("\n\n".join(["# Results", LEAD, *(sections[name] for name in names), ending]) + "\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
