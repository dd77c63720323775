import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from test_export import Hostile, Wide, named

import seqlab
from seqlab.arch.cells import CELLS, MATRIX_CELLS
from seqlab.arch.compiler.matrix_equations import has_keys, has_values
from seqlab.export.step_code import code

EVERY_CELL = [*CELLS, *MATRIX_CELLS, Wide, Hostile]


def leaves(formula):
    return [formula] if formula.operation == "input" else [leaf for part in formula.operands for leaf in leaves(part)]


@pytest.mark.parametrize("arch", EVERY_CELL, ids=named)
def test_the_printed_way_back_is_autograds(torch, arch):
    description = seqlab.describe(arch)
    step, matrices = description.step, getattr(description.cell, "matrices", ())
    torch.manual_seed(0)
    scope = {"torch": torch, "F": torch.nn.functional, "z": {}, "before": {}, "d": {}, "key_size": torch.tensor(3.0)}

    def draw(kind):
        shape = (
            (3 if has_keys(kind) else 1, 4 if has_values(kind) else 1)
            if hasattr(description.cell, "design")
            else (4, 4)
        )
        return torch.rand(shape, dtype=torch.float64, requires_grad=True)

    for leaf in (
        leaf for formula in (*dict(step.forward).values(), *step.results.values()) for leaf in leaves(formula)
    ):
        group, _, name = leaf.text.partition(".")
        if name:
            scope[group].setdefault(name, draw(leaf.kind))
    scope["d"] = {name: draw(formula.kind).detach() for name, formula in step.results.items()}
    for name, formula in (*step.forward, *step.backward):
        scope[name] = eval(code(formula), scope)
    sum((eval(code(formula), scope) * scope["d"][name]).sum() for name, formula in step.results.items()).backward()
    for group in ("z", "before"):
        for name, value in scope[group].items():
            if name not in matrices:
                assert torch.allclose(eval(code(step.gradients[f"{group}.{name}"]), scope), value.grad), name


def test_the_lstm_reads_as_in_a_textbook():
    forward, backward = map(dict, seqlab.describe("lstm").equations())
    assert (forward["f"], forward["c"], forward["h"]) == ("σ(z_f)", "f ⊙ c(t−1) + i ⊙ g", "o ⊙ tanh(c)")
    assert (backward["δc"], backward["δc(t−1)"]) == ("δc⁺ + δh⁺ ⊙ o ⊙ (1 − tanh(c)²)", "δc ⊙ f")


def test_every_cells_latex_compiles_and_its_diagram_is_well_formed(tmp_path):
    for arch in EVERY_CELL:
        seqlab.describe(arch, tmp_path / named(arch))
        assert len(ElementTree.parse(tmp_path / named(arch) / "diagram.svg").getroot()) > 8
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    inputs = "".join(f"\\input{{{named(arch)}/equations}}" for arch in EVERY_CELL)
    (tmp_path / "all.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{inputs}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, check=True, capture_output=True)


@pytest.mark.parametrize(("arch", "given"), [("tcn", {}), ("transformer", {}), ("lstm", {"hidden": 3})])
def test_what_has_no_step_or_no_such_argument_is_refused(arch, given):
    with pytest.raises(seqlab.InputError, match=r"no step to describe|would do nothing"):
        seqlab.describe(arch, **given)
