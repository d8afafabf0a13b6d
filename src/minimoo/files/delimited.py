"""CSV and TSV files."""

import io
import re
import statistics
from pathlib import Path
from typing import Any

import clevercsv
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from clevercsv.dialect import SimpleDialect
from pyarrow import csv

from minimoo.files import limits
from minimoo.files.context import ReadContext
from minimoo.files.text import read_utf8

DELIMITERS = ",;\t|"


def read_delimited(path: Path, context: ReadContext) -> pl.DataFrame:
    """Return String columns in which an empty cell is '' and one past its row's end is null."""
    data = read_utf8(path, context)
    stream = io.BytesIO(data)
    lines = stream.readlines(20_000) + [stream.readline() for _ in range(5)]
    if (index := data.find(b'\\"', stream.tell()) if b"\\" in data else -1) > 0:  # a late escape
        stream.seek(data.rfind(b"\n", 0, index) + 1)
        lines.append(stream.readline())
    sample = b"".join(lines).decode().replace("\0", "")
    dialect = clevercsv.Sniffer().sniff(sample, list(DELIMITERS)) or SimpleDialect(",", '"', "")
    delimiter = context.match_delimiter(sample) or dialect.delimiter or ","
    schema, prior = context.schema, context.prior
    is_apostrophe = dialect.quotechar == "'" and sample.count("'") > sample.count('"')
    escape = dialect.escapechar if dialect.escapechar and dialect.escapechar.isascii() else ""
    if delimiter == prior.delimiter:
        is_apostrophe, escape = prior.quote == "'", prior.escape or escape
    for quote in "'\"" if is_apostrophe else '"':
        if (normalized := _normalize_quotes(data, lines, delimiter, quote, escape)) is not None:
            break
    schema.delimiter, schema.quote, schema.escape = delimiter, quote, escape
    options = {"delimiter": delimiter, "quote_char": quote, "escape_char": escape or False}
    options["ignore_empty_lines"] = False
    width = _parse_csv(b"".join(lines) + b"\n", 1, options).num_columns
    # Arrow fills every column of a blank line, so a spare one tells it from a row of empty cells.
    columns = _parse_csv(normalized or b"\n", width + bool(prior.columns), options).columns
    if not data.isascii() or any(c.encode() in data for c in " \t\"'".replace(delimiter, "")):
        columns = [pc.utf8_trim_whitespace(columns.pop(0)) for _ in range(len(columns))]
    return pl.DataFrame({str(index): column for index, column in enumerate(columns)})


def _normalize_quotes(
    data: bytes, lines: list[bytes], delimiter: str, quote: str, escape: str
) -> bytes | None:
    """Return `data` such that only quoted cells start with `quote`; None if it is an apostrophe.

    A literal quote (a ditto mark, `"Best Of" Live`) gets a leading space, which is trimmed later.
    """
    d, q, e = (re.escape(character) for character in (delimiter, quote, escape))
    if escape:  # Arrow would also remove it before an ordinary character, as in C:\new
        data = re.sub(f"({e}[{e}{q}{d}\n])|{e}".encode(), lambda m: m[1] or m[0] * 2, data)
    is_conventional = quote == '"' and delimiter in ",;"
    body = f"[^{q}]" if is_conventional else f"[^{q}{d}\n]"
    cell = f"{q}(?:(?:[^{q}{d}\n]|{q}{q})(?:{body}|{q}{q})*)?{q}| *(?:[^{q}{d}\n ][^{d}\n]*)?"
    regular = rf"\A(?:(?:{cell})(?:[{d}\n]|\z))*\z"
    separator, mark = delimiter.encode(), quote.encode()
    if mark not in data or (not escape and pc.match_substring_regex(data, regular).as_py()):
        return data
    counts = [line.count(separator) for line in lines if separator in line and mark not in line]
    delimiter_count = statistics.mode(counts or [-1])
    opening = re.compile(f"(?<![^{d}\n]) *{q}([^{d}\n]*)(?=(.*))".encode())
    escaped = f"|{e}." if escape else ""
    quoted = re.compile(f"(?s) *{q}(?:[^{q}{e}]|{q}{q}{escaped})*+{q} *(?![^{d}\n])".encode())
    chunks, position, multiline_end = [], 0, 0
    while start := opening.search(data, position):
        match, is_ditto = quoted.match(data, start.start()), not start[1].strip()
        if match and match.end() > start.end() and (is_ditto or not is_conventional):
            # Two literal quotes pair up by chance if their lines are complete rows without quoting.
            begin = data.rfind(b"\n", 0, start.start()) + 1
            spanned = data[begin : data.find(b"\n", match.end()) % (len(data) + 1)].split(b"\n")
            if spanned[0].count(separator) == spanned[-1].count(separator) == delimiter_count:
                match = match if begin < multiline_end else None  # unless it continues a row
        multiline_end = match.end() if match and b"\n" in match[0] else multiline_end
        if not match and quote == "'":
            return None
        if not match and is_conventional and not is_ditto and mark not in start[1] + start[2]:
            raise ValueError(
                f"The quotes do not pair up in line {data.count(b'\n', 0, start.start()) + 1:,}. "
                'Close each quoted cell, and write a quote inside one as "".'
            )
        chunks += [data[position : start.start()], match[0].lstrip() if match else b" " + start[0]]
        position = (match or start).end()
    return b"".join([*chunks, data[position:]])


def _parse_csv(data: bytes, width: int, options: dict[str, Any]) -> pa.Table:
    """Parse into `width` columns, and again into more if a row is longer."""
    limits.check_size(data.count(b"\n") if width * len(data) > limits.MAX_CELLS else 1, width)
    names, widths = [str(index) for index in range(width)], dict[int, str]()
    parsing = csv.ParseOptions(**options, newlines_in_values=True, pad_short_rows=True)
    parsing.invalid_row_handler = lambda row: widths.setdefault(row.actual_columns, "skip")
    reading = csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24)
    types = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False)
    table = csv.read_csv(pa.BufferReader(data), reading, parsing, types)
    return _parse_csv(data, max(widths), options) if widths else table
