"""Size limits, checked before a file can exhaust the memory."""

MAX_BYTES = 4 * 10**9  # of text, after decompression
MAX_COLUMNS = 100_000
MAX_CELLS = 10**9


def check_size(row_count: int, column_count: int) -> None:
    if column_count > MAX_COLUMNS or row_count * column_count > MAX_CELLS:
        size = f"The table has at least {row_count:,} rows of {column_count:,} columns"
        raise ValueError(f"{size}; the limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells.")
