"""CoNLL and CoNLL-U: a word a line, with its tags in columns, and an empty line after each sentence."""

import re
from collections import Counter

from seqlab.datasets.metrics.spans import check_span_tags, marks_spans
from seqlab.datasets.readers.table import column_number
from seqlab.datasets.text.labelled import Example
from seqlab.errors import InputError

CONLLU_COLUMNS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
WORD_ID = re.compile(r"\d+([-.]\d+)?")  # 3-4 is a multiword line and 3.1 an empty node: neither is a word
COMMENT = re.compile(r"# ?(sent_id|text|newdoc|newpar|id|global\.columns)\b.*|#.* = .*")
SAMPLE = 100_000  # characters from which the layout is judged


def _fields(line: str, tabs: bool) -> list[str]:
    return [field.strip() for field in line.strip(" \t").split("\t")] if tabs else re.findall(r"[^ \t]+", line)


def _layout(text: str) -> tuple[bool, int, list[list[str]]]:
    """Whether tabs separate the columns, how many there are, and a sample of the lines that are surely words."""
    lines = text[:SAMPLE].split("\n")[: -1 if len(text) > SAMPLE else None]
    lines = [line for line in lines if line.strip() and not line.startswith(("#", "-DOCSTART-"))]
    tabs = 2 * sum("\t" in line.strip() for line in lines) > len(lines)
    rows = [_fields(line, tabs) for line in lines]
    return tabs, max(Counter(map(len, rows)).most_common(1) or [(0, 0)])[0], rows


def looks_like_conll(text: str) -> bool:
    """Blocks of lines of one width, whose first column is single words and another a small set of tags."""
    tabs, width, rows = _layout(text)
    regular = [row for row in rows if len(row) == width]
    if (
        width < 2
        or len(regular) < 0.9 * len(rows)
        or any(2 * sum(" " in row[n] for row in regular) > len(regular) for n in (0, -1))
    ):
        return False
    blocks = len(re.findall(r"\n[ \t]*\n+(?=\S)", text[:SAMPLE].strip()))
    tags = {row[-1] for row in regular}
    numeric = all(re.fullmatch(r"[-+\d.,e]+", tag) for tag in tags) and len(tags) > 20
    if (tabs and _is_conllu(width, regular)) or marks_spans(tags):
        return True
    return not numeric and 1 < len(regular) / (blocks + 1) < 150 and blocks > 2 and len(tags) < len(regular) / 2


def _is_conllu(width: int, rows: list[list[str]]) -> bool:
    return width == len(CONLLU_COLUMNS) and all(WORD_ID.fullmatch(row[0]) for row in rows if len(row) == width)


def read_conll(
    name: str, text: str, word_column: str | None = None, tag_column: str | None = None
) -> tuple[list[Example], list[str]]:
    """The sentences, and notes on how they were read."""
    tabs, width, sample = _layout(text)
    conllu = _is_conllu(width, sample)
    numbered = conllu or (width > 2 and all(row[0].isdigit() for row in sample))
    names = CONLLU_COLUMNS if conllu else [f"column {n + 1}" for n in range(width)]
    word = int(numbered) if word_column is None else column_number(word_column, names)
    tag = (3 if conllu else width - 1) if tag_column is None else column_number(tag_column, names)

    sentences = []
    skipped = Counter[str]()
    first_lines: dict[str, int] = {}
    rows: list[tuple[str, str]] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        fields = _fields(line, tabs)
        if not line.strip() or fields[0] == "-DOCSTART-":
            skipped["-DOCSTART- lines"] += bool(line.strip())
            if rows:
                sentences.append(Example(*zip(*rows)))
            rows = []
        elif line.startswith("#") and (numbered or len(fields) != width or (not rows and COMMENT.fullmatch(line))):
            skipped["comment lines"] += 1  # any other line that starts with # is a word
        elif len(fields) != width or not (fields[word] and fields[tag]):
            raise InputError(f"{name}, line {number}: expected {width} columns in {line[:60]!r}")
        elif conllu and not fields[0].isdigit():
            skipped["multiword or empty-node lines"] += 1
        else:
            rows.append((fields[word], fields[tag]))
            first_lines.setdefault(fields[tag], number)
    if width < 2 or not sentences:
        raise InputError(f"{name} has no lines with a word and a tag")
    check_span_tags(name, ((number, tag) for tag, number in first_lines.items()))
    notes = [f"Read as {'CoNLL-U' if conllu else 'CoNLL'}: words from {names[word]}, tags from {names[tag]}."]
    return sentences, notes + [f"Passed over {count:,} {what}." for what, count in skipped.items() if count]
