"""What the reader inferred. Saved models pickle `Schema` and `ColumnFormat`: add fields only."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ColumnFormat:
    decimal_mark: str | None = None
    has_grouping: bool = False  # thousands separators
    unit: str | None = None
    day_first: bool | None = None
    has_dotted_dates: bool = False  # whether `day_first` describes 31.01.2024 or 31/01/2024
    date_pattern: str | None = None  # for `strptime`


@dataclass
class Schema:
    encoding: str | None = None  # only if neither ASCII nor Unicode
    delimiter: str | None = None
    quote: str = '"'
    escape: str = ""
    sheet: str | None = None
    columns: Sequence[str] = ()  # by position in the file; "" for an unnamed empty column
    header: Sequence[str] | None = None  # its cells; empty if absent, None for Parquet and ARFF
    second_header: Sequence[str] = ()  # the cells of the skipped row next to the header
    footer_labels: Sequence[str] = ()
    index_columns: Sequence[str] = ()  # of pandas
    formats: dict[str, ColumnFormat] = field(default_factory=dict)

    def get_aliases(self) -> dict[str, str]:
        """Map each unique cell of the second header row to its column's name."""
        pairs = zip(self.second_header, self.columns, strict=False)
        return {a: name for a, name in pairs if a and name and self.second_header.count(a) == 1}


@dataclass
class ReadContext:
    schema: Schema = field(default_factory=Schema)  # filled in by each stage of the reader
    prior: Schema = field(default_factory=Schema)  # of an earlier file; overrides sniffing
    match_delimiter: Callable[[str], str | None] = lambda _sample: None  # overrides sniffing
    notes: dict[str, list[str]] = field(default_factory=dict)

    def add_note(self, statement: str, *subjects: str) -> None:
        """Subjects of one statement share a sentence, so a wide file has no more notes."""
        self.notes.setdefault(statement, []).extend(subjects)

    def format_notes(self) -> tuple[str, ...]:
        notes = self.notes.items()
        return tuple(f"{text}: {format_list(s)}." if s else f"{text}." for text, s in notes)


def format_list(items: Sequence[str], max_count: int = 5) -> str:
    suffix = f" and {len(items) - max_count:,} more" if len(items) > max_count else ""
    return ", ".join(items[:max_count]) + suffix
