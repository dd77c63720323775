"""How often the real report code names a winner on made-up results. Run it for the table in the manual."""

import numpy as np
from made_up import ORDER, TEXT, lag_run, results_of, score_runs

from seqlab.reports.tables.headline import task_row

ROWS, CHANCES = 1000, (0.9, 0.6, 0.5, 0.2)


def named_a_winner(task, runs):
    row = task_row(results_of(task, runs), task)
    return any(entry.best for entry in row.entries) or "is clearly ahead" in row.verdict


def climb(rng, label, seeds, chances, luck_lasts=False):
    """With `luck_lasts`, a seed that fails one lag fails all harder ones."""
    runs, luck = [], rng.random(seeds)
    for place, chance in enumerate(chances, 1):
        solved = (luck if luck_lasts else rng.random(seeds)) < chance
        runs += [lag_run(label, 10 * place, seed, own) for seed, own in enumerate(solved)]
        if 2 * solved.sum() <= seeds:
            break
    return runs


def share_named(seeds, labels, gap=0.0, ladder=False, luck_lasts=False, rows=ROWS):
    """The first architecture is ahead by `gap` standard deviations."""
    rng = np.random.default_rng(seeds)

    def runs():
        if ladder:
            return [run for label in labels for run in climb(rng, label, seeds, CHANCES, luck_lasts)]
        return score_runs(**{label: rng.normal(2 - 0.1 * gap * (label == "A"), 0.1, seeds) for label in labels})

    return np.mean([named_a_winner(ORDER if ladder else TEXT, runs()) for _ in range(rows)])


if __name__ == "__main__":
    for case in (
        {"labels": "AB"},
        {"labels": "ABCD"},
        {"labels": "AB", "ladder": True},
        {"labels": "ABCD", "ladder": True},
        {"labels": "ABCD", "ladder": True, "luck_lasts": True},
        {"labels": "AB", "gap": 2},
        {"labels": "ABCD", "gap": 2},
    ):
        print(case, *(f"{share_named(seeds, **case):.1%}" for seeds in (3, 5, 10)), flush=True)
