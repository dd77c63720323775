"""Results with made-up scores, for the real report code to read."""

import pandas as pd

from seqlab.reports.results import MetricFacts, Results, TaskFacts

ORDER = TaskFacts("order", "memory", "", MetricFacts("accuracy", "accuracy", True, "percent"), 0.25, "guess", 0.99)
TEXT = TaskFacts("book", "text", "", MetricFacts("bpc", "bits per character", False, "linear"), 4.0, "unigram", None)
COMMON = {"role": "final", "init": "uniform", "params": 9, "hidden": 3, "peak_bytes": 9, "steps": 50, "max_steps": 100}
COMMON |= {
    "length": 10,
    "state_size": None,
    "curve": [],
    "settings": {},
    "library": "seqlab",
    "backend": "cpu",
    "arch": "",
    "baseline": 0.25,
    "round": 1,
    "tuning_budget": 8,
    "block_scores": [],
    "valid_score": 0.5,
    "solved_step": None,
}


def results_of(task, runs, timings=(), **facts):
    table = pd.DataFrame([COMMON | {"task": task.name} | run for run in runs])
    return Results("", list(table["label"].unique()), [task], table, list(timings), [], [], **facts)


def lag_run(label, lag, seed, solved):
    outcome = {"status": "solved", "solved_step": 10} if solved else {"status": "unsolved", "solved_step": None}
    return {"label": label, "length": lag, "seed": seed, "test_score": 1.0 if solved else 0.25} | outcome


def lag_runs(seeds=3, **solved):
    """For each architecture, how many seeds solve lags 10, 20 and so on."""
    return [
        lag_run(label, 10 * place, seed, seed < count)
        for label, counts in solved.items()
        for place, count in enumerate(counts, 1)
        for seed in range(seeds)
    ]


def score_runs(**scores):
    return [
        {"label": label, "seed": seed, "test_score": score, "status": "finished" if score else "diverged"}
        for label, own in scores.items()
        for seed, score in enumerate(own)
    ]
