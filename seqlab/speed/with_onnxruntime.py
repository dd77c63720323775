"""The inference cases in ONNX Runtime: one fused operator with its weights as constants, on each thread count."""

from collections.abc import Callable
from typing import Any

import loky
import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from seqlab.speed import cases
from seqlab.speed.cases import Variants, Work
from seqlab.speed.run_cases import TokenCase

THREADS = sorted({1, max(1, loky.cpu_count() // 2), loky.cpu_count()})
GATE_ORDER = {"rnn": [0], "gru": [1, 0, 2], "lstm": [0, 3, 1, 2]}  # ONNX's gates, by their places in PyTorch
OPSET, IR_VERSION = 17, 8


def _states(arch: str) -> list[str]:
    return ["h", "c"] if arch == "lstm" else ["h"]


def _floats(name: str, *shape: int) -> Any:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _layer(arch: str, weights: dict[str, Any], carried: bool) -> tuple[Any, dict[str, Any]]:
    """The operator and its constants. With `carried`, it takes a state and gives the next; otherwise every output."""

    def reordered(name: str) -> Any:
        gates = np.split(weights[f"{name}_l0"], len(GATE_ORDER[arch]))
        return np.concatenate([gates[n] for n in GATE_ORDER[arch]])[None]

    constants = {"W": reordered("weight_ih"), "R": reordered("weight_hh")}
    constants["B"] = np.hstack([reordered("bias_ih"), reordered("bias_hh")])
    before = _states(arch) if carried else []
    outputs = ["" if carried else "y", *(f"next_{name}" for name in before)]
    options = {"hidden_size": constants["R"].shape[2]} | ({"linear_before_reset": 1} if arch == "gru" else {})
    return helper.make_node(arch.upper(), ["x", *constants, "", *before], outputs, **options), constants


def _serialised(nodes: list[Any], inputs: list[Any], outputs: list[Any], constants: dict[str, Any]) -> bytes:
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "peer", inputs, outputs, tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    return model.SerializeToString()


def _graph(case: cases.ForwardCase, steps: int, carried: bool) -> bytes:
    _, batch, features, hidden = case.shape
    node, constants = _layer(case.arch, case.arrays()[0], carried)
    states = _states(case.arch) if carried else []
    inputs = [_floats("x", steps, batch, features), *(_floats(name, 1, batch, hidden) for name in states)]
    outputs = [_floats(f"next_{name}", 1, batch, hidden) for name in states] or [_floats("y", steps, 1, batch, hidden)]
    return _serialised([node], inputs, outputs, constants)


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
    x = case.arrays()[1]
    names = _states(case.arch)
    start = np.zeros((1, x.shape[1], case.shape[3]), np.float32)
    wanted = [f"next_{name}" for name in names]

    def make_work(session: Any) -> Work:
        def work() -> dict[str, Any]:
            state = [start] * len(names)
            for step in x[:, None]:
                state = session.run(wanted, dict(zip(names, state), x=step))
            return {"y": state[0][0]}

        return work

    return _on_each_thread_count(_graph(case, 1, carried=True), make_work)


def token(case: TokenCase) -> Variants:
    layer, W, b = cases.recurrent_weights(case.settings())
    names = _states(case.arch)
    node, constants = _layer(case.arch, layer, carried=True)
    nodes = [
        helper.make_node("Gather", ["E", "token"], ["x"]),
        node,
        helper.make_node("MatMul", ["next_h", "head"], ["product"]),
        helper.make_node("Add", ["product", "bias"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["p"]),
    ]
    inputs = [helper.make_tensor_value_info("token", TensorProto.INT64, (1, 1))]
    inputs += [_floats(name, 1, 1, len(W)) for name in names]
    outputs = [_floats("p", 1, 1, len(b)), *(_floats(f"next_{name}", 1, 1, len(W)) for name in names)]
    graph = _serialised(nodes, inputs, outputs, constants | {"E": case.weights()["encoder.E"], "head": W, "bias": b})
    tokens = np.array(case.tokens())[:, None, None]

    def make_work(session: Any) -> Work:
        state = [np.zeros((1, 1, len(W)), np.float32)] * len(names)

        def work() -> dict[str, Any]:
            for token in tokens:
                p, *state[:] = session.run(None, dict(zip(names, state), token=token))
            return {"p": p[0, 0]}

        return work

    return _on_each_thread_count(graph, make_work)
