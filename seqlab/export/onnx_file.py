"""A saved model as one ONNX file, made from its PyTorch export and checked against seqlab before it is written."""

import io
import json
import runpy
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from seqlab.arch.backends import Array
from seqlab.errors import InputError
from seqlab.export.answers import disagreement, example_inputs, seqlabs_answers
from seqlab.export.pytorch import Exported

OPSET = 17
TOLERANCE = 1e-3  # of the largest answer. It is for mistakes, not for rounding
INPUTS = ["x", "state"]
OUTPUTS = ["y", "next_state"]


def torch_module(export: Exported) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in export.files.items():
            Path(folder, name).write_bytes(content)
        return runpy.run_path(str(Path(folder, "model.py")))["load"]()


def _traced(module: Any, x: Array, any_length: bool) -> Any:
    import onnx
    import torch

    class Carrying(torch.nn.Module):
        """A state is never empty, so that every file has the same inputs and outputs."""

        def __init__(self) -> None:
            super().__init__()
            self.module = module

        def forward(self, x: Any, state: Any) -> Any:
            return module(x, state) if module.state_size else (module(x)[0], state + 0)

    state = torch.zeros(x.shape[1], max(1, module.state_size))
    file = io.BytesIO()
    of_sequence = {0: "time", 1: "batch"} if any_length else {1: "batch"}
    axes = dict(zip(INPUTS + OUTPUTS, [of_sequence, {0: "batch"}] * 2))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            Carrying().eval(),
            (torch.from_numpy(x), state),
            file,
            input_names=INPUTS,
            output_names=OUTPUTS,
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def _at_every_step(one_step: Any) -> Any:
    """A trace would fix the length of a loop, so one step is traced and ONNX's Scan repeats it."""
    from onnx import compose, helper, numpy_helper

    def described(name: str, like: Any, *leading: str) -> Any:
        last = [size.dim_value or None for size in like.type.tensor_type.shape.dim[len(leading) :]]
        return helper.make_tensor_value_info(name, like.type.tensor_type.elem_type, [*leading, *last])

    step = compose.add_prefix_graph(one_step.graph, "step/")
    (x, state), (y, next_state) = step.input, step.output
    body = helper.make_graph(step.node, "step", [state, x], [next_state, y], step.initializer)
    nodes = [
        helper.make_node("Unsqueeze", ["x", "second"], ["steps"]),
        helper.make_node("Scan", ["state", "steps"], ["next_state", "answers"], body=body, num_scan_inputs=1),
        helper.make_node("Squeeze", ["answers", "second"], ["y"]),
    ]
    inputs = [described("x", x, "time", "batch"), described("state", state, "batch")]
    outputs = [described("y", y, "time", "batch"), described("next_state", state, "batch")]
    graph = helper.make_graph(nodes, "model", inputs, outputs, [numpy_helper.from_array(np.array([1]), "second")])
    return helper.make_model(graph, opset_imports=one_step.opset_import, ir_version=one_step.ir_version)


def _check(content: bytes, export: Exported, state_size: int, series: str | None) -> None:
    """Run the file at another length and batch size than were traced; whole, and in two parts if it can."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    steps = min(11, export.translator.memory or 11)
    x = example_inputs(export, steps, batch=3, series=series)
    zeros = np.zeros((3, state_size), np.float32)
    found = [session.run(None, {"x": x, "state": zeros})[0]]
    if not export.translator.reads_ahead:
        first, state = session.run(None, {"x": x[:1], "state": zeros})
        found.append(np.concatenate([first, session.run(None, {"x": x[1:], "state": state})[0]]))
    expected = seqlabs_answers(export, x, series)
    if not (worst := max(disagreement(export, y, expected) for y in found)) <= TOLERANCE:
        raise InputError(f"the ONNX model's answers differ from seqlab's by {worst:.2g}, so it is not written")


def onnx_bytes(export: Exported, series: str | None) -> bytes:
    try:
        import onnx
        import onnxruntime  # noqa: F401
        import torch  # noqa: F401
    except ImportError as error:
        raise OSError(f'ONNX export needs {error.name}; in the checkout, run pip install ".[export]"') from None
    loops = export.translator.loops
    if loops and export.translator.reads_ahead:
        raise InputError(
            "this model cannot be exported to ONNX: it reads ahead, and its cell is not one of ONNX's own. "
            "--to pytorch works"
        )
    module = torch_module(export)
    model = _traced(module, example_inputs(export, 1 if loops else 5, batch=2, series=series), any_length=not loops)
    model = _at_every_step(model) if loops else model
    model.doc_string = " ".join(export.remarks)
    if codec := export.files.get("codec.json"):
        onnx.helper.set_model_props(model, {"codec": json.dumps(json.loads(codec))})
    _check(content := model.SerializeToString(), export, max(1, module.state_size), series)
    return content
