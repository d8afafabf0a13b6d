"""The run file: one SQLite database. `docs/run-file.md` gives its format."""
