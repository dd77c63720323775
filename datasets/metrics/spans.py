"""Spans in a tagged sentence, by the rule of the CoNLL-2000 scoring script. It reads IOB, IOBES, BILOU and BMES."""

import re
from collections.abc import Collection, Iterable, Sequence

from seqlab.errors import InputError

SPAN_TAG = re.compile(r"[BIMESLU](-.+)?")


def marks_spans(tags: Collection[str]) -> bool:
    return all(tag == "O" or SPAN_TAG.fullmatch(tag) for tag in tags) and any(tag[0] in "BI" for tag in tags)


def check_span_tags(name: str, tags: Iterable[tuple[int, str]]) -> None:
    """One mistyped tag must not turn span F1 into accuracy. Each tag comes with its line."""
    first_lines: dict[str, int] = {}
    for line, tag in tags:
        first_lines.setdefault(tag, line)
    typed = [tag for tag in first_lines if SPAN_TAG.fullmatch(tag) and "-" in tag]
    others = [tag for tag in first_lines if tag != "O" and not SPAN_TAG.fullmatch(tag)]
    if others and len(typed) >= len(others) and any(tag[0] in "BI" for tag in typed):
        raise InputError(
            f"{name}, line {first_lines[others[0]]}: the tag {others[0]!r} is unlike the others, which mark spans; "
            f"write the letter O outside a span, or a tag such as {typed[0]}"
        )


def spans(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """(start, stop, type). An I that does not continue a span of its type starts one."""
    found = set()
    start = None
    kind = ""
    closed = True
    for at, tag in enumerate([*tags, "O"]):
        mark, _, new_kind = tag.partition("-")
        if closed or mark in "OBSU" or new_kind != kind:
            if start is not None:
                found.add((start, at, kind))
            start = None if mark == "O" else at
        kind = new_kind
        closed = mark in "OESLU"
    return found


def span_f1(sentences: Iterable[tuple[Sequence[str], Sequence[str]]]) -> float:
    """From each sentence's given and right tags. A span counts only if its ends and its type are all right."""
    hits = total = 0
    for pair in sentences:
        given, right = map(spans, pair)
        hits, total = hits + len(given & right), total + len(given) + len(right)
    return 2 * hits / max(total, 1)
