"""A saved forecaster's answers: a row for each series and step ahead."""

from datetime import datetime
from typing import Any

import numpy as np

from seqlab.datasets import Batch
from seqlab.datasets.jobs.notation import in_notation
from seqlab.datasets.jobs.series import SeriesCodec, SeriesLayout
from seqlab.datasets.readers.series import Numbers
from seqlab.datasets.task import NO_TARGETS
from seqlab.errors import InputError

SERIES_AT_ONCE = 256


def forecast(model: Any, codec: SeriesCodec, numbers: Numbers) -> list[dict[str, Any]]:
    history = codec.history(numbers.series)
    lengths = list(map(len, numbers.series.values()))
    lasts = np.cumsum(lengths) - 1
    names = [codec.columns[n] for n in codec.targets]
    if (unknown := np.isnan(history.filled[lasts][:, codec.targets])).any():
        raise InputError(f"a series has no value of {names[unknown.any(axis=0).argmax()]!r} to go on from")
    groups = np.split(lasts, range(SERIES_AT_ONCE, len(lasts), SERIES_AT_ONCE))
    answers = np.concatenate(
        [model.predict(Batch(codec.windows(history, lasts_of_group), NO_TARGETS)) for lasts_of_group in groups]
    )
    if not np.isfinite(
        found := np.stack(codec.with_intervals(history, lasts, answers, list(numbers.series)), -1)
    ).all():
        raise InputError("the forecast is not finite: the series is far outside the range that the model learnt from")
    rows = []
    layout = numbers.layout
    taken = {*codec.columns, layout.id_column, layout.time_column}
    keys = [[name, *(_unused(f"{name}_{end}", taken) for end in ("low", "high"))] for name in names]
    for (series, start), length, forecast in zip(numbers.starts.items(), lengths, found):
        places = start + length - 1 + np.array(codec.ahead)
        times = layout.times(series, places)
        for n, step in enumerate(codec.ahead):
            row: dict[str, Any] = {layout.id_column or "series": series} if series else {}
            row |= _time_fields(times[n], layout, _unused("time", taken)) if times else {"steps_ahead": step}
            for target_keys, values in zip(keys, forecast[n].tolist()):
                row |= dict(zip(target_keys, values))
            rows.append(row)
    return rows


def _unused(name: str, taken: set[str | None]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _time_fields(time: str, layout: SeriesLayout, whole: str) -> dict[str, Any]:
    """A time goes back as it came: in its column's notation; or in several columns, and then also as a `whole`."""
    if layout.notation and layout.calendar and layout.calendar.unit != "number":
        time = in_notation(datetime.fromisoformat(time), layout.notation)
    if not layout.time_parts or not layout.calendar or layout.calendar.unit == "number":
        return {layout.time_column or whole: time}
    if list(layout.time_parts.values()) == ["date", "clock"]:
        return {next(iter(layout.time_parts)): time}
    date = datetime.fromisoformat(time)
    parts = {
        "date": date.date().isoformat(),
        "clock": date.time().isoformat(),
        "year": date.isocalendar().year if "week" in layout.time_parts.values() else date.year,
        "quarter": (date.month + 2) // 3,
        "month": date.month,
        "week": date.isocalendar().week,
        "day": date.day,
        "hour": date.hour + layout.first_hour,
        "minute": date.minute,
    }
    return {whole: time} | {name: parts[part] for name, part in layout.time_parts.items()}
