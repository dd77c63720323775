"""Read a model of format 3 as format 4, which records the whole design. This is the design that format 3 assumed."""

from typing import Any

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.cells.matrix import NUMBER, VALUES

Fields = dict[str, Any]

BLOCK = {"block_norm": "layer", "feed_forward": "relu", "biases": True, "always_projects": True}
PLAIN = {"heads": 2, "convolution_bias": True, "widening": 4}
MAMBA = {"convolution": 4, "output_gate": "silu", "expansion": 2}
CELL_DESIGNS: dict[str, Fields] = {
    "linear-attention": {},
    "gla": {"output_gate": "silu", "norm": "head", "not_convolved": ["a"]},
    "mamba": MAMBA | {"heads": 1, "key_size": 16, "from_values": ["dt", "B", "C"], "low_rank": ["dt"]},
    "mamba2": MAMBA | {"heads": 4, "norm": "gated"},
    "deltanet": {"convolution": 4, "norm": "head"},
    "gated-deltanet": {"convolution": 4, "output_gate": "silu", "norm": "head"},
    "mlstm": {"convolution": 4, "output_gate": "sigmoid", "norm": "head", "not_convolved": ["v"]},
    "lru": {"output_gate": "sigmoid", "heads": 1, "key_size": 1},
}
LAYER_DESIGNS: dict[str, Fields] = {
    "attention": {"heads": 4, "positions": "rotary"},
    "sliding-attention": {"heads": 4, "positions": "rotary"},
    "convolution": {"convolution": 4, "output_gate": "silu"},
}
STACKED_CELLS = {name: name for name in ("rnn", "lstm", "gru", "peephole", "indrnn", "mingru", "slstm")}
STACKED_CELLS |= {"rnn-lu": "rnn", "seq2seq": "gru", "attention": "gru", "pointer": "gru"}
ARGUMENTS = {"rnn": "activation", "deltanet": "negative_eigenvalues", "gated-deltanet": "negative_eigenvalues"}
RENAMED = {
    "plain_gates": "from_input",
    "selected_gates": "from_convolved",
    "narrow_gates": "from_convolved_low_rank.narrow",
    "narrowed_gates": "from_convolved_low_rank",
}


def model(old: Fields, weights: dict[str, Array]) -> tuple[Fields, dict[str, Array]]:
    origin = old["origin"]
    name = old["settings"]["arch"]
    fields = dict(old["architecture"])
    if origin == "module":
        fields["spec"] = _module(fields)
        weights = weights | {"statistics..seed": np.zeros((1, 1), np.int64)}
    elif origin == "cell":
        fields["spec"] = {"name": fields.pop("class_name"), "equations": fields.pop("equations")}
    elif origin == "built-in" and name in STACKED_CELLS:
        fields["spec"] = _built_in_cell(STACKED_CELLS[name], fields)
        fields.pop("activation", None)
    elif origin == "matrix cell" or name in (*CELL_DESIGNS, "transformer", "blocks"):
        fields = _residual(name, fields)
        weights = _residual_weights(fields, weights)
        if old["interface"]["vocabulary"] and "encoder.E" not in weights:  # a projection of one-hot tokens is a table
            weights["encoder.E"] = weights.pop("body.in.W") + weights.pop("body.in.b")
            fields["always_projects"] = False
    elif name == "tcn":
        fields["weight_norm"] = False
    return old | {"format": 4, "architecture": fields}, weights


def _module(fields: Fields) -> Fields:
    spec = {key: fields.pop(key) for key in ("inits", "sees_padding", "numbers_per_token")}
    shared = [{"name": name, "value": fields[name]} for name in fields.pop("shared")]
    return spec | {"name": fields.pop("class_name"), "code": "", "arguments": fields["arguments"], "shared": shared}


def _built_in_cell(name: str, fields: Fields) -> Fields:
    arguments = [{"name": key, "value": value} for key, value in fields.items() if key == ARGUMENTS.get(name)]
    return {"kind": "cell", "name": name, "arguments": arguments}


def _own_matrix_cell(old: Fields) -> Fields:
    design, kinds = dict(old["design"]), dict(old["gates"])
    design["output_gate"] = design.pop("gate")
    design["low_rank"] = [gate for gate in design["from_values"] if kinds[gate] == VALUES]
    # A convolved gate's starting value went into its projection's bias, so it had no bias of its own.
    passed_over = (*design["not_convolved"], *design["from_values"])
    convolved = [gate for gate, kind in kinds.items() if kind != NUMBER and gate not in passed_over]
    starts = ("ranges", "formulas", "chrono_ranges", "chrono_formulas")
    return (
        old | {key: [start for start in old[key] if start[0] not in convolved] for key in starts} | {"design": design}
    )


def _residual(name: str, fields: Fields) -> Fields:
    users_cells = {cell["name"]: cell for cell in fields.pop("own_cells", ())}
    users_cells |= {cell["name"]: _own_matrix_cell(cell) for cell in fields.pop("own_matrix_cells", ())}
    if "class_name" in fields:
        name = fields.pop("class_name")
        users_cells[name] = _own_matrix_cell(fields.pop("equations"))
    given = {
        key: fields.get(key) for key in ("heads", "key_size", "convolution", "output_gate", "widening", "positions")
    }
    given = {key: value for key, value in given.items() if value is not None}

    specs, designs = [], []
    for mixer in fields.get("mixers", ["attention" if name == "transformer" and not users_cells else name]):
        if mixer in users_cells:
            specs.append({"kind": "cell", "name": mixer, "equations": users_cells[mixer]})
            designs.append(PLAIN | users_cells[mixer].get("design", {}) | given)
        elif mixer in LAYER_DESIGNS:
            specs.append({"kind": "layer", "name": mixer})
            designs.append(PLAIN | LAYER_DESIGNS[mixer] | given | {"key_size": 0})
        else:
            specs.append(_built_in_cell(mixer, fields))
            designs.append(PLAIN | CELL_DESIGNS.get(mixer, {}) | given)
    fields.pop("negative_eigenvalues", None)
    return fields | BLOCK | {"specs": specs, "designs": designs}


def _residual_weights(fields: Fields, old: dict[str, Array]) -> dict[str, Array]:
    weights = {".".join(RENAMED.get(part, part) for part in name.split(".")): array for name, array in old.items()}
    for depth in range(fields["layers"]):
        low_rank = f"body.l{depth}.from_convolved_low_rank"
        if f"{low_rank}.narrow.b" in weights:  # the narrow layer had a bias, which the next one's can stand for
            weights[f"{low_rank}.b"] = (
                weights[f"{low_rank}.b"] + weights.pop(f"{low_rank}.narrow.b") @ weights[f"{low_rank}.W"]
            )
        heads = fields["designs"][depth % len(fields["designs"])]["heads"]
        for name in weights.keys() & {f"body.l{depth}.qkv.W", f"body.l{depth}.qkv.b"}:
            # All the queries came first, then all the keys, then all the values.
            array = weights[name]
            weights[name] = array.reshape(len(array), 3, heads, -1).swapaxes(1, 2).reshape(array.shape)
    return weights
