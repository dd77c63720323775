"""The times at which a series should have a row, from which its gaps and its future dates follow."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from seqlab.datasets.metrics import Array

HOUR = 3600.0
DAY = 24 * HOUR  # times are seconds since 1970, unless they are plain numbers
SLACK = 0.05  # of a step, by which a row may be off its time: clocks change in spring and autumn
CYCLES_SEEN = 3  # before an hour or a weekday with no row is taken to be closed


def as_dates(times: Array) -> Array:
    return np.round(times * 1000).astype("datetime64[ms]")


def _months(times: Array) -> Array:
    return as_dates(times).astype("datetime64[M]").astype(float)


@dataclass(frozen=True)
class Calendar:
    unit: Literal["number", "second", "month"]
    origin: float  # the time of place 0, in units
    step: float
    cycle: int = 1  # steps in a week or a day, of which
    open: tuple[int, ...] = (0,)  # these have rows: business days, say
    day: int = 1  # of the month, where 31 is its last
    zone: str = ""  # whose clock the times are on, such as +05:30

    @property
    def step_text(self) -> str:
        units = {"month": 1.0} if self.unit == "month" else {"day": DAY, "hour": HOUR, "minute": 60, "second": 1}
        name = next((name for name, size in units.items() if self.step >= size), "second")
        return f"{self.step / units[name]:g} {name}{'' if self.step == units[name] else 's'}"

    def places(self, times: Array) -> Array | None:
        """Each time's number on this calendar. None if they are not all on it."""
        exact = ((_months(times) if self.unit == "month" else times) - self.origin) / self.step
        cycles, slots = np.divmod(np.round(exact).astype(np.int64), self.cycle)
        if np.abs(exact - np.round(exact)).max() > SLACK or not np.isin(slots, self.open).all():
            return None
        return cycles * len(self.open) + np.searchsorted(self.open, slots)

    def names(self, places: Array) -> list[str]:
        cycles, slots = np.divmod(places, len(self.open))
        times = self.origin + self.step * (cycles * self.cycle + np.array(self.open)[slots])
        if self.unit == "number":
            return [f"{time:.12g}" for time in times]
        if self.unit == "month":
            months = times.astype(np.int64).astype("datetime64[M]")
            last_days = (months + np.timedelta64(1, "M")).astype("datetime64[D]") - np.timedelta64(1, "D")
            dates = np.minimum(months.astype("datetime64[D]") + np.timedelta64(self.day - 1, "D"), last_days)
            return list(map(str, dates))
        unit = "D" if self.step % DAY == self.origin % DAY == 0 else "s" if self.step % 1 == 0 else "ms"
        return [
            str(date).replace("T", " ") + self.zone * (unit != "D")
            for date in as_dates(times).astype(f"datetime64[{unit}]")
        ]


def _commonest_step(series: list[Array]) -> float:
    steps, counts = np.unique(np.concatenate([np.diff(times) for times in series]).round(6), return_counts=True)
    return float(steps[counts.argmax()])


def find_calendar(series: list[Array], dated: bool) -> Calendar | None:
    """`series` has each one's times, rising. None if they keep no regular step."""
    times = np.concatenate(series)
    if len(times) == len(series) or (step := _commonest_step(series)) <= 0:
        return None
    calendar = Calendar("second" if dated else "number", float(times.min()), step)
    if dated and step >= 27.5 * DAY and all(np.diff(_months(times)).all() for times in series):
        days = (as_dates(times).astype("datetime64[D]") - as_dates(times).astype("datetime64[M]")).astype(int) + 1
        monthly = _commonest_step([_months(times) for times in series])
        calendar = Calendar(
            "month", float(_months(times).min()), monthly, day=31 if days.min() != days.max() >= 30 else int(days.max())
        )
    elif dated:
        ticks = np.round((times - calendar.origin) / step).astype(np.int64)
        for period in (7 * DAY, DAY):
            if period > step and period % step == 0 and np.ptp(times) >= (CYCLES_SEEN - 0.5) * period:
                cycle = int(period // step)
                calendar = Calendar("second", calendar.origin, step, cycle, tuple(np.unique(ticks % cycle).tolist()))
                if len(times) >= CYCLES_SEEN * len(calendar.open):
                    break
                calendar = Calendar("second", calendar.origin, step)
    places = [calendar.places(times) for times in series]
    return calendar if all(found is not None and np.diff(found).all() for found in places) else None
