"""How often a saved forecaster's 90% intervals hold what comes next. Run it for the table in the manual."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import seqlab

HORIZON = 12


def walk(rng, rows):
    return 100 + rng.standard_normal(rows).cumsum()


def trend(rng, rows):
    return 50 + 0.5 * np.arange(rows) + 5 * np.sin(np.arange(rows) * np.pi / 6) + 2 * rng.standard_normal(rows)


def counts(rng, rows):
    return rng.poisson(3, rows)


WORLDS = {
    "a random walk": {"only": walk},
    "a trend with a season": {"only": trend},
    "counts": {"only": counts},
    "two walks, a thousandfold apart": {"small": walk, "large": lambda rng, rows: 1000 * walk(rng, rows)},
}


def coverage(world, repeats, rows=120, arch="linear", **settings):
    """For each series, the share that was held at each step ahead."""
    rng, held = np.random.default_rng(0), {name: [] for name in world}
    dates = pd.date_range("2000-01", periods=rows, freq="MS")
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(repeats):
            series = {name: draw(rng, rows + HORIZON) for name, draw in world.items()}
            past = pd.concat(pd.DataFrame({"date": dates, "shop": name, "y": y[:rows]}) for name, y in series.items())
            seqlab.train(arch, data=past, horizon=HORIZON, save=Path(folder, "model"), **settings)
            answers = pd.DataFrame(seqlab.load(Path(folder, "model")).predict(past))
            for name, y in series.items():
                own = answers[answers["shop"] == name] if len(world) > 1 else answers
                held[name].append((own["y_low"].to_numpy() <= y[rows:]) & (y[rows:] <= own["y_high"].to_numpy()))
    return {name: np.mean(own, axis=0) for name, own in held.items()}


if __name__ == "__main__":
    for title, world in WORLDS.items():
        for name, shares in coverage(world, repeats=200).items():
            print(
                title, name, f"{shares.mean():.1%}", " ".join(f"{share:.0%}" for share in shares), sep=" | ", flush=True
            )
