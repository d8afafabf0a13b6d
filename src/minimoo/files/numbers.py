"""Parse numbers with units, thousands separators and either decimal mark."""

import polars as pl

from minimoo.files.context import ColumnFormat, ReadContext

CURRENCY = r"[A-Z]{0,2}\p{Sc}"
UNIT = rf"\s*{CURRENCY}\s*|\s*%|\s+[\p{{L}}°][\p{{L}}\d/]*$"
OTHER_MARK = {".": ",", ",": "."}
# The decimal mark of cells that are stored as numbers. It is valid beside either other mark and
# is never a thousands separator, so such cells keep their values among text.
EXACT_POINT = "\N{ARABIC DECIMAL SEPARATOR}"


def _build_pattern(mark: str) -> str:
    """Match a number with this decimal mark, grouped in thousands or, as in India, in lakhs."""
    separators, point = (OTHER_MARK[mark], " ", "'\u2019"), f"[{mark}{EXACT_POINT}]"
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:[{separator}]\d{{3}})+" for separator in separators)
    grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
    return rf"^[-+]?(?:(?:\d+|{grouped})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?$"


NUMBER = {mark: _build_pattern(mark) for mark in OTHER_MARK}


def format_cell(cell: object) -> str:
    text = str(cell)
    return text.removesuffix(".0").replace(".", EXACT_POINT) if isinstance(cell, float) else text


def cast_numbers(cells: pl.Series, mark: str | None = ".") -> pl.Series:
    """Return numbers that have no unit or grouping, and null for the other cells."""
    cells = cells.str.replace_many({",": ".", ".": ",", EXACT_POINT: "."}) if mark == "," else cells
    integers = cells.cast(pl.Int64, strict=False)
    return integers if integers.count() == cells.count() else cells.cast(pl.Float64, strict=False)


def is_number(cells: pl.Series) -> pl.Series:
    return split_units(cells)[0].str.contains("|".join(NUMBER.values()))


def split_units(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the magnitudes, with any minus sign in front, and the units."""
    text = cells.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-", literal=True)
    units = text.str.extract(UNIT, 0).str.strip_chars()
    return text.str.replace(UNIT, "").str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}"), units


def infer_decimal_mark(magnitudes: pl.Series) -> str | None:
    """Return the mark with which more cells are numbers; 1,234 is valid with either."""
    points, commas = (magnitudes.str.contains(NUMBER[mark]).sum() for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def parse_magnitudes(magnitudes: pl.Series, mark: str) -> pl.Series:
    valid = magnitudes.set(~magnitudes.str.contains(NUMBER[mark]), None)
    digits = valid.str.replace_all(rf"[^\d{mark}{EXACT_POINT}eE+-]", "")
    return cast_numbers(digits.str.replace(f"[,{EXACT_POINT}]", "."))


def parse_numbers(cells: pl.Series, file_mark: str | None, context: ReadContext) -> pl.Series:
    """Return numbers with the column's modal unit and decimal mark, and null for other cells."""
    magnitudes, units = split_units(cells)
    if not (mark := infer_decimal_mark(magnitudes) or file_mark):
        # Beside 987, 1,234 is grouped: with decimals, some cell would have one or two of them.
        mark = "," if magnitudes.str.contains(",", literal=True).any() else "."
        mark = OTHER_MARK[mark] if magnitudes.str.contains(r"^-?[1-9]\d*$").any() else mark
    is_valid = magnitudes.str.contains(NUMBER[mark])
    unit = next(iter(units.filter(is_valid).mode().sort()), None)
    # A currency symbol is optional, while 0.5 beside 50% is ambiguous.
    is_currency = pl.Series([unit], dtype=pl.String).str.contains(CURRENCY).any()
    is_valid &= units.eq_missing(unit) | (units.is_null() & is_currency)
    magnitudes = magnitudes.set(~is_valid, None)
    has_grouping = magnitudes.str.contains(OTHER_MARK[mark], literal=True).any()
    record_format(magnitudes, ColumnFormat(mark, has_grouping, unit), context)
    return parse_magnitudes(magnitudes, mark)


def record_format(cells: pl.Series, number_format: ColumnFormat, context: ReadContext) -> None:
    context.schema.formats[cells.name], mark = number_format, number_format.decimal_mark
    if unit := number_format.unit:
        context.add_note("Read numbers without their unit", f"{unit} in {cells.name!r}")
    if mark == "," and cells.str.contains(",", literal=True).any():
        context.add_note("Read commas as decimal marks", repr(cells.name))
    if mark and number_format.has_grouping:
        context.add_note(f"Read 1{OTHER_MARK[mark]}234 as 1234", repr(cells.name))
