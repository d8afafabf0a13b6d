"""Parse missing values, Booleans and categories."""

import polars as pl

from minimoo.files.context import ReadContext
from minimoo.files.numbers import EXACT_POINT

# Missing in any column.
NULL_CATEGORIES = [
    *("", "?", "N/A", "n/a", "N/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", r"\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
]
# Missing, in any letter case, among numbers, dates or Booleans.
NULL_VALUES = [spelling.lower() for spelling in NULL_CATEGORIES]
NULL_VALUES += ["na", "n.a.", "none", "nil", "missing", ".", "..", "-", "--", "\u2013", "\u2014"]
TRUE, FALSE = ["true", "yes", "t", "y"], ["false", "no", "f", "n"]


def is_missing(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(NULL_VALUES).fill_null(True)


def parse_booleans(cells: pl.Series) -> pl.Series:
    """Return True, False, or null where a cell is neither."""
    folded = _fold_text(cells)
    return folded.is_in(TRUE).set(~folded.is_in(TRUE + FALSE), None)


def parse_categories(cells: pl.Series, counts: pl.Series, context: ReadContext) -> pl.Series:
    """Return the most frequent spelling of each distinct cell's category."""
    name, words = repr(cells.name), normalize_text(cells)
    words = words.set(words.is_in(NULL_CATEGORIES), None)
    if (words == "NA").any():
        # Among codes such as EU and APAC it is North America, or Namibia.
        if words.str.contains("^[A-Z]{2,5}$").all():
            context.add_note("Kept NA as a category, since the other values are codes too", name)
        else:
            context.add_note("Read NA among words as missing", name)
            words = words.set(words == "NA", None)
    frame = pl.DataFrame({"word": words, "count": counts, "key": compute_category_keys(words)})
    modes = frame.sort("count", "word", descending=True).unique("key", keep="first")
    merged = frame.join(modes, on="key", how="left", maintain_order="left")["word_right"]
    if (merged != words).any():
        context.add_note("Merged categories that differ only in case or typography", name)
    return merged


def normalize_text(cells: pl.Series) -> pl.Series:
    return cells.str.normalize("NFC").str.replace_many({"\xa0": " ", EXACT_POINT: "."})


def compute_category_keys(words: pl.Series) -> pl.Series:
    """Spellings of one category share a key. Short codes, such as Aa and AA, are case-sensitive."""
    folded = _fold_text(words)
    return folded.zip_with((folded.str.len_chars() > 2) | (folded == "no"), words)


def _fold_text(cells: pl.Series) -> pl.Series:
    folded = cells.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    return folded.str.replace_many({"\N{RIGHT SINGLE QUOTATION MARK}": "'", "\N{EN DASH}": "-"})
