"""A progress bar on standard error. In a log or a notebook it becomes a line now and then."""

import sys
import time
from collections.abc import Iterable
from typing import Self

from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from seqlab.reports.text import printable

LOG_SECONDS = 10


def tell(*sentences: str) -> None:
    print(printable(" ".join(sentences)), file=sys.stderr)


class _ProgressBelow(Progress):
    above: RenderableType = ""

    def get_renderables(self) -> Iterable[RenderableType]:
        if self.above:
            yield self.above
        yield from super().get_renderables()


class Bar:
    def __init__(self, title: str, total: int, unit: str) -> None:
        self.title = printable(title)
        self.total = total
        self.unit = unit
        self.done = 0
        self.console = Console(stderr=True, force_jupyter=False)
        name, note = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[note]}"))
        columns = name, BarColumn(24), MofNCompleteColumn(), TextColumn(unit), TimeElapsedColumn(), note
        live = sys.stderr.isatty()
        self.progress = _ProgressBelow(
            *columns, console=self.console, transient=True, refresh_per_second=4, disable=not live
        )
        self.task = self.progress.add_task(self.title, total=total, note="")
        self.logged = time.monotonic()

    def __enter__(self) -> Self:
        self.progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.progress.disable:
            self.progress.stop()

    def show(self, picture: RenderableType, lines: list[str]) -> None:
        """In a terminal, keep the picture above the bar. In a log, write the lines."""
        self.progress.above = picture
        for line in lines if self.progress.disable else ():
            tell(line)

    def lengthen(self, count: int) -> None:
        self.total += count
        self.progress.update(self.task, total=self.total)

    def advance(self, count: int, note: str) -> None:
        self.done += count
        if not self.progress.disable:
            self.progress.update(self.task, completed=self.done, **{"note": printable(note)} if note else {})  # type: ignore[arg-type]
        elif time.monotonic() - self.logged >= LOG_SECONDS:
            self.logged = time.monotonic()
            self.console.out(f"{self.title}: {self.done}/{self.total} {self.unit}  {printable(note)}", highlight=False)
