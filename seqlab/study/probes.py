"""What a study measures besides scores: speed and bytes, with nothing else running, and the gradient's decay."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from seqlab.arch.turns import Turns
from seqlab.architectures.network import NetworkArchitecture
from seqlab.datasets import SyntheticTask
from seqlab.errors import InputError
from seqlab.jobs.token_stream import Stream
from seqlab.learners.descent import SECONDS_AT_ONCE, NetworkLearner
from seqlab.reports.results import Gradient, Timing
from seqlab.settings.resolved import Settings
from seqlab.study.entries import Entry
from seqlab.study.file import Study
from seqlab.study.job import machine_of
from seqlab.study.workers import Workers, result_of

ROUNDS, FEWEST_ROUNDS = 7, 3
KEPT_ROUNDS = 5  # the fastest, since a disturbance can only slow a round down
ROUND_SECONDS, MOST_SECONDS = 0.004, 0.5  # the shortest round for a model; and for all, when to stop early
STEPS_TO_RECORD = 3  # after which a run's steps repeat, even on a stream
GRADIENT_LAG, GRADIENT_SEEDS = 200, 3
# A size or length that the user never asked for may be too large, or a user's module may refuse it. That is no reason
# to lose the study.
UNMEASURABLE = (MemoryError, InputError)


class Scored(NamedTuple):
    entry: Entry
    settings: Settings
    status: str


class TimedGroup(NamedTuple):
    """Networks that are timed against each other."""

    networks: Mapping[str, Settings]
    row: str
    purpose: str


def _training_rate(learner: NetworkLearner) -> float:
    learner.model.backend.synchronise()
    tokens = learner.tokens
    started = time.perf_counter()
    while time.perf_counter() - started < ROUND_SECONDS or learner.tokens == tokens:
        learner.advance(max(1, int(learner.steps_at_once * ROUND_SECONDS / SECONDS_AT_ONCE)))
    learner.model.backend.synchronise()
    return (learner.tokens - tokens) / (time.perf_counter() - started)


def _streaming_rate(stream: Stream) -> float:
    tokens = 0
    started = time.perf_counter()
    while time.perf_counter() - started < ROUND_SECONDS:
        stream.step(tokens % len(stream.tokens))
        tokens += 1
    return tokens / (time.perf_counter() - started)


def _measurement(learner: NetworkLearner, purpose: str) -> Callable[[], float]:
    if purpose == "streaming":
        stream = Stream(learner.model, learner.task.codec, Turns())
        for token in range(learner.task.length):  # which fills attention's window
            stream.step(token % len(stream.tokens))
        return partial(_streaming_rate, stream)
    if purpose == "scaling":
        learner.warm_up()
    while learner.steps < STEPS_TO_RECORD:
        learner.advance(1)
    return partial(_training_rate, learner)


def time_steps(networks: Mapping[str, Settings], row: str, purpose: str) -> list[Timing]:
    """Time in interleaved rounds, so that a slow spell of the machine slows every network."""
    learners, measurements = {}, {}
    for label, settings in networks.items():
        with suppress(*UNMEASURABLE):
            settings.bytes_needed()
            learner = settings.learner()
            assert isinstance(learner, NetworkLearner)
            measurements[label] = _measurement(learner, purpose)
            learners[label] = learner

    rates: dict[str, list[float]] = {label: [] for label in learners}
    began = time.perf_counter()
    for done in range(ROUNDS):
        if done >= FEWEST_ROUNDS and time.perf_counter() - began > MOST_SECONDS:
            break
        for label, measure in measurements.items():
            rates[label].append(measure())
    return [
        Timing(
            label=label,
            task=row,
            purpose=purpose,
            length=learner.task.length,
            hidden=networks[label].used()["hidden"],
            params=learner.size,
            tokens_per_step=learner.tokens / learner.steps if learner.steps else 1,
            tokens_per_second=sorted(rates[label])[-KEPT_ROUNDS:],
            peak_bytes=learner.peak_bytes,
            machine=machine_of(networks[label])["machine"],
        )
        for label, learner in learners.items()
    ]


def _gradient_norms(settings: Settings, seed: int) -> list[float]:
    """How strongly the last answer's loss depends on each earlier input, before training, in float64."""
    probe = settings.but(length=GRADIENT_LAG, dropout=0.0)
    task = probe.load_task()
    architecture = probe.architecture
    assert isinstance(architecture, NetworkArchitecture)
    if isinstance(task, SyntheticTask):
        batch = task.sample(np.random.default_rng(seed), 4)
    else:
        batch = next(task.train_batches(4, seed))
    if task.readout == "steps":
        due = np.zeros(batch.inputs.shape[:2], bool)
        due[-1] = True
        batch = batch._replace(due=due, lengths=None, targets=batch.targets[-4:])
    with np.errstate(all="ignore"):
        dx = architecture.build(task, "numpy", seed).input_gradient(batch)
        norms = np.nan_to_num(np.linalg.norm(dx, axis=2).mean(axis=1))[::-1]
    return [float(f"{norm:.4g}") for norm in norms]


def gradient_decay(label: str, row: str, usual: Settings, chosen: Settings, seeds: list[int]) -> list[Gradient]:
    traces = []
    with suppress(*UNMEASURABLE):
        for tuned, settings in ((False, usual), (True, chosen)):
            init = settings.used().get("init", "its own")
            traces += [Gradient(label, row, tuned, init, norms=_gradient_norms(settings, seed)) for seed in seeds]
    return traces


def _networks(scored: list[Scored]) -> list[Scored]:
    return [run for run in scored if run.settings.architecture.is_network and run.status != "failed"]


def _remembers_the_length(settings: Settings) -> bool:
    """Whether what it carries along a stream grows with the length, as attention's keys do."""
    shapes = set()
    for length in (2, 4):
        at_length = settings.but(length=length)
        shapes.add(at_length.architecture.empty_model(at_length.load_task(), "numpy").body.state_shape(1))
    return len(shapes) > 1


def _timed_groups(scored: list[Scored], study: Study) -> Iterator[TimedGroup]:
    groups: dict[tuple[str, int], dict[str, Settings]] = defaultdict(dict)  # by row, and by lag if it has lags
    last_rows = {}  # of each task: the last point of its sweep
    for entry, settings, _ in _networks(scored):
        lag = settings.task.length if settings.load_task().threshold else 0
        groups[entry.row, lag].setdefault(entry.label, settings)
        last_rows[entry.task, entry.variant] = entry.row
    yield from (TimedGroup(networks, row, "scored") for (row, _), networks in groups.items())
    if not groups:
        return

    # Sizes and lengths are varied on a text, if the study has one; and on a task with lags only if it has no other.
    def unsuitable(group: tuple[str, int]) -> tuple[bool, bool]:
        return bool(group[1]), not next(iter(groups[group].values())).load_task().is_stream

    row, lag = min((group for group in groups if group[0] in last_rows.values()), key=unsuitable)
    networks = groups[row, lag]

    def all_with(**changes: int) -> dict[str, Settings]:
        return {label: settings.but(**changes) for label, settings in networks.items()}

    used = [settings.used() for settings in networks.values()]
    task = next(iter(networks.values())).load_task()
    widths = {values["hidden"] for values in used}
    if len(widths) > 1 and not any(values.get("tied") and values.get("vectors") for values in used):
        yield TimedGroup(all_with(hidden=min(widths)), row, "equal-hidden")
    if task.stretches and not task.needs_decoder:
        batch = {"batch": study.speed_batch} if study.speed_batch else {}
        for length in study.speed_lengths:
            if length >= getattr(task, "shortest", 1):
                yield TimedGroup(all_with(length=length, **batch), row, "scaling")
    if task.is_stream:
        longest = study.speed_lengths[-1:] if any(map(_remembers_the_length, networks.values())) else []
        for length in {task.length, *longest}:
            yield TimedGroup(all_with(length=length, batch=1), row, "streaming")


def time_all(scored: list[Scored], study: Study, pool: Workers) -> list[Timing]:
    """One group at a time, so that the rest of the pool is idle."""
    futures = (
        pool.submit(time_steps, group.networks, group.row, group.purpose) for group in _timed_groups(scored, study)
    )
    return [timing for future in futures for timing in result_of(future)]


def trace_all(scored: list[Scored], seeds: list[int], pool: Workers) -> list[Gradient]:
    """The runs are on the first task that can be stretched, each at the longest lag that it solved."""
    tasks = {run.entry.row: run.settings.load_task() for run in {run.entry.row: run for run in scored}.values()}
    networks = [run for run in _networks(scored) if (task := tasks[run.entry.row]).stretches and not task.needs_decoder]
    chosen: dict[str, Scored] = {}
    for run in sorted(networks, key=lambda run: run.settings.task.length):
        if run.entry.row == networks[0].entry.row and (run.status == "solved" or run.entry.label not in chosen):
            chosen[run.entry.label] = run
    futures = [
        pool.submit(gradient_decay, label, run.entry.row, run.entry.usual, run.settings, seeds[:GRADIENT_SEEDS])
        for label, run in chosen.items()
    ]
    return [trace for future in futures for trace in result_of(future)]
