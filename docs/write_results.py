"""Write results.md from the results folders of the built-in studies: `python docs/write_results.py results`."""

import sys
from dataclasses import replace
from pathlib import Path

from seqlab.reports.document import Document, Section
from seqlab.reports.formats.pages import markdown
from seqlab.reports.results import Results
from seqlab.reports.tables.headline import MEMORY, QUALITY, headline
from seqlab.reports.tables.scores import score_tables
from seqlab.reports.text import counted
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
    rows = [replace(row, group="") for row in whole.rows if row.group in (MEMORY, QUALITY)]
    rows = [row for row in rows if any(row.title.value.endswith(f" on {task.name}") for task in results.tasks)]
    seeds, machine = results.table("final")["seed"].nunique(), results.sources[0]["machine"]
    facts = (
        f"Study {name}: {counted(seeds, 'seed')}, {len(runs):,} runs with the tuning trials, and "
        f"{runs['train_seconds'].sum() / 60:.1f} minutes of training steps, added up over the workers ({machine})."
    )
    tables = [replace(whole, title="", rows=rows, caption="")] if seeds > 1 else []
    return Section(results.title, [facts], tables + score_tables(results))


def main(root: Path) -> None:
    names = dict.fromkeys([*FIRST, *STUDIES])
    sections = [section(name, load_results([root / name])) for name in names]
    Path(__file__).with_name("results.md").write_text(markdown(Document("Results", LEAD, sections)), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
