"""Read a table from a file and infer its layout and column types. Needs the extra `ml`."""

from minimoo.validation import require_extra

with require_extra("ml"):
    from minimoo.files.reading import read_table
    from minimoo.files.table import Table

__all__ = ["Table", "read_table"]
