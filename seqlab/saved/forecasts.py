"""A saved forecaster's answers: a row for each series and step ahead."""

from typing import Any

import numpy as np

from seqlab.datasets import Batch
from seqlab.datasets.jobs.series import SeriesCodec
from seqlab.datasets.readers.series import Numbers
from seqlab.errors import InputError

SERIES_AT_ONCE = 256


def forecast(model: Any, codec: SeriesCodec, numbers: Numbers) -> list[dict[str, Any]]:
    history, lengths = codec.history(list(numbers.series.values())), list(map(len, numbers.series.values()))
    lasts, names = np.cumsum(lengths) - 1, [codec.columns[n] for n in codec.targets]
    if (unknown := np.isnan(history.filled[lasts][:, codec.targets])).any():
        raise InputError(f"a series has no value of {names[unknown.any(axis=0).argmax()]!r} to go on from")
    groups = np.split(lasts, range(SERIES_AT_ONCE, len(lasts), SERIES_AT_ONCE))
    answers = np.concatenate([model.predict(Batch(codec.windows(history, own), np.empty(0))) for own in groups])
    if not np.isfinite(values := codec.forecasts(history, lasts, answers)).all():
        raise InputError("the forecast is not finite: the series is far outside the range that the model learnt from")
    margins = codec.in_own_units(np.array([codec.margins]))[0] if codec.margins else None

    rows, layout = [], numbers.layout
    for (series, start), length, own in zip(numbers.starts.items(), lengths, values):
        places = start + length - 1 + np.array(codec.ahead)
        times = layout.calendar.names(places) if layout.calendar else None
        for n, step in enumerate(codec.ahead):
            row: dict[str, Any] = {layout.id_column or "series": series} if series else {}
            row |= {layout.time_column or "time": times[n]} if times else {"steps_ahead": step}
            for column, name in enumerate(names):
                row[name] = value = float(own[n, column])
                if margins is not None:
                    row |= {
                        f"{name}_low": value - margins[n, column].item(),
                        f"{name}_high": value + margins[n, column].item(),
                    }
            rows.append(row)
    return rows
