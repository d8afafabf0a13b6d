"""Solution selection, tables, charts and the HTML report."""
