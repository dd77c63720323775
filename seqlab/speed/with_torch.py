"""The cases in PyTorch, with its fused layers and optimiser, denormals flushed, and each thread count worth trying."""

import gc
from collections.abc import Callable
from functools import partial
from itertools import accumulate, islice
from typing import Any

import torch
from torch.nn import functional

from seqlab.arch import Model
from seqlab.arch.backends import Array
from seqlab.run.record import UsedSettings
from seqlab.speed import cases
from seqlab.speed.cases import Variants, Work
from seqlab.speed.matrix_cases import BlocksCase, ScanCase, weights_and_mixer
from seqlab.speed.peers.matrix_blocks import BlocksPeer
from seqlab.speed.peers.matrix_forms import chunk_sizes, recurrence
from seqlab.speed.peers.torch_forms import TORCH, TORCH_LAYERS
from seqlab.speed.peers.torch_jobs import LAYERS, BagClassifier, RecurrentModel
from seqlab.speed.peers.torch_models import PEERS
from seqlab.speed.peers.torch_streams import stream_of
from seqlab.speed.run_cases import TokenCase

THREADS = sorted({1, max(1, torch.get_num_threads() // 2), torch.get_num_threads()})

torch.set_flush_denormal(True)  # before any thread starts, so that all inherit it
torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False  # true float32, like ours


def _on_each_thread_count(make_work: Callable[[], Work], device: str = "cpu") -> Variants:
    if device == "cuda":
        if not torch.cuda.is_available():
            raise OSError("this PyTorch cannot use the GPU; install its CUDA build to race cuDNN")
        return {"cudnn": make_work()}

    def run(threads: int, work: Work) -> Any:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        return work()

    return {f"threads={threads}": partial(run, threads, make_work()) for threads in THREADS}


def _network(arch: str, weights: dict[str, Array], device: str) -> Any:
    network = LAYERS[arch](weights["weight_ih_l0"].shape[1], weights["weight_hh_l0"].shape[1])
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return network.to(device)


def _update(loss: Any, parameters: list[Any], optimiser: Any, clip: float) -> None:
    optimiser.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(parameters, clip, foreach=True)
    optimiser.step()


def layer(case: cases.LayerCase) -> Variants:
    weights, *arrays = case.arrays()

    def make_work() -> Work:
        network = _network(case.arch, weights, case.backend)
        x, dy = (torch.from_numpy(array).to(case.backend) for array in arrays)
        wanted = [x.requires_grad_(), *network.parameters()]

        def work() -> dict[str, Any]:
            y, _ = network(x)
            dx = torch.autograd.grad(y, wanted, dy)[0]
            if dx.is_cuda:
                torch.cuda.synchronize()
            return {"y": y.detach(), "dx": dx}

        return work

    return _on_each_thread_count(make_work, case.backend)


def step(case: cases.StepCase) -> Variants:
    settings = case.settings()
    weights, *head = cases.recurrent_weights(case.settings())

    def make_work() -> Work:
        network = _network(case.arch, weights, case.backend)
        W, b = (torch.tensor(array, device=case.backend, requires_grad=True) for array in head)
        parameters = [*network.parameters(), W, b]
        optimiser = torch.optim.Adam(parameters, settings.training.learning_rate, fused=True)
        batches = settings.load_task().train_batches(settings.training.batch, settings.seed)

        def work() -> dict[str, Any]:
            batch = next(batches)
            x, targets = (torch.from_numpy(array).to(case.backend) for array in batch[:2])
            y, _ = network(x)
            loss = functional.mse_loss(torch.addmm(b, y[-1], W)[:, 0], targets)
            _update(loss, parameters, optimiser, settings.training.clip)
            return {"loss": loss.item()}

        return work

    return _on_each_thread_count(make_work, case.backend)


def epoch(case: cases.EpochCase) -> Variants:
    settings = case.settings()
    task = settings.load_task()
    used = UsedSettings(**settings.used())
    ours = cases.reference_model(settings)
    first = next(task.train_batches(settings.training.batch, settings.seed))

    def make_work(packed: bool) -> Work:
        if used.arch in PEERS:
            model: Any = PEERS[used.arch]({name: w.astype("float32") for name, w in ours.weights().items()}, used)
        else:
            assert isinstance(ours, Model)
            model = (
                BagClassifier(ours, used, task)
                if getattr(task.codec, "bag", None)
                else RecurrentModel(ours, used, task, packed)
            )
        parameters = list(model.train().parameters())
        optimiser = torch.optim.AdamW(
            parameters, settings.training.learning_rate, weight_decay=settings.training.decay, fused=True
        )

        def work() -> dict[str, Any]:
            losses = []
            for batch in islice(task.train_batches(settings.training.batch, settings.seed), case.STEPS):
                loss = model(batch)
                _update(loss, parameters, optimiser, settings.training.clip)
                losses.append(loss.item())
            return {"losses": losses[: case.COMPARED]}

        return work

    packings = [False] if first.lengths is None else [True] if getattr(used, "bidirectional", False) else [False, True]
    return {
        f"{name}, {packed=}": work
        for packed in packings
        for name, work in _on_each_thread_count(partial(make_work, packed)).items()
    }


models = epoch


def scan(case: ScanCase) -> Variants:
    z, dy = case.for_peers()
    given = {name: torch.tensor(array, requires_grad=True) for name, array in z.items()}

    def work(chunk: int) -> dict[str, Any]:
        y = recurrence(TORCH, case.arch, chunk, given)
        return dict(zip(given, torch.autograd.grad(y, list(given.values()), torch.from_numpy(dy))), y=y.detach())

    return {f"chunk={chunk}": partial(work, chunk) for chunk in chunk_sizes(case.arch, case.shape[0], compiled=False)}


def blocks(case: BlocksCase) -> Variants:
    settings = case.settings()
    weights, mixer = weights_and_mixer(case.settings())

    def make_work(chunk: int) -> Work:
        w = {name: torch.tensor(array, requires_grad=array.size > 0) for name, array in weights.items()}
        peer = BlocksPeer(TORCH, TORCH_LAYERS, mixer, partial(recurrence, TORCH, case.arch, chunk))
        parameters = list(w.values())
        optimiser = torch.optim.Adam(parameters, settings.training.learning_rate, fused=True)
        batches = settings.load_task().train_batches(settings.training.batch, settings.seed)

        def work() -> dict[str, Any]:
            batch = next(batches)
            logits = peer.logits(w, torch.from_numpy(batch.inputs.T), case.ANSWERS)
            loss = functional.cross_entropy(logits, torch.from_numpy(batch.targets))
            _update(loss, parameters, optimiser, settings.training.clip)
            return {"loss": loss.item()}

        return work

    return {f"chunk={chunk}": make_work(chunk) for chunk in chunk_sizes(case.arch, case.shape[0], compiled=False)}


def forward(case: cases.ForwardCase) -> Variants:
    weights, x, _ = case.arrays()
    network = _network(case.arch, weights, "cpu").eval()
    return _on_each_thread_count(lambda: torch.inference_mode()(lambda: {"y": network(torch.from_numpy(x))[0]}))


def inference(case: cases.InferenceCase) -> Variants:
    weights, x, _ = case.arrays()
    cell = getattr(torch.nn, f"{case.arch.upper()}Cell")(*case.shape[2:])
    cell.load_state_dict({name.removesuffix("_l0"): torch.from_numpy(array) for name, array in weights.items()})

    @torch.inference_mode()
    def work() -> dict[str, Any]:
        state = None
        for step in torch.from_numpy(x):
            state = cell(step, state)
        return {"y": state[0] if isinstance(state, tuple) else state}

    return _on_each_thread_count(lambda: work)


def token(case: TokenCase) -> Variants:
    def make_work() -> Work:
        step = stream_of(case)
        tokens = case.tokens()
        return torch.inference_mode()(lambda: {"p": [step(token) for token in tokens][-1]})

    return _on_each_thread_count(make_work)


def ffnn(case: cases.FfnnCase) -> Variants:
    inputs, targets, *_ = case.batch()

    def make_work() -> Work:
        parameters = W1, b1, W2, b2, W3, b3 = [torch.tensor(array, requires_grad=True) for array in case.weights()]
        optimiser = torch.optim.Adam(parameters, case.RATE, fused=True)
        right = torch.from_numpy(targets)
        sparse = case.arch == "sparse"
        x = [
            torch.from_numpy(part) for part in ((inputs.indices, inputs.indptr[:-1], inputs.data) if sparse else inputs)
        ]

        def work() -> dict[str, Any]:
            first = (
                functional.embedding_bag(x[0], W1, x[1], mode="sum", per_sample_weights=x[2]) + b1
                if sparse
                else torch.addmm(b1, x[0], W1)
            )
            loss = functional.cross_entropy(torch.addmm(b3, torch.addmm(b2, first.tanh(), W2).tanh(), W3), right)
            _update(loss, parameters, optimiser, 1.0)
            return {"loss": loss.item()}

        return work

    return _on_each_thread_count(make_work)


def sgemm(case: cases.ProductCase) -> Variants:
    a = torch.from_numpy(case.matrix())
    return {"default": lambda: {"y": a @ a}}


def peak_bytes(case: cases.Case, make: Callable[[Any], Variants], variant: str = "") -> int:
    """What PyTorch's own allocator holds, from its profiler: one variant's tensors, and its second step."""
    if case.backend == "cuda":
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        work = next(iter(make(case).values()))
        work(), work()
        return torch.cuda.max_memory_allocated() - before
    with torch.profiler.profile(profile_memory=True) as profile:
        variants = make(case)
        work = variants.get(variant) or list(variants.values())[-1]
        del variants
        gc.collect()
        with torch.profiler.record_function("steps"):
            work(), work()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    held = accumulate(event.nbytes() if event.name() == "[memory]" else 0 for event in events)
    return max(islice(held, [event.name() for event in events].index("steps"), None))
