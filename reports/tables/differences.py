"""Each column beside its row's reference, as differences.csv has it."""

import math

from seqlab.reports.comparisons import Gap, gaps
from seqlab.reports.document import Entry, Row, Table
from seqlab.reports.horizons import lag_text
from seqlab.reports.results import Results, TaskFacts
from seqlab.reports.tables.entries import NOT_RUN
from seqlab.reports.verdicts import amount, unit


def _entry(gap: Gap, task: TaskFacts) -> Entry:
    def text(value: float) -> str:
        if math.isinf(value):
            return "∞" if value > 0 else "−∞"
        digits = amount(value, task) if task.threshold is None else lag_text(value).replace("-", "−")
        return f"+{digits}" if value > 0 else digits

    return Entry(text(gap.difference), f"{text(gap.low)} to {text(gap.high)}", best=gap.clear)


def differences(results: Results) -> Table:
    rows = []
    for task in results.tasks:
        if found := [gap for gap in gaps(results, task) if results.finals(task)[gap.label]["seed"].nunique() > 1]:
            entries = {gap.label: _entry(gap, task) for gap in found}
            entries[found[0].reference] = Entry("reference" if found[0].reference == results.reference else "leader")
            what = (
                task.metric.label + unit(task).replace(" ", ", in ") if task.threshold is None else "horizon, in steps"
            )
            rows.append(Row(Entry(task.name, what), [entries.get(label, NOT_RUN) for label in results.labels]))
    caption = (
        f"Each column less {results.reference or 'the leader of its row'}. Bold is clear: the interval, which is "
        "widened for the number of questions asked, leaves out 0."
    )
    return Table("differences", "Differences", ["", *results.labels], rows, caption)
