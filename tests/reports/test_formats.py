"""Tables and figures that are fit for a paper."""

import re
import shutil
import subprocess
import unicodedata

import pandas as pd
import pytest
from rich.console import Console

import seqlab
from seqlab.reports.document import Entry, Row, Table
from seqlab.reports.formats.latex import floats, latex
from seqlab.reports.formats.terminal import Grid

LABELS = ["Память", "記憶 (ą)", "bell\a\x1b[2J\x00", "cost $5 or $6"]
MATH = r"GRU, $\alpha_{1}<2$"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("formats")
    columns = [{"arch": "rnn", "label": label} for label in LABELS]
    columns.append({"arch": "gru", "label": MATH, "math": True, "layers": 2})
    study = {"architectures": columns, "tasks": [{"task": "order", "label": "order\x07"}], "title": "Σ\x08"}
    seqlab.compare(study, out, length=4, steps=50, seeds=2, trials=1, speed_lengths=[], sweep={"hidden": [2, 4, 8]})
    return out


def test_no_control_character_reaches_a_file(out):
    for path in out.rglob("*"):
        if path.suffix in (".html", ".md", ".csv", ".tex", ".svg", ".json"):
            assert {c for c in path.read_text("utf-8") if unicodedata.category(c) == "Cc"} <= {"\n"}, path


def test_a_label_holds_mathematics_only_when_its_author_says_so(out):
    tex, html, markdown = (
        (out / name).read_text("utf-8") for name in ("tables/headline.tex", "report.html", "report.md")
    )
    assert r"$\alpha_{1}<2$" in tex and r"cost \$5 or \$6" in tex
    assert r'<img alt="$\alpha_{1}&lt;2$"' in html and "cost $5 or $6" in html
    assert r"$\alpha_{1}\lt 2$ (2 layers)" in markdown and r"cost \$5 or \$6" in markdown


def test_a_sweep_has_a_row_for_each_value_and_a_figure(out):
    runs, report = pd.read_csv(out / "results.csv"), (out / "report.md").read_text("utf-8")
    assert runs.groupby("hidden").size().to_dict() == {2: 10, 4: 10, 8: 10} and runs["task"].nunique() == 1
    mean = runs.query("hidden == 8 and arch == 'gru'")["test_score"].mean()
    assert f"{mean:.1%}" in next(line for line in report.splitlines() if line.startswith("| hidden = 8")).split("|")[-2]
    assert "How does the score depend on hidden?" in (out / "figures" / "sweep.svg").read_text("utf-8")


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def test_a_figure_for_latex_has_no_title(out):
    text = subprocess.check_output([tool("pdftotext"), out / "figures" / "sweep.pdf", "-"], text=True)
    assert "test accuracy" in text and "How does" not in text


def compile_paper(folder, tables):
    body = "".join(rf"\input{{{path}}}\clearpage" for path in tables)
    (folder / "paper.tex").write_text(
        rf"\documentclass[twocolumn]{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{body}\end{{document}}"
    )
    command = [tool("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace").stdout
    assert "Output written" in log and "Float too large" not in log and "Missing character" not in log, log[-2000:]


def test_every_table_compiles_whatever_its_labels(out, tmp_path):
    compile_paper(tmp_path, sorted(out.glob("tables/*.tex")))


@pytest.mark.parametrize("columns", [2, 6, 12])
def test_many_architectures_are_split_over_floats_and_not_shrunk(tmp_path, columns):
    labels = [f"Transformer{n}" for n in range(columns)]
    rows = [Row(Entry("Horizon on selective-copy", "longest lag"), [Entry("≥ 5,000", "5 of 5 seeds")] * columns)] * 30
    table = Table("wide", "Wide", ["", *labels], rows)
    assert sum(len(part.lines) * (len(part.header) - 1) for part in floats(table)) == 30 * columns
    (tmp_path / "wide.tex").write_text(latex(table), "utf-8")
    compile_paper(tmp_path, ["wide.tex"])
    boxes = subprocess.check_output([tool("pdftotext"), "-bbox", tmp_path / "paper.pdf", "-"], text=True)
    heights = [float(b) - float(a) for a, b in re.findall(r'yMin="([\d.]+)".*yMax="([\d.]+)">5,000', boxes)]
    assert len(heights) == 30 * columns and min(heights) > 6.5  # points; 8 at the full small size


@pytest.mark.parametrize("width", [50, 80, 133, 300])
@pytest.mark.parametrize("columns", [1, 4, 13])
def test_a_terminal_shows_every_name_and_value_whole(width, columns):
    labels = [f"Transformer{n}x" for n in range(columns)]
    entries = [Entry(f"≥ {n},000", "3 of 3 seeds") for n in range(columns)]
    row = Row(Entry("Bits per character on tinyshakespeare", "lower is better"), entries, group="Expressiveness")
    console = Console(width=width)
    with console.capture() as shown:
        console.print(Grid(Table("t", "Title", ["", *labels], [row], header_details={labels[0]: "2 layers " * 9})))
    assert all(text in shown.get() for text in (*labels, *(entry.value for entry in entries), "tinyshakespeare"))
