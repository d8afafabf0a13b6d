"""Weka's ARFF files, dense and sparse."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import arff
import polars as pl

from minimoo.files.context import ColumnFormat, ReadContext
from minimoo.files.dates import drop_midnight, parse_with_pattern
from minimoo.files.limits import check_size
from minimoo.files.table import deduplicate_names
from minimoo.files.text import read_utf8
from minimoo.files.words import parse_booleans
from minimoo.validation import format_brief

ATTRIBUTE = re.compile(r"""(?i)@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(\w*)(.*)""")
QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
COMMENT = re.compile(rf"({QUOTED})|(?:(?<!\S)%|%(?![,}}\d]|$)).*")  # but 50% is a value
# liac-arff has no dates, and it would truncate an "integer", whose fraction Weka keeps.
PARSED_TYPES = {"date": "string", "integer": "numeric"}
# From the letters of Java's SimpleDateFormat to the directives of strptime.
DIRECTIVES = {a: f"%{b}" for a, b in zip("yYMdDHkhmsSaEzZX", "YYmdjHHIMSfpaZzz", strict=True)}
DIRECTIVES |= {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"}


def read_arff(path: Path, context: ReadContext) -> pl.DataFrame:
    lines = read_utf8(path, context).decode().split("\n")
    lines = [(COMMENT.sub(r"\1", line) if "%" in line else line).strip() for line in lines]
    declarations = []
    for index, line in enumerate(lines):
        if match := ATTRIBUTE.match(line):
            declarations.append(match)
            kind = PARSED_TYPES.get(match[2].lower(), match[2] + match[3])
            lines[index] = f"@attribute {match[1]} {kind}"
        elif line[:9].lower() == "@relation":
            lines[index] = "@relation unused"
        elif line.endswith(",") and re.sub(QUOTED, "", line).count(",") == len(declarations):
            lines[index] = line[:-1]
    attributes, columns = _parse_lines(lines)
    names = deduplicate_names([name for name, _ in attributes], context)
    typed = []
    for index, ((_, kind), declaration) in enumerate(zip(attributes, declarations, strict=True)):
        column, declared_type = next(columns).alias(names[index]), declaration[2].lower()
        if isinstance(kind, list):
            column = _decode_nominal(column, kind)
        elif declared_type == "date" and declaration[3]:
            column = _parse_declared_dates(column, declaration[3].strip(), context)
        typed.append(column.cast(pl.Categorical) if declared_type == "string" else column)
    return pl.DataFrame(typed)


def _parse_lines(lines: list[str]) -> tuple[list[tuple[str, Any]], Iterator[pl.Series]]:
    """Return the attributes and the columns, in which a nominal value is its declared index."""
    data = [line for line in lines if line and line[0] != "@"]
    is_sparse = all(line.startswith("{") for line in data)
    unread = iter(lines)  # locates an error, since the library numbers only those of the header
    try:
        return_type = arff.LOD_GEN if is_sparse else arff.DENSE_GEN
        content = arff.load(unread, encode_nominal=True, return_type=return_type)
        check_size(len(data), len(attributes := content["attributes"]))
        rows = list(content["data"])
    except arff.ArffException as error:
        line = len(lines) - len(list(unread))
        cause = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
        location = f"{cause} in line {line:,}, {lines[line - 1][:60]!r}"
        raise ValueError(f"The file is not valid ARFF: {location}. Correct that line.") from None
    dtypes = [pl.String() if kind == "STRING" else pl.Float64() for _, kind in attributes]
    if not is_sparse:
        pairs = zip(zip(*rows, strict=True), dtypes, strict=True)
        return attributes, (pl.Series(values, dtype=dtype) for values, dtype in pairs)
    entries: list[dict[int, Any]] = [{} for _ in dtypes]
    for row_index, row in enumerate(rows):
        for column_index, value in row.items():
            entries[column_index][row_index] = value
    return attributes, (  # an omitted value is 0, which is a nominal attribute's first value
        pl.repeat(0 if dtype.is_numeric() else None, len(rows), dtype=dtype, eager=True).scatter(
            list(values), pl.Series(list(values.values()), dtype=dtype)
        )
        for values, dtype in zip(entries, dtypes, strict=True)
    )


def _decode_nominal(indices: pl.Series, declared: list[str]) -> pl.Series:
    values = pl.Series(indices.name, declared, pl.String)
    booleans = values == "1" if set(declared) == {"0", "1"} else parse_booleans(values)
    values = values.cast(pl.Categorical) if booleans.has_nulls() else booleans
    return values.gather(indices.cast(pl.UInt32))


def _parse_declared_dates(cells: pl.Series, declared: str, context: ReadContext) -> pl.Series:
    unquoted = declared[1:-1].replace("\\", "") if declared[0] in "'\"" else declared
    tokens = [match[0] for match in re.finditer(r"'[^']*'|(.)\1*", unquoted)]
    pattern = "".join(DIRECTIVES.get(t) or DIRECTIVES.get(t[0]) or t.strip("'") for t in tokens)
    parsed = {c: parse_with_pattern(c, pattern) for c in dict.fromkeys(cells.drop_nulls())}
    if invalid := [cell for cell, timestamp in parsed.items() if timestamp is None]:
        mismatch = f"{format_brief(invalid[0])} does not match the declared date pattern {declared}"
        raise ValueError(f"In column {cells.name!r}, {mismatch}. Correct the cell or the pattern.")
    context.schema.formats[cells.name] = ColumnFormat(date_pattern=pattern)
    return drop_midnight(pl.Series(cells.name, list(map(parsed.get, cells)), pl.Datetime("us")))
