"""Parse dates and timestamps."""

from datetime import UTC, datetime, timedelta

import polars as pl

from minimoo.files.context import ColumnFormat
from minimoo.validation import format_brief

MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
YEAR = r"(?:\d{4}|\d\d)"
DATE = (  # 1.2.10 is a version
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]{YEAR}|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[-/. ]+{MONTH}[-/., ]+{YEAR}|{MONTH}[. ]+\d\d?,? {YEAR}"
)
TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
ZONE = r"z|utc|gmt|[-+]\d\d(?::?\d\d)?"
TIMESTAMP = rf"(?i-u)^(?P<date>{DATE})(?:[t, ]+(?P<time>{TIME}) ?(?P<zone>{ZONE})?)?$"
TIME_FORMATS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p"]
DOTTED_DATE = r"^\d\d?\.\d\d?\."


def is_date(cells: pl.Series) -> pl.Series:
    return cells.str.contains(TIMESTAMP)


def infer_date_format(cells: pl.Series) -> ColumnFormat:
    """Infer the order of day and month from the dates that start with two numbers."""
    dates = cells.str.extract(r"^\d\d?[-/.]\d\d?[-/.]\d+", 0).unique(maintain_order=True)
    by_day, by_month = _parse_days(dates, True), _parse_days(dates, False)
    is_dotted = dates.str.contains(DOTTED_DATE)  # by convention, these have the day first
    is_tie = by_day.null_count() == by_month.null_count()
    if is_tie and len(ambiguous := dates.filter((by_day != by_month) & ~is_dotted)):
        raise ValueError(
            f"Column {cells.name!r} has dates such as {format_brief(ambiguous[0])}, and nothing "
            "shows whether the day or the month is first. Write them year first, as in 2024-01-31."
        )
    day_first = None if is_tie and not is_dotted.any() else by_day.count() >= by_month.count()
    return ColumnFormat(day_first=day_first, has_dotted_dates=is_dotted.all())


def parse_dates(cells: pl.Series, day_first: bool | None) -> pl.Series:
    """Return timestamps in UTC, and null where a cell is not a date."""
    if cells.str.contains(r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?$").all():  # fast path
        iso = cells.str.replace(" ", "T", literal=True)
        return iso.str.to_datetime("%FT%T%.f", time_unit="us", strict=False, cache=False)
    date, time, zone = cells.str.extract_groups(TIMESTAMP).struct.unnest()
    compact = time.str.replace(" ", "", literal=True)
    times = pl.select(pl.coalesce(compact.str.to_time(f, strict=False) for f in TIME_FORMATS))
    elapsed = times.to_series().cast(pl.Duration("us"))
    days = _parse_days(date.set(time.is_not_null() & elapsed.is_null(), None), day_first)
    hhmm = zone.str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False).fill_null(0)
    offset = hhmm.sign() * (hhmm.abs() // 100 * 60 + hhmm.abs() % 100) * 60_000_000
    return days + elapsed.fill_null(timedelta()) - offset.cast(elapsed.dtype)


def parse_with_pattern(cell: str, pattern: str) -> datetime | None:
    try:
        timestamp = datetime.strptime(cell, pattern)
    except ValueError:
        return None
    return timestamp.astimezone(UTC).replace(tzinfo=None) if timestamp.tzinfo else timestamp


def drop_midnight(timestamps: pl.Series) -> pl.Series:
    return timestamps.dt.date() if (timestamps == timestamps.dt.date()).all() else timestamps


def _parse_days(cells: pl.Series, day_first: bool | None) -> pl.Series:
    dashed = cells.str.replace_all("[-/., ]+", "-").str.replace("(?i)sept-", "sep-")
    orders = ["%m-%d-" if day_first is False else "%d-%m-", "%d-%B-", "%B-%d-"]
    # %Y would read 24 as the year 24, so it applies only to four digits.
    forms = [(r"^\d{4}", "%Y-%m-%d"), *((r"\d{4}$", order + "%Y") for order in orders)]
    forms += [(r"-\d\d$", order + "%y") for order in orders]
    guarded = [(dashed.set(~dashed.str.contains(guard), None), form) for guard, form in forms]
    attempts = [subset.str.to_date(form, strict=False) for subset, form in guarded]
    return pl.select(pl.coalesce(attempts).cast(pl.Datetime("us"))).to_series()
