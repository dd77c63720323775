"""How far a forecast is likely to be off, from the errors of earlier ones. All are in units of a typical change."""

import numpy as np
from scipy.special import stdtrit

from seqlab.datasets.metrics import Array

COVERAGE = 0.9
PLENTY = 100  # independent validation errors, from which their own quantile is sure enough
FITTED = 4  # about so many of the independent errors are used up by the fit, and by the choice among fits
TINY = 1e-30
PRIOR_ERRORS = 4  # with the spread of all series, which are counted among each one's own


def _mean_square(errors: Array, axis: int | tuple[int, ...] = 0) -> Array:
    return np.ma.masked_invalid(errors**2).mean(axis=axis).filled(np.nan)


def spreads(errors: Array, series: Array, count: int) -> Array:
    """(series, targets): how large each one's errors are beside all. `errors` is (examples, steps ahead, targets)."""
    squares = errors**2 / np.fmax(_mean_square(errors), TINY)
    sums, counts = np.full((2, count, errors.shape[2]), float(PRIOR_ERRORS))
    np.add.at(sums, series, np.nansum(squares, axis=1) / errors.shape[1])
    np.add.at(counts, series, np.mean(~np.isnan(squares), axis=1))
    return np.sqrt(sums / counts)


def margins(train: Array, valid: Array) -> Array:
    """(steps ahead, targets): half the width of an interval; NaN where there is no error to go by.

    Where errors grow with the step ahead, forecasts h steps ahead share most of theirs, and only about one in h is
    news. If that leaves few validation errors, the training errors count too, and the interval is Student's, which
    widens for how little is known.
    """
    in_train, in_valid = (np.sum(~np.isnan(errors), axis=0) for errors in (train, valid))
    of_train = np.maximum(_mean_square(train), TINY)
    of_valid = _mean_square(valid)
    ahead = np.arange(1, valid.shape[1] + 1)[:, None]
    overlap = np.clip((of_train / of_train[0]) ** 2, 1, ahead)

    # A model fits its training rows better than new ones. One ratio serves all steps, and trusts the nearer ones more.
    weights = in_valid / ahead
    ratio = np.nansum(weights * of_valid / of_train, axis=0) / np.maximum(weights.sum(axis=0), TINY)
    independent = np.maximum((in_train + in_valid) / overlap, 2)
    variance = np.maximum(ratio, 1) * of_train * (1 + FITTED / independent)
    found = stdtrit(independent, (1 + COVERAGE) / 2) * np.sqrt(variance)
    for step, target in np.argwhere(in_valid / overlap >= PLENTY):
        found[step, target] = np.nanquantile(np.abs(valid[:, step, target]), COVERAGE, method="higher")
    return found
