"""Excel workbooks."""

from pathlib import Path

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from minimoo.files.context import ReadContext
from minimoo.files.numbers import format_cell
from minimoo.files.table import find_name


def read_workbook(path: Path, sheet_name: str | None, context: ReadContext) -> pl.DataFrame:
    """Return String columns, in which numeric cells have the mark `EXACT_POINT`."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            names = [name for name in book.sheet_names if name == context.prior.sheet] or names
            if sheet_name is not None:
                names = [find_name("sheet", sheet_name, book.sheet_names)]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        remedy = "Copy the table alone to a new .xlsx file without a password."
        raise ValueError(f"The file is not a readable workbook ({error}). {remedy}") from None
    if not (sheets := [sheet for sheet in sheets if sheet.height]):
        raise ValueError("The selected or visible sheets are empty. Name a sheet with a table.")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if others := [repr(sheet.name) for sheet in sheets if sheet is not largest]:
        context.add_note(f"Read the largest sheet, {largest.name!r}, and not", *others)
    context.schema.sheet = largest.name
    columns = (pl.Series(map(format_cell, c)) for c in zip(*largest.iter_rows(), strict=True))
    return pl.DataFrame({str(i): column.str.strip_chars() for i, column in enumerate(columns)})
