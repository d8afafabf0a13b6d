"""The encoding of a worker's replies. Values that cannot be pickled are replaced by text."""

import pickle
import traceback
from dataclasses import replace
from typing import Any

import cloudpickle

from minimoo.evaluation.result_buffer import format_exception
from minimoo.records import EvaluationResult
from minimoo.validation import get_label


def encode_message(reply: EvaluationResult | BaseException | None) -> bytes:
    """Return `reply` as bytes. An exception means that `evaluate` is faulty, and ends the run."""
    if isinstance(reply, BaseException):
        reply = _prepare_exception(reply)
    elif reply and reply.cause is not None:
        reply = replace(reply, cause=_prepare_exception(reply.cause))
    try:
        return bytes(cloudpickle.dumps(reply))
    except Exception:
        assert isinstance(reply, EvaluationResult)
        extras = {index: _replace_unpicklable(values) for index, values in reply.extras.items()}
        return bytes(cloudpickle.dumps(replace(reply, extras=extras)))


def decode_message(message: bytes) -> EvaluationResult | None:
    """Return the result in `message`, or raise the exception in it."""
    reply: EvaluationResult | BaseException | None = pickle.loads(message)
    if isinstance(reply, BaseException):
        raise reply
    return reply


def _prepare_exception(error: BaseException) -> BaseException:
    """Return a picklable exception, with the traceback as a note since pickling drops it."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    error = error if _is_picklable(error) else RuntimeError(format_exception(error))
    if frames:
        error.add_note(f"In a worker:\n{frames}")
    return error


def _replace_unpicklable(values: dict[str, Any]) -> dict[str, Any]:
    return {k: value if _is_picklable(value) else get_label(value) for k, value in values.items()}


def _is_picklable(value: Any) -> bool:
    try:
        pickle.loads(cloudpickle.dumps(value))
    except Exception:
        return False
    return True
