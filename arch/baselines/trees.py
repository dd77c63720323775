"""Gradient-boosted trees. scikit-learn grows them; what is kept is arrays of nodes, which a small loop walks."""

from collections.abc import Iterable, Iterator
from typing import Any

import numba
import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.baselines.counted import real_steps
from seqlab.arch.baselines.linear import Classifier, Forecaster, Tuned, window_features
from seqlab.arch.models.network import Examples

ROUNDS = (10, 30, 100, 200)  # of boosting, among which validation data choose
MOST_ROWS = 60_000  # for one forest: an example with several outputs is a row for each
MOST_TREES = 2000  # a classifier grows one for each class in each round
STRETCHES = 4  # of a sequence, each with a mean of its own


@numba.njit
def _walk(x: Array, roots: Array, branches: Array, values: Array, sums: Array) -> None:
    """A node's branches are its feature, its left child and its right; a leaf has no children. Trees take turns."""
    for row in range(len(x)):
        for tree, node in enumerate(roots):
            while branches[node, 1]:
                is_left = x[row, branches[node, 0]] <= values[node]
                node = roots[tree] + branches[node, 1 if is_left else 2]
            sums[row, tree % sums.shape[1]] += values[node]


class Trees(Tuned):
    def _grow(self, forest: Any, x: Array, y: Array, more: dict[str, Array]) -> Iterator[None]:
        forest.set_params(early_stopping=False, random_state=0, min_samples_leaf=int(np.clip(len(x) // 30, 2, 20)))
        forest.fit(x, y)
        for rounds in ROUNDS:
            trees = [tree.nodes for round in forest._predictors[:rounds] for tree in round]
            nodes = np.concatenate(trees)
            self.tables = more | {
                "roots": np.cumsum([0, *map(len, trees[:-1])]),
                "branches": np.column_stack([nodes[key] for key in ("feature_idx", "left", "right")]).astype(np.int32),
                "values": np.where(nodes["is_leaf"], nodes["value"], nodes["num_threshold"]),
                "start": forest._baseline_prediction.ravel().astype(np.float64),
            }
            yield

    def _sums(self, x: Array) -> Array:
        sums = np.tile(self.tables["start"], (len(x), 1))
        _walk(np.ascontiguousarray(x, np.float64), *(self.tables[key] for key in ("roots", "branches", "values")), sums)
        return sums


def summary_features(batch: Examples) -> Array:
    """The summary of each feature of each sequence: its level, spread, ends, movement and rough shape."""
    real = real_steps(batch)
    lengths = real.sum(axis=0)
    x = np.where(real[..., None], batch.inputs, np.nan).astype(np.float64)
    changes = np.nan_to_num(np.diff(x, axis=0, prepend=x[:1]))
    mean = np.nanmean(x, axis=0)
    last = x[lengths - 1, np.arange(len(lengths))]
    parts = [mean, np.nanstd(x, axis=0), np.nanmin(x, axis=0), np.nanmax(x, axis=0), x[0], last, last - x[0]]
    parts += [np.abs(changes).sum(axis=0) / lengths[:, None], np.abs(changes).max(axis=0)]
    parts += [np.nanargmax(x, axis=0) / lengths[:, None], np.nanargmin(x, axis=0) / lengths[:, None]]
    parts.append(np.sum((x[1:] - mean) * (x[:-1] - mean) < 0, axis=0) / lengths[:, None])  # crossings of the mean
    stretch = STRETCHES * np.arange(len(x))[:, None] // lengths
    for n in range(STRETCHES):
        inside = (stretch == n)[..., None]
        parts.append(np.where(inside, x, 0).sum(axis=0) / np.maximum(inside.sum(axis=0), 1))
    return np.hstack([*parts, lengths[:, None]])


class TreeClassifier(Trees, Classifier):
    def features(self, batch: Examples) -> Array:
        return summary_features(batch)

    def fits(self, batches: Iterable[Examples]) -> Iterator[None]:
        from sklearn.ensemble import HistGradientBoostingClassifier

        x, y = self._dense_examples(batches)
        rounds = int(np.clip(MOST_TREES // self.classes, 1, ROUNDS[-1]))
        yield from self._grow(HistGradientBoostingClassifier(max_iter=rounds), x, y, {"seen": np.unique(y)})

    def outputs(self, batch: Examples) -> Array:
        sums = self._sums(self.features(batch))
        outputs = np.full((len(sums), self.classes), -1e4)
        seen = self.tables["seen"]
        outputs[:, seen] = 0
        outputs[:, seen[-sums.shape[1] :]] = sums  # of two classes, only the second has trees
        return outputs


class TreeRegressor(Trees, Forecaster):
    """One forest serves all the outputs: it is told which target and which step ahead is asked for."""

    def __init__(self, outputs: int, targets: int, constant: slice | None) -> None:
        """`constant` is as in `window_features`; without it, the inputs are whole sequences."""
        self.asked = np.column_stack(np.divmod(np.arange(outputs), targets))
        self.constant = constant

    def features(self, batch: Examples) -> Array:
        return summary_features(batch) if self.constant is None else window_features(batch, self.constant)

    def fits(self, batches: Iterable[Examples]) -> Iterator[None]:
        from sklearn.ensemble import HistGradientBoostingRegressor

        x, y = self._dense_examples(batches)
        known = np.argwhere(~np.isnan(y))
        most = min(MOST_ROWS, 300 * MOST_ROWS // x.shape[1])
        examples, outputs = known[np.sort(np.random.default_rng(0).permutation(len(known))[:most])].T
        rows = np.hstack([x[examples], self.asked[outputs]])
        yield from self._grow(HistGradientBoostingRegressor(max_iter=ROUNDS[-1]), rows, y[examples, outputs], {})

    def outputs(self, batch: Examples) -> Array:
        x = self.features(batch)
        x = np.hstack([x, np.empty((len(x), 2))])
        answers = []
        for asked in self.asked:
            x[:, -2:] = asked
            answers.append(self._sums(x))
        return np.hstack(answers)

    def predict(self, batch: Examples) -> Array:
        return self.outputs(batch)
