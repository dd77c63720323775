"""The inference cases in ONNX Runtime: one fused operator with its weights as constants, on each thread count."""

from collections.abc import Callable
from typing import Any

import loky
import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from seqlab.speed import cases
from seqlab.speed.cases import Variants, Work

THREADS = sorted({1, max(1, loky.cpu_count() // 2), loky.cpu_count()})
GATE_ORDER = {"rnn": [0], "gru": [1, 0, 2], "lstm": [0, 3, 1, 2]}  # ONNX's gates, by their places in PyTorch
OPSET, IR_VERSION = 17, 8


def _states(arch: str) -> list[str]:
    return ["h", "c"] if arch == "lstm" else ["h"]


def _graph(case: cases.ForwardCase, steps: int, carried: bool) -> bytes:
    """With `carried`, it takes a state and gives the next. Otherwise it starts from zero and gives every output."""
    (_, batch, features, hidden), weights = case.shape, case.arrays()[0]

    def reordered(name: str) -> Any:
        gates = np.split(weights[f"{name}_l0"], len(GATE_ORDER[case.arch]))
        return np.concatenate([gates[n] for n in GATE_ORDER[case.arch]])[None]

    def floats(name: str, *shape: int) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    constants = {"W": reordered("weight_ih"), "R": reordered("weight_hh")}
    constants["B"] = np.hstack([reordered("bias_ih"), reordered("bias_hh")])
    before = _states(case.arch) if carried else []
    after = [f"next_{name}" for name in before]
    options: dict[str, Any] = {"hidden_size": hidden} | ({"linear_before_reset": 1} if case.arch == "gru" else {})
    node = helper.make_node(
        case.arch.upper(), ["x", *constants, "", *before], ["" if carried else "y", *after], **options
    )
    graph = helper.make_graph(
        [node],
        case.arch,
        [floats("x", steps, batch, features), *(floats(name, 1, batch, hidden) for name in before)],
        [floats(name, 1, batch, hidden) for name in after] or [floats("y", steps, 1, batch, hidden)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    return model.SerializeToString()


def _on_each_thread_count(graph: bytes, make_work: Callable[[Any], Work]) -> Variants:
    variants = {}
    for threads in THREADS:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        variants[f"threads={threads}"] = make_work(session)
    return variants


def forward(case: cases.ForwardCase) -> Variants:
    x = case.arrays()[1]

    def make_work(session: Any) -> Work:
        return lambda: {"y": session.run(["y"], {"x": x})[0][:, 0]}

    return _on_each_thread_count(_graph(case, len(x), carried=False), make_work)


def inference(case: cases.InferenceCase) -> Variants:
    x, names = case.arrays()[1], _states(case.arch)
    start, wanted = np.zeros((1, x.shape[1], case.shape[3]), np.float32), [f"next_{name}" for name in names]

    def make_work(session: Any) -> Work:
        def work() -> dict[str, Any]:
            state = [start] * len(names)
            for step in x[:, None]:
                state = session.run(wanted, dict(zip(names, state), x=step))
            return {"y": state[0][0]}

        return work

    return _on_each_thread_count(_graph(case, 1, carried=True), make_work)
