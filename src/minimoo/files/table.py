"""The result of reading a file, and the normalization and lookup of its column names."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import polars as pl

from minimoo.files.context import ReadContext, Schema
from minimoo.files.numbers import EXACT_POINT
from minimoo.validation import format_brief, format_suggestions


@dataclass(frozen=True, eq=False)
class Table:
    """A file's columns, each an integer, float, Boolean, String, Date or Datetime."""

    frame: pl.DataFrame
    labels: tuple[str, ...] = ()  # the columns that a Mulan XML file names
    notes: tuple[str, ...] = ()  # the reader's assumptions, in sentences for the user
    empty: tuple[str, ...] = ()  # the columns omitted from `frame` because they have no values
    schema: Schema = field(default_factory=Schema)

    def column(self, name: str, allow_empty: bool = False) -> str:
        """Return the name in `frame` of the column that a user typed as `name`."""
        names = {column: column for column in [*self.frame.columns, *self.empty]}
        folded = set(map(fold_name, names))
        names |= {a: n for a, n in self.schema.get_aliases().items() if fold_name(a) not in folded}
        match = names[find_name("column", name, names)]
        if match in self.empty and not allow_empty:
            raise ValueError(f"Column {match!r} has no values. Fill it in, or choose another.")
        return match


def find_name(kind: str, query: str, known: Collection[str]) -> str:
    """Return `query` if it is known, else the one name that differs only in case and spaces."""
    matches = [query] if query in known else [n for n in known if fold_name(n) == fold_name(query)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        options = " or ".join(map(repr, matches))
        raise ValueError(f"The {kind} {format_brief(query)} could be {options}. Type it exactly.")
    by_folded = {fold_name(name): name for name in known}
    nearest = difflib.get_close_matches(fold_name(query), by_folded, n=1)
    hint = format_suggestions(by_folded[nearest[0]] if nearest else query, known)
    raise ValueError(f"Unknown {kind} {format_brief(query)}. {hint}")


def normalize_name(name: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", name).split()).replace(EXACT_POINT, ".")
    # Polars would interpret these names as column patterns.
    return name + "_" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def fold_name(name: str) -> str:
    return normalize_name(unicodedata.normalize("NFKC", name)).casefold()


def deduplicate_names(header: Sequence[str], context: ReadContext) -> list[str]:
    """Number empty names by position and duplicates by count, avoiding the names in use."""
    names = [normalize_name(name) for name in header]
    used, counts = set(names), Counter[str]()
    for index, name in enumerate(names):
        counts[name] += 1
        if not name or counts[name] > 1:
            name = f"{name}_{counts[name]}" if name else f"column_{index + 1}"
            while name in used:
                name += "_"
            used.add(name)
            context.add_note("Named columns that had no name of their own", repr(name))
            names[index] = name
    return names
