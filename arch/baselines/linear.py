"""Logistic and ridge regression. scikit-learn fits them; what is kept is only a matrix and a bias."""

import warnings
from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from seqlab.arch.backends import Array
from seqlab.arch.baselines.counted import Counted, real_steps
from seqlab.arch.models.network import Examples
from seqlab.errors import InputError

INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)  # each fit starts from the one before
RIDGE_PENALTIES = (1e4, 1e3, 1e2, 10.0, 1.0, 0.1, 1e-2, 1e-4)
MOST_WEIGHTS, MOST_NUMBERS = 3_000_000, 30_000_000  # beyond these, rare features or some examples are left out
MOST_ITERATIONS = 100


class Tuned(Counted):
    """It can be fitted in several ways, on features that it makes of each example."""

    def fit(self, batches: Iterable[Examples]) -> None:
        deque(self.fits(batches), maxlen=0)

    @abstractmethod
    def fits(self, batches: Iterable[Examples]) -> Iterator[None]:
        """Fit it in each way in turn, for validation data to choose between."""

    @abstractmethod
    def features(self, batch: Examples) -> Any:
        """(examples, features)."""

    @abstractmethod
    def outputs(self, batch: Examples) -> Array:
        """(examples, outputs)."""

    def _dense_examples(self, batches: Iterable[Examples]) -> tuple[Array, Array]:
        """If they are too many for memory: every second one, or every fourth, and so on."""
        kept: list[tuple[Array, Array]] = []
        every, numbers = 1, 0
        for batch in batches:
            kept.append((self.features(batch)[::every].copy(), batch.targets[::every]))
            if (numbers := numbers + kept[-1][0].size) > MOST_NUMBERS and len(kept[-1][0]) > 1:
                kept = [(x[::2].copy(), y[::2]) for x, y in kept]
                every = 2 * every
                numbers = numbers // 2
        return np.concatenate([x for x, _ in kept]), np.concatenate([y for _, y in kept])


class Linear(Tuned):
    def outputs(self, batch: Examples) -> Array:
        return self.features(batch) @ self.tables["W"] + self.tables["b"]


class Classifier(Tuned):
    """Its outputs are logits. With no `classes`, its one output is the answer."""

    def __init__(self, classes: int) -> None:
        self.classes = classes

    def probabilities(self, batch: Examples) -> Array:
        outputs = self.outputs(batch).astype(np.float64)
        powers = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)

    def predict(self, batch: Examples) -> Array:
        return super().predict(batch) if self.classes else self.outputs(batch)

    def evaluate(self, batch: Examples) -> tuple[Array, Array]:
        if not self.classes:
            answers = self.outputs(batch)
            return np.sum((answers - batch.targets) ** 2, axis=1), answers
        p = self.probabilities(batch)
        return -np.log(np.maximum(p[np.arange(len(p)), batch.targets], 1e-30)), p.argmax(axis=1)


class Logistic(Linear, Classifier):
    """With no `classes`, it is ridge regression on the same features."""

    def _fit_each(self, x: Any, y: Array, penalties: Iterable[float], more: dict[str, Array]) -> Iterator[None]:
        from sklearn.linear_model import LogisticRegression, Ridge

        if not self.classes:
            for penalty in RIDGE_PENALTIES[1:-1]:
                fitted = Ridge(penalty).fit(x, y.ravel())
                self.tables = more | {"W": fitted.coef_[:, None], "b": np.array([fitted.intercept_])}
                yield
            return
        regression = LogisticRegression(max_iter=MOST_ITERATIONS, warm_start=True)
        for regression.C in penalties:
            W = np.zeros((x.shape[1], self.classes), np.float32)
            b = np.full(self.classes, -1e4, np.float32)
            if len(seen := np.unique(y)) > 1:
                with warnings.catch_warnings(action="ignore"):  # validation judges a fit that has not converged
                    regression.fit(x, y)
                b[seen] = 0
                fitted = seen[-len(regression.coef_) :]  # of two classes, only the second has weights
                W[:, fitted] = regression.coef_.T
                b[fitted] = regression.intercept_
            self.tables = more | {"W": W, "b": b}
            yield


class TextLogistic(Logistic):
    """Logistic regression on the TF-IDF of words and of pairs of words."""

    def __init__(self, classes: int, vocabulary: int) -> None:
        super().__init__(classes)
        self.vocabulary = vocabulary

    def _terms(self, batch: Examples) -> tuple[Array, Array]:
        """Each word and pair as one number, and the example that it is in."""
        ids = batch.inputs.astype(np.int64)
        real = real_steps(batch)
        pairs = (1 + ids[:-1]) * self.vocabulary + ids[1:]
        return np.concatenate([ids[real], pairs[real[1:]]]), np.concatenate(
            [np.nonzero(real)[1], np.nonzero(real[1:])[1]]
        )

    def _counts(self, terms: Array, owners: Array, examples: int, known: Array) -> Any:
        from scipy.sparse import csr_array

        columns = np.minimum(np.searchsorted(known, terms), len(known) - 1)
        found = known[columns] == terms
        places = owners[found].astype(np.int32), columns[found].astype(np.int32)
        return csr_array((np.ones(found.sum(), np.float32), places), (examples, len(known)))

    def features(self, batch: Examples) -> Any:
        from sklearn.feature_extraction.text import TfidfTransformer

        terms, owners = self._terms(batch)
        weighting = TfidfTransformer(sublinear_tf=True)
        weighting.idf_ = self.tables["idf"]
        return weighting.transform(self._counts(terms, owners, batch.inputs.shape[1], self.tables["terms"]), copy=False)

    def fits(self, batches: Iterable[Examples]) -> Iterator[None]:
        from sklearn.feature_extraction.text import TfidfTransformer

        terms, owners = [], []
        labels = list[int]()
        for batch in batches:
            batch_terms, batch_owners = self._terms(batch)
            terms.append(batch_terms)
            owners.append(len(labels) + batch_owners)
            labels += batch.targets.tolist()
        known, uses = np.unique(np.concatenate(terms), return_counts=True)
        commonest = np.argsort(-uses, kind="stable")[: MOST_WEIGHTS // max(1, self.classes)]
        known = np.sort(known[commonest[uses[commonest] >= min(2, int(uses.max()))]])
        counts = self._counts(np.concatenate(terms), np.concatenate(owners), len(labels), known)
        weighting = TfidfTransformer(sublinear_tf=True).fit(counts)
        tables = {"terms": known, "idf": weighting.idf_}
        yield from self._fit_each(weighting.transform(counts), np.array(labels), INVERSE_PENALTIES[1:], tables)


class SequenceLogistic(Logistic):
    """Logistic regression on the numbers themselves. A sequence of another length is stretched to fit."""

    def __init__(self, classes: int, length: int) -> None:
        super().__init__(classes)
        self.length = length

    def features(self, batch: Examples) -> Array:
        lengths = real_steps(batch).sum(axis=0)
        steps = np.round(np.linspace(0, 1, self.length) * (lengths[:, None] - 1)).astype(np.intp)
        return batch.inputs[steps, np.arange(len(lengths))[:, None]].reshape(len(lengths), -1)

    def fits(self, batches: Iterable[Examples]) -> Iterator[None]:
        x, y = self._dense_examples(batches)
        yield from self._fit_each(x, y, (0.01, *INVERSE_PENALTIES), {})


class Forecaster(Counted):
    def probabilities(self, batch: Examples) -> Array:
        raise InputError("this model predicts numbers, not classes")

    def evaluate(self, batch: Examples) -> tuple[Array, Array]:
        answers = self.predict(batch)
        return np.nansum((answers - batch.targets) ** 2, axis=1), answers


def window_features(batch: Examples, constant: slice) -> Array:
    """A window as one row. The features `constant` are the same at every step, and are taken once."""
    changing = np.delete(batch.inputs, constant, axis=2).swapaxes(0, 1)
    return np.hstack([changing.reshape(len(changing), -1), batch.inputs[-1, :, constant]], dtype=np.float64)


class Ridge(Linear, Forecaster):
    """Ridge regression on a window of a series."""

    def __init__(self, constant: slice) -> None:
        self.constant = constant

    def features(self, batch: Examples) -> Array:
        return window_features(batch, self.constant)

    def fits(self, batches: Iterable[Examples]) -> Iterator[None]:
        from sklearn import linear_model

        x, y = self._dense_examples(batches)
        known = ~np.isnan(y)
        groups = [(known.all(axis=1), np.arange(y.shape[1]))]
        if groups[0][0].mean() < 0.5:  # too few examples are whole, so each output learns from those that have it
            groups = [(is_known, np.array([n])) for n, is_known in enumerate(known.T) if is_known.any()]
        for penalty in RIDGE_PENALTIES:
            W, b = np.zeros((x.shape[1], y.shape[1])), np.zeros(y.shape[1])
            for rows, outputs in groups:
                with warnings.catch_warnings(action="ignore"):
                    fitted = linear_model.Ridge(penalty, copy_X=False).fit(x[rows], y[rows][:, outputs])
                W[:, outputs] = fitted.coef_.reshape(len(outputs), -1).T
                b[outputs] = fitted.intercept_
            self.tables = {"W": W, "b": b}
            yield

    def predict(self, batch: Examples) -> Array:
        return self.outputs(batch)


class Seasonal(Forecaster):
    """The value a whole number of seasons ago. Its window is one season, in which a change of 1 shows as `gain`."""

    def __init__(self, season: int, ahead: list[int], targets: list[int], gain: float) -> None:
        self.steps = (np.array(ahead) - 1) % season
        self.targets = targets
        self.gain = gain
        self.tables = {}

    def fit(self, batches: Iterable[Examples]) -> None:
        """There is nothing to learn."""

    def predict(self, batch: Examples) -> Array:
        return batch.inputs[self.steps][..., self.targets].swapaxes(0, 1).reshape(batch.inputs.shape[1], -1) / self.gain
