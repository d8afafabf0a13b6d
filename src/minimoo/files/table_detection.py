"""Detect the header and the data rows in a grid of text."""

import re
import statistics
from dataclasses import dataclass

import polars as pl

from minimoo.files.context import ReadContext
from minimoo.files.dates import is_date
from minimoo.files.numbers import EXACT_POINT, is_number
from minimoo.files.table import deduplicate_names
from minimoo.files.words import is_missing
from minimoo.validation import format_brief

HEAD_ROWS, TAIL_ROWS = 60, 20  # the non-empty rows searched for the header and for a footer
TOTAL = re.compile(r"(?i:(grand |sub-?)?(total[se]?|sum|summe|gesamt)\b)|(Average|Mean):?$")
REMARK = re.compile(r"(?i)#|\*|(sources?|notes?)\b")
IS_FILLED = pl.any_horizontal(pl.exclude("row") != "")


@dataclass(frozen=True)
class Row:
    number: int
    cells: list[str | None]
    filled: set[int]  # the indices of non-empty cells
    values: set[int]  # of numbers and dates
    words: set[int]  # of cells that are neither values nor missing

    @property
    def label(self) -> str:
        return self.cells[min(self.filled)] or ""

    def __str__(self) -> str:
        return f"row {self.number:,} ({format_brief(self.label)})"


def detect_table(grid: pl.DataFrame, context: ReadContext) -> tuple[pl.DataFrame, pl.Series]:
    """Return the data under their column names, and each row's number from the column `row`."""
    grid, schema = grid.filter(IS_FILLED), context.schema
    if not (head := classify_rows(grid.head(HEAD_ROWS))):
        raise ValueError("The file is empty. Check that it was saved completely.")
    top = _find_header(head)
    header, below = head[top], head[top + 1 :]
    if top:
        context.add_note("Skipped what is above the table", *map(str, head[:top]))
        if len(head[top - 1].filled) > 1:
            schema.second_header = [cell or "" for cell in head[top - 1].cells]
    names = schema.header = [cell or "" for cell in header.cells]
    body = grid.slice(top + 1)
    if below and _is_data_row(header, below):
        context.add_note("Found no header, so the first row is data")
        names, body, schema.header = [""] * len(names), grid.slice(top), ()
    elif len(below) > 1 and _is_units_row(below[0], below[1]):
        context.add_note("Skipped units or a second header below the header", str(below[0]))
        body, schema.second_header = body.slice(1), [cell or "" for cell in below[0].cells]
    body = clean_body(_drop_footer(body, header, context), header, context)
    row_numbers = body.drop_in_place("row")
    kept = [index for index, name in enumerate(names) if name or (body[:, index] != "").any()]
    renamed = dict(zip(kept, deduplicate_names([names[i] for i in kept], context), strict=True))
    schema.columns = [renamed.get(index, "") for index in range(len(names))]
    return pl.DataFrame({name: body[:, index] for index, name in renamed.items()}), row_numbers


def classify_rows(grid: pl.DataFrame) -> list[Row]:
    cells = pl.Series([cell for row in grid.iter_rows() for cell in row[1:]], dtype=pl.String)
    is_value = is_number(cells) | is_date(cells)
    masks = [mask.to_list() for mask in (cells != "", is_value, ~is_value & ~is_missing(cells))]
    width = grid.width - 1
    return [
        Row(row[0], list(row[1:]), *({c for c in range(width) if m[n * width + c]} for m in masks))
        for n, row in enumerate(grid.iter_rows())
    ]


def _find_header(head: list[Row]) -> int:
    """Return the index of the first row that has about as many cells as the rest."""
    median_size = statistics.median_high([len(r.filled) for r in head if len(r.filled) > 1] or [1])
    # Above sparse data, the header has far more cells than the median row.
    max_text_size = max((len(row.filled) for row in head if not row.values), default=0)
    min_size = max(median_size, max_text_size // 2 + 1)
    # Programs leave the column of row labels unnamed.
    is_full = [len(r.filled) + (len(r.filled) > 1 and 0 not in r.filled) >= min_size for r in head]
    top = is_full.index(True)
    row, above = head[top], head[top - 1]
    if top and not all(re.fullmatch(r"(19|20)\d\d", row.cells[c] or "") for c in row.values):
        names_half = len(above.words) >= max(2, min_size / 2) and not above.values
        if names_half and above.words & row.values:
            return top - 1  # a header with gaps
    # A title with commas is full too, but it is a comment or is followed by an empty row.
    for n in range(top + 1, min(top + 5, len(head) - 1)):
        if is_full[n] and not head[n].values and head[n + 1].values <= head[n].words:
            is_separated = head[n].number > head[n - 1].number + 1 or head[n - 1].label[0] == "#"
            are_titles = all(min(r.filled) in r.words and len(r.values) < 2 for r in head[top:n])
            if is_separated and head[n + 1].values and are_titles:
                return n
    return top


def _is_data_row(top: Row, below: list[Row]) -> bool:
    """Whether the first row is like the rest. Numeric column names, such as years, increase."""
    if not top.values or top.words & below[0].values:
        return False
    texts = pl.Series([top.cells[c] for c in sorted(top.values)]).str.replace(EXACT_POINT, ".")
    is_increasing = (texts.cast(pl.Float64, strict=False).diff() > 0).all()
    return not is_increasing or any(r.cells[c] == top.cells[c] for c in top.words for r in below)


def _is_units_row(row: Row, data: Row) -> bool:
    """Whether `row` has units such as kg, or a dash for none, above the numbers of `data`."""
    units = {c for c in row.filled if c in row.words or row.cells[c] == "-"}
    if row.values or not data.values or not units & data.values:
        return False
    return len(row.words & data.values) > 1 or (units == row.filled and not row.words & data.words)


def is_footnote(row: Row, header: Row) -> bool:
    width = len(header.filled)
    is_sparse = 2 * len(row.filled) < width or (len(row.filled) == 1 and " " in row.label)
    is_sentence = is_sparse and row.words and not row.values and width > 1
    is_remark = REMARK.match(row.label) and len(row.filled) < width
    return bool(is_sentence or is_remark) and min(row.filled) <= min(header.filled)


def _drop_footer(body: pl.DataFrame, header: Row, context: ReadContext) -> pl.DataFrame:
    footer: list[Row] = []
    for row in reversed(classify_rows(body.slice(1).tail(TAIL_ROWS))):
        is_footer = (TOTAL.match(row.label) and len(row.words) == 1) or is_footnote(row, header)
        # A label that also occurs higher up in its column is a category.
        if not is_footer or (body[:, 1 + min(row.filled)] == row.label).sum() > 1:
            break
        footer.insert(0, row)
    if footer:
        context.add_note("Skipped totals and footnotes below the table", *map(str, footer))
    context.schema.footer_labels = [row.label for row in footer]
    return body.head(body.height - len(footer))


def clean_body(body: pl.DataFrame, header: Row, context: ReadContext) -> pl.DataFrame:
    """Drop the repeated headers of concatenated files, note short rows and reject long ones."""
    is_repeat = pl.all_horizontal(pl.col(str(c)).eq_missing(header.cells[c]) for c in header.filled)
    has_header = context.schema.header and not header.values
    if has_header and len(repeats := body.filter(is_repeat)["row"]):
        context.add_note("Skipped repeats of the header", *(f"row {n:,}" for n in repeats))
        body = body.filter(~is_repeat)
    length = sum(cell is not None for cell in header.cells)
    for cells in body.get_columns()[1 + length :]:
        if len(long_rows := body["row"].filter(cells != "")):
            raise ValueError(
                f"Row {long_rows[0]:,} has more cells than the {length:,} of the header, "
                f"{header}. Name every column, and quote cells that contain the delimiter."
            )
    if len(short_rows := body["row"].filter(body[:, 1 + max(header.filled)].is_null())):
        subject = f"{len(short_rows):,} (the first is row {short_rows[0]:,})"
        context.add_note("Padded short rows with missing values", subject)
    return body
