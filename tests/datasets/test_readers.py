import csv
import io
import json

import pytest

import seqlab
from seqlab.datasets.readers import Hints, read_file
from seqlab.datasets.readers.vectors import read_vectors
from seqlab.errors import InputError

TEXTS = [
    'a "fine" film, at last; see it',
    "NA",
    '"dull from start to end',
    "café society at its worst",
    "none of it works",
    'it is 5" too long',
]
ROWS = list(zip(TEXTS, ["pos", "NA", "neg", "neg", "NA", "pos"]))


def table(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def call(name, text, encoding="utf-8", **hints):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_file(tmp_path / name, Hints(**hints, encoding="cp1252" if encoding == "cp1252" else None))

    return call


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", table([("text", "label"), *ROWS])),
        ("a.CSV", table([("Review", "Stars given"), *ROWS], ";")),
        ("a.csv", table(ROWS)),
        ("a.csv", table([row[::-1] for row in ROWS])),
        ("a.csv", table([("", "sentence", "y"), *((n, *row) for n, row in enumerate(ROWS))])),
        ("a.csv", table([(n, *row) for n, row in enumerate(ROWS)])),
        ("a.csv", table([("My reviews", ""), (), ("TEXT", "LABEL"), *ROWS[:2], ("", ""), *ROWS[2:]])),
        ("a.csv", "sep=;\n" + table([("text", "label"), *ROWS], ";")),
        ("a.tsv", table([("text", "label"), *ROWS], "\t")),
        ("a.tsv", "".join(f"{text}\t{label}\n" for text, label in ROWS)),
        ("a.txt", "\n".join(f"{label}\t{text}" for text, label in ROWS)),
        ("a.txt", "".join(f"__label__{label} {text}\n" for text, label in ROWS)),
        ("a.jsonl", "\n".join(json.dumps({"id": n, "text": t, "label": label}) for n, (t, label) in enumerate(ROWS))),
        ("a.json", json.dumps([{"text": text, "label": label} for text, label in ROWS], indent=1)),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_labelled_texts_read_the_same_however_they_were_saved(read, name, text, encoding):
    assert read(name, text, encoding)[:2] == ("classification", ROWS)


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_a_line_break_inside_quotes_stays_in_its_row(read, delimiter):
    rows = [("one line\nand another", "pos"), *ROWS]
    for saved in (rows, [row[::-1] for row in rows * 4]):
        assert read("a.csv", table(saved, delimiter)).content[:7] == rows


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", table([("text", "label"), *ROWS]) + "one, two,pos\n", "line 8: expected 2 cells and found 3"),
        ("a.csv", table([("text", "label"), *ROWS]) + "no label here,\n", "line 8: the label is missing"),
        ("a.csv", 'text,label\na b c,x\n"never closed,y\nd e f,x\n', "line 3: a quote"),
        ("a.csv", table([("text", "mood", "genre"), *((*row, row[1] + "!") for row in ROWS)]), "--label-column"),
        ("a.csv", table([("title", "blurb", "label"), *((row[0], *row) for row in ROWS)]), "--text-column"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.jsonl", '{"text": "a b c", "label": 1}\n{"text": ', "line 2: not valid JSON"),
        ("a.conll", "a B-x\nb O\nc\n", "line 3: expected 2 columns"),
        ("a.csv", "day,sales\n1,5\n2,6\n3,x\n4,7\n5,2\n", "line 4: 'x' is not a number"),
        ("a.csv", 'day,sales\n1,"1,234"\n2,999\n', "is ambiguous"),
        ("a.csv", "date,sales\n2024-01-01,5\n2024-01-01,6\n2024-01-02,7\n", "one row for each time"),
        (
            "a.csv",
            "date,sales\n02/01/2024,5\n01/02/2024,6\n03/01/2024,7\n04/04/2024,1\n01/01/2024,1\n",
            "day and month are ambiguous",
        ),
    ],
)
def test_what_cannot_be_read_is_named_and_no_row_is_dropped(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)


def test_columns_can_be_named_or_numbered(read):
    text = table([("text", "mood", "genre"), *((*row, "any") for row in ROWS)])
    assert read("a.csv", text, label_column="MOOD", text_column="1").content == ROWS


def test_labels_that_differ_in_case_are_merged_and_that_is_said(tmp_path):
    (tmp_path / "a.csv").write_text(table([*ROWS, ("one more for luck", "Pos")]), "utf-8")
    facts = seqlab.inspect(tmp_path / "a.csv")
    assert facts["labels"] == {"pos": 3, "NA": 2, "neg": 2} and "'Pos' (1 rows) is read as 'pos'" in facts["notes"][-1]


SENTENCES = [(("#", "3", "wins"), ("I-NP", "I-NP", "O")), (('"', "go"), ("O", "I-VP"))]
CONLLU = "# text = du pain\n1-2\tdu\t_\t_\t_\t_\t_\t_\t_\t_\n" + "".join(
    f"{n}\t{word}\t_\t{tag}\t_\t_\t0\t_\t_\t_\n"
    for n, word, tag in [(1, "de", "ADP"), (2, "le", "DET"), (2.1, "x", "X"), (3, "10 000", "NUM")]
)


@pytest.mark.parametrize(
    ("name", "text", "sentences"),
    [
        ("a.txt", '-DOCSTART- -X- O\n\n# # I-NP\n3 CD I-NP\nwins V O\n \n" " O\ngo V I-VP', SENTENCES),
        ("a.tsv", '#\tI-NP\n3\tI-NP\nwins\tO\n\n\n"\tO\ngo\tI-VP\n\n', SENTENCES),
        ("a.jsonl", "\n".join(json.dumps({"tokens": words, "tags": tags}) for words, tags in SENTENCES), SENTENCES),
        ("a.conllu", CONLLU, [(("de", "le", "10 000"), ("ADP", "DET", "NUM"))]),
    ],
)
def test_tagged_sentences_keep_every_word_and_nothing_else(read, name, text, sentences):
    assert read(name, text)[:2] == ("tagging", sentences)


@pytest.mark.parametrize(
    "text",
    [
        "date,sales\n2024-01-30,1.5\n2024-01-31,-2\n2024-02-01,1000.25\n",
        "Datum;Umsatz\n30.01.2024;1,5\n31.01.2024;-2\n01.02.2024;1.000,25\n",
        'date,sales\n2/1/2024,"$1,000.25"\n1/31/2024,($2.00)\n1/30/2024,$1.50\n',
        "date,sales\n31 Jan 2024,-2\n30 Jan 2024,1.5\n1 Feb 2024,1000.25\n",
        "year,sales\n2001,1.5\n2002,-2\n2003,1000.25\n",
        "0,1.5\n1,-2\n2,1000.25\n",
        "1.5\n-2\n1000.25\n",
    ],
)
def test_a_series_reads_the_same_however_it_was_saved(read, text):
    kind, numbers, *_ = read("a.csv", text)
    assert (kind, numbers.values.tolist()) == ("forecasting", [[1.5], [-2], [1000.25]])


DAYS = "".join(f"2024-01-{day},{day * day},all\n" for day in range(10, 30))


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (f"date,sales,shop\n,EUR,-\n{DAYS}", "Line 2 is read as a second row of the header"),
        (f"When,What,Where\ndate,sales,shop\n{DAYS}", "Line 2 is read as a second row of the header"),
        (f"date,sales,shop\n{DAYS}Total:,8270,\nMean,413.5,\n", "Passed over line 22"),
        (f"date,sales,shop\n{DAYS.replace('all', 'total')}", "Not used: 'shop'"),
    ],
)
def test_units_and_totals_are_not_read_as_part_of_a_series_and_that_is_said(read, text, note):
    _, numbers, notes, *_ = read("a.csv", text)
    assert numbers.columns == ["sales"] and numbers.values[:, 0].tolist() == [day * day for day in range(10, 30)]
    assert note in " ".join(notes)


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"Well, line {n} of a poem\n" for n in range(50)),
        "".join(f"\tAn indented paragraph, number {n}.\n\n" for n in range(50)),
        "".join(f"{n} In the verse that has this number\n" for n in range(50)),
        "".join(f"name{n}\n" for n in range(50)),
    ],
)
def test_prose_is_not_taken_for_a_table(read, text):
    assert read("a.txt", text)[:2] == ("text", text)


@pytest.mark.parametrize(
    "text", ["the 1 2\n7 3 4\n. . . 5 6\n", "3 2\nthe 1 2 \n7 3 4 \nx 5 6 \n", "1.0 2.0\n3 4\n5 6\n"]
)
def test_glove_word2vec_and_senna_vectors_read_alike(tmp_path, text):
    (tmp_path / "vectors.txt").write_text(text)
    (tmp_path / "words.lst").write_text("the\n7\nx\n")
    vectors = read_vectors(tmp_path / "vectors.txt", {"the", "7", ".", "absent"})
    assert {word: vector.tolist() for word, vector in vectors.items()} == {"the": [1, 2], "7": [3, 4]}
