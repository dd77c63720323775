"""The lessons as notebooks, in nbgrader's conventions. Both editions come from the Markdown files in `lessons/`.

A block of Python is a code cell. One with a solution in it is an answer, and one that calls `check` is marked.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from seqlab.errors import InputError
from seqlab.system.folder import write_atomically

type Cell = dict[str, Any]

CODE = re.compile(r"^```python\n(.*?)\n```$", re.DOTALL | re.MULTILINE)
SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION\n.*?### END SOLUTION$", re.DOTALL | re.MULTILINE)
BLANK = r"\1# YOUR CODE HERE\n\1raise NotImplementedError()"
CHECK = re.compile(r'check\("([\w-]+)"')
POINTS = 5.0  # for each exercise
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def _checksum(cell: Cell) -> str:
    """The checksum by which nbgrader tells whether a student has changed a cell."""
    marks = cell["metadata"]["nbgrader"]
    facts = [cell["source"], cell["cell_type"], marks["grade"], marks["solution"], marks["locked"], marks["grade_id"]]
    facts += [marks["points"]] if marks["grade"] else []
    return hashlib.md5("".join(map(str, facts)).encode(), usedforsecurity=False).hexdigest()


def _code_cell(number: int, source: str, solutions: bool) -> Cell:
    cell: Cell = {"cell_type": "code", "source": source, "metadata": {}, "execution_count": None, "outputs": []}
    is_answer = bool(SOLUTION.search(source))
    checked = CHECK.match(source)
    if not (is_answer or checked):
        return cell
    marks = cell["metadata"]["nbgrader"] = {
        "schema_version": 3,
        "grade_id": checked[1] if checked else f"answer-{number}",
        "grade": bool(checked),
        "solution": is_answer,
        "locked": bool(checked),
        "task": False,
    }
    if checked:
        marks["points"] = POINTS
    if not solutions:
        cell["source"] = SOLUTION.sub(BLANK, source)
        marks |= {"cell_type": "code", "checksum": _checksum(cell)}
    return cell


def _cells(lesson: str, solutions: bool) -> Iterator[Cell]:
    for number, source in enumerate(CODE.split(lesson)):
        if number % 2:
            yield {"id": f"cell-{number}"} | _code_cell(number, source, solutions)
        elif source.strip():
            yield {"id": f"cell-{number}", "cell_type": "markdown", "source": source.strip(), "metadata": {}}


def _number_of(lesson: Traversable) -> int:
    return int(lesson.name.partition("-")[0])


def notebooks(solutions: bool) -> dict[str, dict[str, Any]]:
    """Every lesson's notebook, under its file name."""
    lessons = sorted(files("seqlab.teaching").joinpath("lessons").iterdir(), key=_number_of)
    return {
        lesson.name.replace(".md", ".ipynb"): {
            "cells": list(_cells(lesson.read_text("utf-8"), solutions)),
            "metadata": {"kernelspec": KERNEL, "language_info": {"name": "python"}},
            "nbformat": 4,
            "nbformat_minor": 5,
        }
        for lesson in lessons
    }


def write_lessons(folder: Path, solutions: bool) -> list[Path]:
    """A notebook that is there already may hold someone's homework, so none is ever replaced."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; the lessons need a folder")
    contents = {
        folder / name: json.dumps(notebook, indent=1).encode() for name, notebook in notebooks(solutions).items()
    }
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise FileExistsError(f"{path} exists and differs, so it is left alone; choose another folder")
    for path, content in contents.items():
        write_atomically(path, content)
    return list(contents)
