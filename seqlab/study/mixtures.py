"""Mix a study's language models, from the token losses that their runs stored."""

import hashlib
from collections.abc import Mapping

import numpy as np

from seqlab.arch.baselines.mixing import mixed_losses, mixture_weights
from seqlab.datasets.metrics import Answers
from seqlab.run.record import Record, UsedSettings
from seqlab.settings.resolved import Settings
from seqlab.settings.task import TaskSettings
from seqlab.study.file import Mixture
from seqlab.study.job import Finished, Job
from seqlab.study.store import RunStore, job_key

COPY_SEEDS = 1_000_000  # a model's second copy in a mixture has its seed raised by this, and so on


def member_jobs(mixture: Mixture, chosen: Mapping[str, Settings], seed: int) -> list[Job]:
    """`chosen` has each architecture's scored settings."""
    copies = [mixture.of[:n].count(label) for n, label in enumerate(mixture.of)]
    return [
        Job(chosen[label].but(seed=seed + copy * COPY_SEEDS), scored=True) for label, copy in zip(mixture.of, copies)
    ]


def mix(mixture: Mixture, jobs: list[Job], store: RunStore) -> str:
    """Store the record of the mixture of these finished jobs, and return its key."""
    keys = [job_key(job) for job in jobs]
    settings = jobs[0].settings
    members = [store.read(key).record for key in keys]
    task = settings.load_task()
    scores = dict.fromkeys(("valid", "test"))
    recipe = None
    if all(member.test_score is not None for member in members):
        stored = [store.losses(key) for key in keys]
        weights = mixture_weights(np.stack([by_split["valid"] for by_split in stored]))
        for split in ("valid", "test"):
            losses = mixed_losses(np.stack([by_split[split] for by_split in stored]), weights)
            scores[split] = task.measure(split, Answers(losses, losses[:0], losses[:0]))[task.metric.name]
        recipe = " + ".join(f"{weight:.2f} {label}" for weight, label in zip(weights, mixture.of))
    about_the_task = {key: value for key, value in settings.used().items() if key in TaskSettings.descriptions()}
    summed = ("params", "steps", "tokens", "train_seconds", "compile_seconds")
    record = Record(
        settings=UsedSettings(arch="mixture", seed=settings.seed, **about_the_task),
        status="finished" if recipe else "diverged",
        valid_score=scores["valid"],
        test_score=scores["test"],
        solved_step=None,
        peak_bytes=max(member.peak_bytes for member in members),
        curve=[],
        mixture=recipe,
        **members[0].model_dump(include={"task", "length", "checksum", "metric", "baseline"}),
        **{key: sum(getattr(member, key) for member in members) for key in summed},
    )
    key = hashlib.sha256(repr((keys, mixture.of)).encode()).hexdigest()[: len(keys[0])]
    store.save(key, Finished(record, {}, store.read(keys[0]).machine))
    return key
