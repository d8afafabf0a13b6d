"""The tables of a run file: reading and writing them."""

import heapq
import itertools
import json
import os
import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from operator import itemgetter
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

import numpy as np

from minimoo.records import EvaluationRecord, EvaluationResult
from minimoo.store.codec import decode_value, encode_value

type Row = tuple[Any, ...]  # of the table `entries`

APPLICATION_ID, VERSION = int.from_bytes(b"mmoo"), 2
SCHEMA = f"""
    PRAGMA page_size = 16384;
    BEGIN;
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = {VERSION};
    CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE entries (
        job INTEGER NOT NULL, step INTEGER NOT NULL, purpose TEXT NOT NULL, sample TEXT NOT NULL,
        rows INTEGER NOT NULL, notes TEXT NOT NULL, elapsed REAL NOT NULL, places BLOB NOT NULL,
        keys BLOB NOT NULL, points BLOB NOT NULL, scores BLOB NOT NULL, seconds BLOB NOT NULL,
        more BLOB
    );
"""
BATCH_ROWS = 500  # per statement, which bounds how long a reader blocks the writer
ARRAY_DTYPES = "<i4", "<i8", "<f8", "<f8", "<f4"  # of the columns `places` to `seconds`
READ_TIMEOUT, WRITE_TIMEOUT = 30, 0.25  # seconds to wait for another connection's lock


class RunFile:
    """A run file, together with its pending file if it has one.

    SQLite cannot commit while another connection is reading, which an open cursor may do for
    hours. Writes then go to the *pending file*, a second database of the same format, and move
    from there at the first write that succeeds. WAL mode would avoid this, but it does not work
    on network file systems.
    """

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise ValueError(
                f"There is no run file {str(path)!r}. Make one with `store=` or --store."
            )
        self.path, self._pending_path = path, get_pending_path(path)
        self._pending_rows: list[Row] = []
        self._pending_facts: dict[str, bytes] = {}
        # Not read-only, since a write that was cut short has to be rolled back first.
        self._db = _connect(path)
        try:
            self._check_format()
            self._read_pending()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def read_fact(self, name: str, classes: Collection[type] = ()) -> Any:
        """Return a decoded fact, which may hold objects of `classes`; `None` if there is none."""
        with self.translate_errors():
            stored = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchall()
            value = self._pending_facts.get(name, stored[0][0] if stored else None)
            return None if value is None else decode_value(value, classes)

    def iter_records(self) -> Iterator[EvaluationRecord]:
        """Yield one record for each job, in the order of the job numbers."""
        with self.translate_errors():
            get_job = itemgetter(0)
            pending_rows = sorted(self._pending_rows, key=get_job)
            rows = heapq.merge(self._iter_rows(), pending_rows, key=get_job)
            for _, job_rows in itertools.groupby(rows, get_job):
                yield EvaluationRecord.merge_records(list(map(_decode_row, job_rows)))

    def write_records(
        self, records: Sequence[EvaluationRecord], facts: Mapping[str, bytes]
    ) -> None:
        """Store all of `records` and `facts`, or none."""
        rows, has_pending = list(map(_encode_row, records)), self._pending_path.exists()
        try:
            self._db.execute(f"PRAGMA busy_timeout = {0 if has_pending else WRITE_TIMEOUT * 1000}")
            self._db.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if not _is_locked(error):
                raise
            if not has_pending:
                create_database(self._pending_path, {})
            with closing(_connect(self._pending_path)) as pending:
                _insert_rows(pending, rows, facts)
            return
        finally:
            self._db.execute(f"PRAGMA busy_timeout = {READ_TIMEOUT * 1000}")
        self._read_pending()
        self._db.execute(f"PRAGMA user_version = {VERSION}")  # older formats are subsets of it
        _insert_rows(self._db, self._pending_rows + rows, self._pending_facts | dict(facts))
        self._pending_rows, self._pending_facts = [], {}
        self._pending_path.unlink(missing_ok=True)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Report an error in reading or decoding as a locked or a damaged file."""
        try:
            yield
        except (sqlite3.DatabaseError, ValueError, TypeError, LookupError) as error:
            if _is_locked(error):
                raise TimeoutError(
                    f"The run file {str(self.path)!r} is locked by another program. Close that "
                    "program, or end its transaction, and try again."
                ) from error
            raise ValueError(
                f"The run file {str(self.path)!r} is damaged ({error}). Restore it from a copy, "
                "or name another file."
            ) from error

    def _read_pending(self) -> None:
        """Read it before the run file: a writer may move its content there at any time."""
        try:
            pending = _connect(self._pending_path)
        except sqlite3.OperationalError:  # there is none
            return
        with self.translate_errors(), closing(pending):
            pending.execute("BEGIN")
            self._pending_rows = pending.execute("SELECT * FROM entries ORDER BY rowid").fetchall()
            self._pending_facts = dict(pending.execute("SELECT * FROM facts"))

    def _iter_rows(self) -> Iterator[Row]:
        """Jobs are interleaved in the table. Only their row ids are sorted, to bound the memory."""
        row_ids = self._db.execute("SELECT rowid FROM entries ORDER BY job, rowid").fetchall()
        for batch in itertools.batched(itertools.chain(*row_ids), BATCH_ROWS, strict=False):
            query = f"SELECT rowid, * FROM entries WHERE rowid IN ({','.join('?' * len(batch))})"
            rows = {row[0]: row[1:] for row in self._db.execute(query, batch).fetchall()}
            yield from map(rows.__getitem__, batch)

    def _check_format(self) -> None:
        try:
            query = "SELECT * FROM pragma_application_id, pragma_user_version"
            [(application, version)] = self._db.execute(query).fetchall()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname != "SQLITE_NOTADB":
                with self.translate_errors():
                    raise
            application = version = 0
        if application != APPLICATION_ID:
            raise ValueError(f"{str(self.path)!r} is not a minimoo run file. Name another file.")
        if version > VERSION:
            raise ValueError(
                f"{str(self.path)!r} has format version {version}, which is newer than this "
                f"minimoo reads ({VERSION}). Upgrade minimoo."
            )


def get_pending_path(path: Path) -> Path:
    return Path(f"{path.resolve()}-pending")


def build_uri(path: PurePath) -> str:
    """SQLite refuses a URI with a host, so the server of a UNC path stays in the URI's path."""
    return f"file:///{quote(os.fsencode(path.as_posix().removeprefix('/')), '/:')}?mode=rw"


def _connect(path: Path) -> sqlite3.Connection:
    """Open an existing database. A missing one is an error, and is not created."""
    uri = build_uri(path.absolute())
    db = sqlite3.connect(uri, timeout=READ_TIMEOUT, uri=True, check_same_thread=False)
    db.setconfig(sqlite3.SQLITE_DBCONFIG_TRUSTED_SCHEMA, False)
    return db


def _is_locked(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def create_database(path: Path, facts: Mapping[str, bytes]) -> None:
    """Replace `path`. The file is written under another name first, so it is never partial."""
    draft = Path(f"{path}-draft")
    try:
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as db:
            db.executescript(f"PRAGMA journal_mode = OFF; {SCHEMA}")
            _insert_rows(db, [], facts)
        for leftover in (Path(f"{path}-journal"), get_pending_path(path)):  # of a deleted file
            leftover.unlink(missing_ok=True)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _insert_rows(db: sqlite3.Connection, rows: Sequence[Row], facts: Mapping[str, bytes]) -> None:
    with db:
        for batch in itertools.batched(rows, BATCH_ROWS, strict=False):
            placeholders = ",".join([f"({','.join('?' * len(batch[0]))})"] * len(batch))
            db.execute(f"INSERT INTO entries VALUES {placeholders}", [*itertools.chain(*batch)])
        db.executemany("REPLACE INTO facts VALUES (?, ?)", facts.items())


def _encode_row(record: EvaluationRecord) -> Row:
    result = record.result
    arrays = result.indices, record.keys, record.points, result.values, result.seconds
    blobs = [
        array.astype(dtype, copy=False).tobytes()
        for array, dtype in zip(arrays, ARRAY_DTYPES, strict=True)
    ]
    notes = _encode_notes(tuple(record.notes.items()))
    details = record.job, record.step, record.purpose, record.sample, record.rows, notes
    other: dict[str, Any] = {"extras": result.extras, "reasons": result.reasons}
    if record.derived:
        other["derived"] = sorted(record.derived)
    return *details, record.elapsed, *blobs, encode_value(other) if any(other.values()) else None


def _decode_row(row: Row) -> EvaluationRecord:
    job, step, purpose, sample, row_count, notes, elapsed, *blobs, other = row
    indices, keys, points, values, seconds = map(np.frombuffer, blobs, ARRAY_DTYPES, strict=True)
    other = decode_value(other) if other else {"extras": {}, "reasons": {}}
    shape = len(indices), -1
    result = EvaluationResult(
        indices, values.reshape(shape), seconds.astype(float), other["extras"], other["reasons"]
    )
    details = job, step, purpose, sample, row_count, _decode_notes(notes)
    derived = frozenset(other.get("derived", ()))
    return EvaluationRecord(*details, elapsed, keys, points.reshape(shape), result, derived)


@lru_cache(maxsize=4)  # consecutive records have the same notes
def _encode_notes(notes: tuple[tuple[str, float], ...]) -> str:
    return json.dumps(dict(notes), default=float)


@lru_cache(maxsize=4)
def _decode_notes(text: str) -> Mapping[str, float]:
    return dict(json.loads(text))
