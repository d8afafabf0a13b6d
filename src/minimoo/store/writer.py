"""Keeps a run file up to date from a background thread."""

import os
import secrets
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from minimoo.data import Sample
from minimoo.records import EvaluationRecord
from minimoo.store.codec import encode_value
from minimoo.store.file import RunFile, create_database
from minimoo.store.metadata import describe_difference
from minimoo.validation import format_brief

WRITE_INTERVAL = 0.2  # seconds
MAX_WRITE_DELAY = 0.6  # seconds, after which the run itself writes: `evaluate` may hold the GIL
MIN_CHECKPOINT_INTERVAL = 1  # seconds
MAX_CHECKPOINT_SHARE = 0.01  # of the run's time
ASSUMED_BYTES_PER_SECOND = 200e6  # of the disk
REFERENCE_FACT = "witness"  # the stored name of the reference evaluation

type StorePath = str | os.PathLike[str]
type PartialSource = Callable[[], tuple[EvaluationRecord, Sample] | None]


class RunFileWriter:
    """The only writer of a run file. An existing file is unchanged until something is added.

    Attributes:
        seed: The run's seed, given or drawn when the file was created.
        reference_evaluation: The stored run's first success with its sample; `None` in a new file.
    """

    def __init__(self, store: StorePath, description: Mapping[str, Any]) -> None:
        """`description` has a seed only if the user gave one."""
        if not isinstance(store, str | os.PathLike):
            raise TypeError(f"`store` must be a path, such as 'run.db'; got {format_brief(store)}.")
        self.path = Path(store).expanduser().resolve()
        self._records: deque[EvaluationRecord] = deque()
        self._facts: deque[tuple[str, bytes]] = deque()
        self._partial_source: PartialSource | None = None
        self._checkpoint: Callable[[], bytes | None] | None = None
        self._written_checkpoint: object = None
        self._last_write_time, self._next_checkpoint_time = time.monotonic(), 0.0
        self._thread_error: Exception | None = None
        self._has_raised = False
        self._lock, self._closed = threading.RLock(), threading.Event()
        with ExitStack() as stack, self._translate_errors():
            if self.path.is_dir() or not self.path.parent.is_dir():
                raise ValueError(
                    f"Cannot write {str(store)!r}. Name a file in a directory that exists."
                )
            stack.enter_context(_acquire_writer_lock(self.path))
            self.file = stack.enter_context(closing(self._open_file(description)))
            self.seed: int = self.file.read_fact("run")["seed"]
            reference: dict[str, Any] | None = self.file.read_fact(REFERENCE_FACT, [Sample])
            self.reference_evaluation = reference
            self._has_reference = bool(reference)
            self._resources = stack.pop_all()
        threading.Thread(target=self._write_periodically, name="minimoo-store", daemon=True).start()

    def add_record(self, record: EvaluationRecord, sample: Sample, is_in_process: bool) -> None:
        """Queue `record`, which is on `sample`. Raises `OSError` if the file cannot be written."""
        self._enqueue_record(record, sample)
        # A slow evaluation in this process suggests that the next one may block the thread.
        may_block = is_in_process and record.result.seconds[-1] > WRITE_INTERVAL
        is_overdue = time.monotonic() - self._last_write_time > MAX_WRITE_DELAY
        if may_block or is_overdue or self._thread_error:
            self._flush_queues()

    def put_fact(self, name: str, value: Any, classes: Collection[type] | None = None) -> None:
        self._facts.append((name, encode_value(value, classes)))

    def set_checkpoint(self, encode_checkpoint: Callable[[], bytes | None]) -> None:
        """Replace the latest checkpoint. It is encoded only if and when it is written."""
        self._checkpoint = encode_checkpoint

    def set_partial_source(self, source: PartialSource) -> None:
        """Have each write ask `source` for results that a call in this process is holding up."""
        self._partial_source = source

    def close(self) -> None:
        if self._closed.is_set():
            return
        self._closed.set()
        self._partial_source, self._next_checkpoint_time = None, 0
        with self._resources:
            if not self._has_raised:
                self._flush_queues()

    def _enqueue_record(self, record: EvaluationRecord, sample: Sample) -> None:
        if not self._has_reference:
            first = np.flatnonzero(~np.isnan(record.result.values[:, 0]))[:1]
            if len(first):
                points, values = record.points[first], record.result.values[first]
                reference = {"points": points, "values": values, "sample": sample}
                self.put_fact(REFERENCE_FACT, reference, [Sample])
                self._has_reference = True
        self._records.append(record)

    def _open_file(self, description: Mapping[str, Any]) -> RunFile:
        if self.path.exists() and self.path.stat().st_size:
            with ExitStack() as stack:
                file = stack.enter_context(closing(RunFile(self.path)))
                # A file without a success holds nothing to keep, and the fault may be fixed now.
                if file.read_fact(REFERENCE_FACT, [Sample]):
                    if difference := describe_difference(file.read_fact("run"), description):
                        raise ValueError(
                            f"The run in {str(self.path)!r} was made with {difference}. Name "
                            "another file; start=mm.load(...) begins a new run from its front."
                        )
                    stack.pop_all()
                    return file
        seeded_description = {"seed": secrets.randbits(63), **description}
        create_database(self.path, {"run": encode_value(seeded_description)})
        return RunFile(self.path)

    def _write_periodically(self) -> None:
        while not self._closed.wait(WRITE_INTERVAL) and not self._thread_error:
            try:
                with self._lock, self._translate_errors():
                    if not self._closed.is_set():
                        self._commit_queues()
            except Exception as error:  # the run's next record raises it
                self._thread_error = error

    def _flush_queues(self) -> None:
        try:
            with self._lock, self._translate_errors():
                if self._thread_error:
                    raise self._thread_error
                self._commit_queues()
        except OSError:
            self._has_raised = True
            raise

    def _commit_queues(self) -> None:
        # The checkpoint is read first, so that every record that it depends on is queued.
        start_time, checkpoint = time.monotonic(), self._checkpoint
        if (source := self._partial_source) and (partial := source()):
            self._enqueue_record(*partial)
        records, queued_facts = list(self._records), list(self._facts)
        facts = dict(queued_facts)
        is_new = checkpoint is not self._written_checkpoint
        if checkpoint and is_new and start_time >= self._next_checkpoint_time:
            if encoded := checkpoint():
                facts["checkpoint"] = encoded
            seconds = time.monotonic() - start_time + len(encoded or b"") / ASSUMED_BYTES_PER_SECOND
            interval = max(MIN_CHECKPOINT_INTERVAL, seconds / MAX_CHECKPOINT_SHARE)
            self._next_checkpoint_time = start_time + interval
        if records or facts:
            self.file.write_records(records, facts)
        if "checkpoint" in facts:
            self._written_checkpoint = checkpoint
        self._last_write_time = start_time
        for queue, written in ((self._records, records), (self._facts, queued_facts)):
            for _ in written:  # the run may have appended more meanwhile
                queue.popleft()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise OSError(
                f"Cannot write the run file {str(self.path)!r}: {error}. Its content is safe. "
                "If the disk is full, free some space; the same call then resumes the run."
            ) from error


@contextmanager
def _acquire_writer_lock(path: Path) -> Iterator[None]:
    """Lock an empty database beside the file. The system releases it if this process is killed."""
    lock_path = Path(f"{path}-lock")
    with closing(sqlite3.connect(lock_path, timeout=0, check_same_thread=False)) as db:
        try:
            db.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY":
                raise
            raise ValueError(
                f"Another run is writing to {str(path)!r}. Wait for it to end, or name another "
                "file. mm.load reads it meanwhile."
            ) from None
        try:
            yield
        finally:
            if os.name == "posix":  # elsewhere, an open file cannot be deleted
                lock_path.unlink(missing_ok=True)
