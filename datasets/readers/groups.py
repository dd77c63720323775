"""The column that names each example's person, device or other group, which must stay on one side of a split."""

from collections.abc import Collection, Sequence

from seqlab.datasets.readers.header import is_id, plain
from seqlab.datasets.readers.table import Table, column_number
from seqlab.errors import InputError

GROUP_WORDS = {"subject", "person", "patient", "participant", "user", "speaker", "author", "customer", "device"}
GROUP_WORDS |= {"machine", "engine", "session", "group", "animal", "student", "reviewer", "writer"}
FEWEST_GROUPS = 6  # fewer are likelier to be a category


def is_named_as_a_group(name: str) -> bool:
    words = [word for word in plain(name).split() if word not in ("id", "name", "no", "number")]
    return len(words) == 1 and words[0].removesuffix("id") in GROUP_WORDS


def find_groups(
    table: Table, given: str | None, taken: Collection[int | None], examples: Sequence[Sequence[int]], by_name: bool
) -> tuple[int | None, list[str] | None, list[str]]:
    """The column, each example's group, and notes. `examples` has the rows of each.

    With `by_name`, values alone do not make a column the group, and it is only pointed out.
    """

    def groups_in(column: int) -> list[str] | None:
        found = [{table.cells[column][row] for row in rows} for rows in examples]
        return [str(values.pop()) for values in found] if all(len(values) == 1 for values in found) else None

    if given is not None:
        if (groups := groups_in(column := column_number(given, table.columns))) is None:
            raise InputError(f"{table.name}: {given!r} changes within one example, so it cannot name its group")
        return column, groups, [f"Each value of {table.columns[column]!r} stays on one side of the split."]

    likely = {}
    for n, name in enumerate(table.columns):
        is_words = not all(str(cell).lstrip("+-").replace(".", "", 1).isdecimal() for cell in table.cells[n][:100])
        is_named = is_named_as_a_group(name)
        if n in taken or not (is_words or is_named or is_id(name)) or (groups := groups_in(n)) is None:
            continue
        if (3 if is_named else FEWEST_GROUPS) <= len(set(groups) - {""}) <= 0.9 * len(groups):
            likely[n] = groups
    chosen = [n for n in likely if is_named_as_a_group(table.columns[n])] or ([] if by_name else list(likely))
    names = " or ".join(repr(table.columns[n]) for n in chosen or likely)
    if len(chosen) > 1:
        raise InputError(
            f"{table.name}: {names} may name groups that must stay on one side of the split; "
            "say which with --set group_column=NAME, or --set ignore=NAME"
        )
    if chosen:
        note = f"Each value of {names} stays on one side of the split; to split at random, --set ignore=NAME."
        return chosen[0], likely[chosen[0]], [note]
    note = f"Not used: {names}. If that is a person or the like, keep each to one side with --set group_column=NAME."
    return None, None, [note] if likely else []
