"""The report's first table while a study runs: in the terminal, and in report.html."""

import time
from dataclasses import replace

from seqlab.reports.document import Document, Section
from seqlab.study.runner import Runner
from seqlab.system.folder import OutputFolder

FEWEST_SECONDS = 1.0  # between two drawings, unless a row has just been completed


class LiveTable:
    def __init__(self) -> None:
        self.drawn_at = 0.0
        self.complete = set[str]()

    def __call__(self, runner: Runner) -> None:
        # Imported here, so that the first runs do not wait for pandas.
        from seqlab.reports.formats.pages import html
        from seqlab.reports.formats.terminal import Grid
        from seqlab.reports.tables.headline import headline, task_row

        pending = frozenset(runner.unfinished())
        complete = {task.name for task in runner.tasks} - {row for _, row in pending}
        if not pending or (complete == self.complete and time.monotonic() < self.drawn_at + FEWEST_SECONDS):
            return
        started = time.monotonic()
        results = replace(runner.results(), pending=pending)
        table = headline(results)
        lead = f"This study is not finished: {len(pending):,} of its {len(runner.entries):,} entries are still to come."
        page = Document(results.title, lead, [Section("", tables=[table])], results.math_labels, unfinished=True)
        OutputFolder(runner.out).write({"report.html": html(page).encode()})

        lines = []
        for row in (task_row(results, task) for task in results.tasks if task.name in complete - self.complete):
            cells = ", ".join(f"{label} {entry.value}" for label, entry in zip(results.labels, row.entries))
            lines.append(f"{row.title.value}: {cells}. {row.verdict}")
        runner.bar.show(Grid(table), lines)
        # Drawing takes longer as a study grows, and may have only a small share of the time.
        self.complete = complete
        self.drawn_at = time.monotonic() + 10 * (time.monotonic() - started)
