"""Write results.md from the results folders of the built-in studies: `python docs/write_results.py results`."""

import sys
import tomllib
from dataclasses import replace
from pathlib import Path

from seqlab.reports.document import Document, Section
from seqlab.reports.formats.pages import markdown
from seqlab.reports.results import Results
from seqlab.reports.tables.headline import headline, task_row
from seqlab.reports.tables.scores import score_tables
from seqlab.reports.text import counted, listed
from seqlab.study.file import STUDIES
from seqlab.study.loading import load_results

FIRST = ("default", "long-range", "initialisation", "perplexity", "mikolov")
LEAD = (
    "Test scores from the built-in studies, with settings chosen on validation data. A script writes this page from "
    "their results folders. Each folder's own report adds the speeds, the figures and the method. Bold is clearly "
    "ahead of all that are not bold, and ± is the standard deviation over seeds. A horizon is the longest lag that "
    "most seeds solve within the study's steps, not a limit of the architecture; † marks one that was still improving "
    "at the next lag. Chrono initialisation is told the sequence's length."
)


def section(name: str, results: Results) -> Section:
    if results.pending:
        raise SystemExit(f"{name} has not finished")
    whole, runs = headline(results), results.runs
    rows = [replace(task_row(results, task), group="") for task in (*results.memory_tasks, *results.scored_tasks)]
    seeds = results.table("final")["seed"].nunique()
    facts = f"From seqlab compare {name}: {counted(seeds, 'seed')}, and {len(runs):,} runs with the tuning trials."
    planned = [
        task if isinstance(task, str) else task["task"]
        for task in tomllib.loads(STUDIES[name].read_text("utf-8"))["tasks"]
    ]
    if left_out := [task for task in planned if task not in {own.task for own in results.tasks}]:
        facts += f" It was run without {listed(left_out)}."
    tables = [replace(whole, title="", rows=rows, caption="")] if seeds > 1 else []
    return Section(results.title, [facts], tables + score_tables(results))


def main(root: Path) -> None:
    names = dict.fromkeys([*FIRST, *STUDIES])
    absent = [name for name in names if not (root / name / "results.csv").exists()]
    sections = [section(name, load_results([root / name])) for name in names if name not in absent]
    if absent:
        sections.append(Section("Not on this page", [f"Run seqlab compare NAME for {listed(absent)}."]))
    Path(__file__).with_name("results.md").write_text(markdown(Document("Results", LEAD, sections)), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
