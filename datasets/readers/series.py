"""A table as series over time. A missing value, row or date keeps its place, as NaN."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seqlab.datasets.jobs.calendar import DAY, Calendar, as_dates, find_calendar
from seqlab.datasets.jobs.notation import notation_of
from seqlab.datasets.jobs.series import SeriesLayout
from seqlab.datasets.metrics import Array
from seqlab.datasets.readers.columns import repeats
from seqlab.datasets.readers.hints import Hints
from seqlab.datasets.readers.roles import Roles
from seqlab.datasets.readers.table import Table, column_names, column_number
from seqlab.datasets.readers.time_columns import first_hour, follows_the_calendar
from seqlab.errors import InputError

MOST_COLUMNS, MOST_CATEGORIES = 1000, 50
MOST_MISSING = 10  # rows for each that is there; more is likelier to be a mistyped date
MOST_MISSING_IF_SORTED = 3
FEWEST_FOR_A_STEP = 5  # rows, from which new data's own step is believed


class Numbers(NamedTuple):
    columns: list[str]
    targets: list[str]
    layout: SeriesLayout
    series: dict[str, Array]  # by id: (rows, the columns and then a 0 or 1 for each value of each category)
    starts: dict[str, int]  # each one's first place on the calendar

    @property
    def values(self) -> Array:
        return np.concatenate(list(self.series.values()))[:, : len(self.columns)]


def series_rows(table: Table, hints: Hints) -> tuple[Numbers, list[str]]:
    roles = Roles(table, hints)
    series = sorted({*roles.numeric, *([] if roles.label_given is None else [roles.label_given])} - {roles.id})
    if not series:
        listed = ", ".join(map(repr, table.columns))
        raise InputError(f"{table.name}: no column holds texts or a series ({listed}); name one with --text-column")
    if len(series) > MOST_COLUMNS:
        raise InputError(f"{table.name} has {len(series):,} columns of numbers; the limit is {MOST_COLUMNS:,}")
    names = [name if table.columns.count(name) == 1 else f"{name} ({n + 1})" for n, name in enumerate(table.columns)]
    categories = [n for n in roles.categories if n != roles.id and len(set(table.cells[n])) <= MOST_CATEGORIES]
    layout = SeriesLayout(
        time_column=",".join(names[n] for n in roles.time_parts.values()) or None,
        time_parts={names[n]: part for part, n in roles.time_parts.items()} if len(roles.time_parts) > 1 else {},
        first_hour=first_hour(table, roles.time_parts),
        id_column=None if roles.id is None else names[roles.id],
        categories={names[n]: sorted({cell.casefold() for cell in table.cells[n]} - {""}) for n in categories},
    )
    known = [] if roles.label_given is not None else _known_from_the_date(roles, series)
    targets = [names[n] for n in series if roles.label_given in (None, n) and n not in known]
    numbers, notes = _read(roles, Numbers([names[n] for n in series], targets, layout, {}, {}), series)
    if layout.categories:
        notes.append(f"Read as categories: {', '.join(map(repr, layout.categories))}.")
    if known:
        notes.append(f"Read but not forecast, since the date gives them: {', '.join(repr(names[n]) for n in known)}.")
    used = {*series, *categories, *roles.time_parts.values(), roles.id}
    if unused := [repr(name) for n, name in enumerate(table.columns) if n not in used]:
        notes.append(f"Not used: {', '.join(unused)}.")
    return numbers, [*notes, f"The series to forecast: {', '.join(map(repr, targets))}."]


def _known_from_the_date(roles: Roles, series: list[int]) -> list[int]:
    """Such as a weekday's number. To forecast it would flatter the score."""
    few = [n for n in series if roles.dated and len(series) > 1 and repeats(roles.table.cells[n])]
    dates = as_dates(roles.times(list(roles.groups().values())).seconds) if few else np.empty(0)
    known = [n for n in few if follows_the_calendar(roles.numbers(n), dates)]
    return known if len(known) < len(series) else []


def series_like(table: Table, hints: Hints, columns: list[str], layout: SeriesLayout) -> Numbers:
    """More of the series that a model learnt from. Columns go by name; only a lone one may have another."""
    folded = [name.casefold() for name in table.columns]
    named_columns = {
        key: name
        for key in ("time_column", "id_column")
        if (name := getattr(layout, key)) and set(column_names(name.casefold(), folded)) <= set(folded)
    }
    roles = Roles(table, replace(hints, kind="forecasting", label_column=None, **named_columns))
    if len(columns) == 1 and columns[0].casefold() not in folded and len(roles.numeric) == 1:
        series = roles.numeric
    else:
        series = [_numbered(name, table) for name in columns]
    return _read(roles, Numbers(columns, [], layout, {}, {}), series)[0]


def _numbered(name: str, table: Table) -> int:
    repeated, _, number = name.removesuffix(")").rpartition(" (")
    if name not in table.columns and table.columns.count(repeated) > 1 and number.isdecimal():
        return int(number) - 1
    if name.casefold() not in map(str.casefold, table.columns):
        raise InputError(f"{table.name} lacks the column {name!r}; it has {', '.join(map(repr, table.columns))}")
    return column_number(name, table.columns)


def _read(roles: Roles, empty: Numbers, series: list[int]) -> tuple[Numbers, list[str]]:
    table = roles.table
    layout = replace(empty.layout, notation=None)
    groups = roles.groups()
    notes = list[str]()
    columns = [roles.numbers(n) for n in series]
    for name, choices in layout.categories.items():
        cells = np.array([cell.casefold() for cell in table.cells[_numbered(name, table)]])
        columns += [cells == choice for choice in choices]
    values = np.column_stack(columns)
    calendar = None
    phases = dict[str, float]()
    places = {name: np.arange(len(rows)) for name, rows in groups.items()}
    if roles.id is not None:
        notes.append(f"There are {len(groups):,} series, by {table.columns[roles.id]!r}.")
    if roles.time is not None:
        times, zone, remark = roles.times(list(groups.values()))
        if roles.dated and len(roles.time_parts) == 1:
            layout = replace(layout, notation=notation_of(roles.time_cells, as_dates(times).tolist()))
        ordered = {name: roles.in_time_order(rows, times) for name, rows in groups.items()}
        moved = any((np.diff(rows) < 0).any() for rows in ordered.values())
        where = " and ".join(repr(table.columns[n]) for n in roles.time_parts.values())
        notes.append(f"Time is in {where}{'; the rows were sorted by it' if moved else ''}. {remark}".strip())
        groups = dict(sorted(ordered.items()))
        calendar = _calendar([times[rows] for rows in groups.values()], roles.dated, layout.calendar)
        if not calendar and (phases := _phases({name: times[rows] for name, rows in groups.items()})):
            for name, rows in groups.items():
                times[rows] -= phases[name]
            calendar = find_calendar([times[rows] for rows in groups.values()], roles.dated)
        if calendar:
            calendar = replace(calendar, zone=zone)
            places = {name: np.asarray(calendar.places(times[rows])) for name, rows in groups.items()}
        else:
            notes.append("The times keep no regular step, so the rows are taken as equal steps.")
    elif len(table.columns) == 1:
        places[""] = _places_of_lines(np.array(table.lines))

    filled = {}
    for name, rows in groups.items():
        offsets = places[name] - places[name][0]
        is_shuffled = len(set(np.sign(np.diff(rows)))) > 1  # sorting must not tell another story
        if offsets[-1] > (MOST_MISSING_IF_SORTED if is_shuffled else MOST_MISSING) * len(rows) + 100:
            gap = int(np.diff(offsets).argmax())
            raise InputError(
                f"{table.name}: {offsets[gap + 1] - offsets[gap] - 1:,} steps are missing between lines "
                f"{table.lines[rows[gap]]} and {table.lines[rows[gap + 1]]}; correct the times, or take the rows as "
                "equal steps with --set ignore=NAME"
            )
        filled[name] = np.full((offsets[-1] + 1, values.shape[1]), np.nan)
        filled[name][offsets] = values[rows]
    numbers = empty._replace(
        layout=replace(layout, calendar=calendar, phases=phases),
        series=filled,
        starts={name: int(places[name][0]) for name in filled},
    )
    if missing := int(np.isnan(numbers.values).sum()):
        absent = len(numbers.values) - len(values)
        notes.append(
            f"{missing:,} values are missing{f', in {absent:,} rows that are absent' if absent else ''}. "
            "Each keeps its place, is filled from the past, and is never scored."
        )
    return numbers, notes


def _calendar(times: list[Array], dated: bool, known: Calendar | None) -> Calendar | None:
    """`known` is the one that a model learnt on, whose step these times must keep."""
    found = find_calendar(times, dated)
    if not known or (known.unit != "number") != dated:
        return found
    places = [known.places(moments) for moments in times]
    steps = np.concatenate([np.diff(found) if found is not None else [0] for found in places])
    is_on_it = steps.all()
    is_in_doubt = dated and max(map(len, times)) >= FEWEST_FOR_A_STEP and not (is_on_it and 1 in steps)
    if found and is_in_doubt and (found.unit, found.step) != (known.unit, known.step):
        raise InputError(
            f"these rows are {found.step_text} apart, and the model learnt from rows {known.step_text} apart"
        )
    return known if is_on_it else found


def _phases(times: dict[str, Array]) -> dict[str, float]:
    """Weekly series may each have their own day. Empty unless all have one step, which is shorter than a month."""
    steps = {float(np.diff(moments).min()) for moments in times.values() if len(moments) > 1}
    if len(times) < 2 or len(steps) != 1 or (step := steps.pop()) > 27 * DAY:
        return {}
    start = min(moments[0] for moments in times.values())
    return {name: float((moments[0] - start) % step) for name, moments in times.items()}


def _places_of_lines(lines: Array) -> Array:
    """In a lone column, an empty line is a missing value; unless there is one after every value."""
    return (lines - lines[0]) // max(1, int(np.gcd.reduce(np.diff(lines)))) if len(lines) > 1 else lines - lines[0]
