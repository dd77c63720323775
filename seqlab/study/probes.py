"""What a study measures besides scores: speed and bytes, with nothing else running, and the gradient's decay."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from seqlab.arch import Model, get_backend
from seqlab.datasets import Batch, SyntheticTask
from seqlab.footprint import training_peak
from seqlab.models import build_model, bytes_needed, is_counted
from seqlab.reports.results import Gradient, Timing
from seqlab.settings import Settings
from seqlab.study.file import Study
from seqlab.study.protocol import machine_of
from seqlab.study.workers import Workers
from seqlab.tasks import load_task
from seqlab.trainer import Trainer

ROUNDS, FEWEST_ROUNDS = 7, 3
ROUND_SECONDS, MOST_SECONDS = 0.004, 1.0  # the shortest round for a model; and for all, when to stop early
GRADIENT_LAG, GRADIENT_SEEDS = 200, 3


class Scored(NamedTuple):
    label: str
    task: str
    settings: Settings
    status: str


def _generator(trainer: Trainer) -> Callable[[], None]:
    """One sequence, a token a call, once as many have been read as the model was trained on at a time."""
    model, token = trainer.model, Batch(np.zeros((1, 1), np.intp), np.empty(0), continues=True)
    assert isinstance(model, Model)
    model.predict(Batch(np.zeros((trainer.settings.length, 1), np.intp), np.empty(0)))

    def generate() -> None:
        model.probabilities(token)
        trainer.steps, trainer.tokens = trainer.steps + 1, trainer.tokens + 1

    return generate


def time_steps(entrants: Mapping[str, Settings], task: str, purpose: str) -> list[Timing]:
    """Time whole training steps in interleaved rounds, so that a slow spell of the machine slows every entrant."""
    trainers, peaks, work = {}, {}, {}
    for label, settings in entrants.items():
        loaded = load_task(settings)
        with suppress(MemoryError):  # too large to time is no reason to lose the study
            bytes_needed(settings, loaded)
            peaks[label] = 0 if purpose == "generating" else training_peak(settings, loaded)
            trainer = Trainer(settings, loaded)
            work[label] = _generator(trainer) if purpose == "generating" else trainer.step
            work[label]()
            trainers[label] = trainer

    rates: dict[str, list[float]] = {label: [] for label in trainers}
    began = time.perf_counter()
    for done in range(ROUNDS):
        if done >= FEWEST_ROUNDS and time.perf_counter() - began > MOST_SECONDS:
            break
        for label, trainer in trainers.items():
            trainer.model.backend.synchronise()
            tokens, started = trainer.tokens, time.perf_counter()
            while time.perf_counter() - started < ROUND_SECONDS or trainer.tokens == tokens:
                work[label]()
            trainer.model.backend.synchronise()
            rates[label].append((trainer.tokens - tokens) / (time.perf_counter() - started))
    return [
        Timing(
            label=label,
            task=task,
            purpose=purpose,
            length=trainer.settings.length,
            hidden=trainer.settings.hidden or 0,
            params=trainer.model.size,
            tokens_per_step=trainer.tokens / trainer.steps,
            tokens_per_second=rates[label],
            peak_bytes=peaks[label],
            machine=machine_of(trainer.settings)["machine"],
        )
        for label, trainer in trainers.items()
    ]


def gradient_decay(label: str, task: str, settings: Settings, seeds: list[int]) -> list[Gradient]:
    """How strongly the last answer's loss depends on each earlier input, before training, in float64."""
    traces = []
    for tuned, init in ((False, "uniform"), (True, settings.init)):
        for seed in seeds:
            probe = settings.but(length=GRADIENT_LAG, init=init, seed=seed, dropout=0.0)
            loaded = load_task(probe)
            batch = (
                loaded.sample(np.random.default_rng(seed), 4)
                if isinstance(loaded, SyntheticTask)
                else next(loaded.train_batches(4, seed))
            )
            if loaded.readout == "steps":
                due = np.zeros(batch.inputs.shape[:2], bool)
                due[-1] = True
                batch = batch._replace(due=due, targets=batch.targets[-len(due[-1]) :])
            model = build_model(probe, loaded, get_backend("numpy"))
            assert isinstance(model, Model)
            with np.errstate(all="ignore"):
                dx = model.input_gradient(batch)
                norms = np.nan_to_num(np.linalg.norm(dx, axis=2).mean(axis=1))[::-1]
            traces.append(Gradient(label, task, tuned, init, [float(f"{norm:.4g}") for norm in norms]))
    return traces


def _entrants(scored: list[Scored]) -> dict[tuple[str, int], dict[str, Settings]]:
    """The networks on each task; and where it has lags, on each lag."""
    heats: dict[tuple[str, int], dict[str, Settings]] = defaultdict(dict)
    for label, task, settings, status in scored:
        if not is_counted(settings) and status != "failed":
            heats[task, settings.length if load_task(settings).threshold else 0].setdefault(label, settings)
    return heats


def time_all(scored: list[Scored], study: Study, pool: Workers) -> list[Timing]:
    """One heat at a time, so that the rest of the pool is idle."""
    if not (scored_heats := _entrants(scored)):
        return []
    heats = [(entrants, task, "scored") for (task, _), entrants in scored_heats.items()]
    # Sizes and lengths are varied on real data, where the study has any.
    task, lag = next((heat for heat in scored_heats if not heat[1]), next(iter(scored_heats)))
    entrants = scored_heats[task, lag]
    hidden = min(settings.hidden or 1 for settings in entrants.values())
    if any(settings.hidden != hidden for settings in entrants.values()) and not any(
        s.tied and s.vectors for s in entrants.values()
    ):
        heats.append(({label: s.but(hidden=hidden) for label, s in entrants.items()}, task, "equal-hidden"))
    loaded = load_task(next(iter(entrants.values())))
    for length in study.speed_lengths if loaded.stretches and loaded.kind != "translation" else ():
        if length >= getattr(loaded, "shortest", 1):
            heats.append(
                (
                    {label: s.but(length=length, batch=study.speed_batch or s.batch) for label, s in entrants.items()},
                    task,
                    "scaling",
                )
            )
    if loaded.kind == "text":
        for length in {
            next(iter(entrants.values())).length,
            *study.speed_lengths[-1:] * any(s.arch == "transformer" for s in entrants.values()),
        }:
            heats.append(({label: s.but(length=length, batch=1) for label, s in entrants.items()}, task, "generating"))
    return [timing for heat in heats for timing in pool.submit(time_steps, *heat).result()]


def trace_all(scored: list[Scored], seeds: list[int], pool: Workers) -> list[Gradient]:
    """On the first task that can be stretched, with each network's settings at the longest lag that it solved."""
    networks = [
        run
        for run in scored
        if not is_counted(run.settings) and run.status != "failed" and load_task(run.settings).stretches
    ]
    networks = [run for run in networks if load_task(run.settings).kind != "translation"]
    chosen: dict[str, Scored] = {}
    for run in sorted(networks, key=lambda run: run.settings.length):
        if run.task == networks[0].task and (run.status == "solved" or run.label not in chosen):
            chosen[run.label] = run
    futures = [pool.submit(gradient_decay, *run[:3], seeds[:GRADIENT_SEEDS]) for run in chosen.values()]
    return [trace for future in futures for trace in future.result()]
