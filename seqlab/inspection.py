"""How a user's file is read."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from seqlab.datasets.readers import Hints, pair_style, read_file
from seqlab.datasets.readers.sequences import ReadSequences, as_examples
from seqlab.datasets.readers.spellings import merge_spellings
from seqlab.datasets.text.vocabulary import END_OF_LINE, TOKENISERS, tokenise
from seqlab.options import Values, refuse_unused
from seqlab.settings.task import reading_settings
from seqlab.settings.task_loading import unused_hints

MOST_LABELS_SHOWN = 20


def inspect_file(path: Path, given: Values) -> dict[str, Any]:
    """`examples` counts texts, sentences, rows of a series, or a plain text's lines that are not empty."""
    settings = reading_settings(given, (*Hints.__annotations__, "unit"))
    kind, content, notes, hints_used, *_ = read_file(path, settings.hints)
    unit = settings.unit
    unused = unused_hints(path.name, kind, hints_used)
    if kind not in ("text", "translation"):
        unused["unit"] = f"{path.name} is not a text to model, nor a file of pairs"
    refuse_unused(given, unused)
    labels: Counter[str] = Counter()
    more: dict[str, Any] = {}
    if kind == "text":
        lines = content.rstrip("\n") + "\n"
        words = sum(token != END_OF_LINE for token in tokenise(lines, "word"))
        more = {"unit": unit or "char", "characters": len(lines), "words": words}
        examples = sum(1 for _ in re.finditer(r"\S.*", lines))
        tokens = words + lines.count("\n") if unit == "word" else len(lines)
    elif kind == "forecasting":
        examples = len(content.values)
        tokens = content.values.size
        known = [column[~np.isnan(column)].tolist() for column in content.values.T]
        ends = {name: column[:1] + column[-1:] for name, column in zip(content.columns, known)}
        missing = tokens - sum(map(len, known))
        more = {"targets": content.targets, "series": len(content.series), "missing": missing, "first_and_last": ends}
    elif isinstance(content, ReadSequences):
        merged, merges = merge_spellings({"train": as_examples(content)})
        labels.update(example.label for example in merged["train"])
        examples = len(content.sequences)
        tokens = sum(map(len, content.sequences))
        notes = notes + merges
        more = {"features": content.sequences[0].shape[1]}
    elif kind == "translation":
        tokeniser = pair_style(content, unit)[0]
        examples = len(content)
        more = {"unit": "char" if tokeniser == "characters" else "word"}
        tokens = sum(len(TOKENISERS[tokeniser](text)) for e in content for text in (e.text, *e.label))
    elif kind == "tagging":
        labels.update(tag for example in content for tag in example.label)
        examples = len(content)
        tokens = labels.total()
    else:
        merged, merges = merge_spellings({"train": content})
        labels.update(example.label for example in merged["train"])
        examples = len(content)
        tokens = sum(len(TOKENISERS["words"](e.text)) for e in content)
        notes = notes + merges
    if kind == "regression":
        more["range"] = [min(map(float, labels)), max(map(float, labels))]
        labels = Counter()
    ranked = dict(sorted(labels.items(), key=lambda item: (-item[1], item[0])))
    return {"kind": kind, "examples": examples, "tokens": tokens, "labels": ranked, **more, "notes": notes}


def describe(facts: dict[str, Any]) -> list[str]:
    lines = [
        f"{key}: {value:,}" if isinstance(value, int) else f"{key}: {value}"
        for key, value in facts.items()
        if key in ("kind", "examples", "tokens", "unit", "series", "missing", "features", "range")
    ]
    if labels := list(facts["labels"].items()):
        lines.append(f"labels: {len(labels):,}")
        lines += [f"  {count:>9,}  {label}" for label, count in labels[:MOST_LABELS_SHOWN]]
        if len(labels) > MOST_LABELS_SHOWN:
            lines.append("  and more; --json lists them all")
    return lines + facts["notes"]
