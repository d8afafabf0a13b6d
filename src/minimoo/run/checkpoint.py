"""The state of a run between two steps, as the run file's fact `checkpoint`."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from minimoo.arrays import Ints
from minimoo.data import Sample
from minimoo.methods.jobs import Job
from minimoo.space import Candidates
from minimoo.store.codec import decode_value, encode_value
from minimoo.store.file import VERSION, RunFile
from minimoo.store.migrations import migrate_checkpoint, migrate_format_1_object

JOB_CLASSES = Job, Candidates, Sample

type Checkpoint = Mapping[str, Any]  # docs/run-file.md lists its keys


class OpenJob(NamedTuple):
    """A non-blocking job whose results the method has not all received."""

    job: Job
    number: int
    step: int
    notes: Mapping[str, float]
    undelivered: Ints


def read_checkpoint(file: RunFile) -> Checkpoint | None:
    fields = file.read_fact("checkpoint")
    return None if fields is None else migrate_checkpoint(fields)


def decode_checkpoint(
    checkpoint: Checkpoint, state_classes: Collection[type]
) -> tuple[Any, list[OpenJob]]:
    """Return the method's state, made only of `state_classes` and plain data, and the open jobs."""
    migrate = migrate_format_1_object if checkpoint["format"] == 1 else None
    state = decode_value(checkpoint["state"].tobytes(), state_classes, migrate)
    stored_jobs = decode_value(checkpoint["open_jobs"].tobytes(), JOB_CLASSES)
    return state, [OpenJob(*fields) for fields in stored_jobs]


def encode_checkpoint(
    fields: Mapping[str, Any],
    state: object,
    state_classes: Collection[type],
    open_jobs: Iterable[OpenJob],
) -> bytes | None:
    """Return the fact's value, or `None` if `state` holds an object of another class.

    The state and the jobs are encoded separately, so that `load` need not know their classes.
    """
    try:
        nested = {"state": encode_value(state, state_classes)}
    except TypeError:
        return None
    nested["open_jobs"] = encode_value(list(open_jobs), JOB_CLASSES)
    arrays = {name: np.frombuffer(encoded, np.uint8) for name, encoded in nested.items()}
    return encode_value({"format": VERSION, **fields, **arrays})
