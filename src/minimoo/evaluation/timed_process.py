"""A child process of a Dask worker that enforces `evaluation_timeout`, on any operating system.

Messages are prefixed with their length, and use the child's standard input and output.
"""

import faulthandler
import os
import pickle
import queue
import subprocess
import threading
from contextlib import suppress
from functools import partial
from typing import IO, Any

import psutil  # type: ignore[import-untyped,unused-ignore]

from minimoo.evaluation.evaluator import MAX_TASK_SECONDS, TIME_SLICE, Evaluator, Task
from minimoo.evaluation.messages import decode_message, encode_message
from minimoo.evaluation.serialization import deserialize_problem
from minimoo.evaluation.subprocesses import (
    create_command,
    create_environment,
    create_exit_error,
    create_timeout_error,
    wrap_in_timer,
)

HEADER_BYTES = 8
TIMEOUT_HEADER = b"Timeout "  # the start of what `faulthandler` writes instead of a length


class TimedProcess:
    """Runs one task at a time on the serialized problem `payload`, until a timeout or a crash."""

    def __init__(self, payload: bytearray, timeout: float) -> None:
        self.is_closed, self._timeout = False, timeout
        self._process = subprocess.Popen(
            create_command(__name__, os.getpid()),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=create_environment(thread_count=1),
        )
        self._descendants: set[psutil.Process] = set()
        self._replies: queue.SimpleQueue[bytearray | Exception] = queue.SimpleQueue()
        threading.Thread(target=self._read_replies, daemon=True).start()
        try:
            reply = self._request_reply(pickle.dumps(timeout), payload)
            if isinstance(reply, Exception):
                raise create_exit_error(self.close(), is_ready=False)
            decode_message(bytes(reply))  # raises the error of loading the problem, if any
        except BaseException:
            self.close()
            raise

    def run_task(self, task: Task) -> tuple[bytes, Exception | None]:
        """Return the encoded result, and the error if the process exited without a result."""
        reply = self._request_reply(pickle.dumps(task, protocol=5))
        if not isinstance(reply, Exception):
            return bytes(reply), None
        if isinstance(reply, TimeoutError):
            self.close()
            return encode_message(None), create_timeout_error(self._timeout)
        with suppress(subprocess.TimeoutExpired):  # its pipes close before its exit status is set
            self._process.wait(timeout=5)
        return encode_message(None), create_exit_error(self.close(), is_ready=True)

    def close(self) -> int:
        """Kill the process and its descendants, and return its exit status."""
        self.is_closed = True
        self._update_descendants()
        self._process.kill()
        _kill_processes(self._descendants)
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        return self._process.wait()

    def _request_reply(self, *messages: bytes | bytearray) -> bytearray | Exception:
        assert self._process.stdin
        with suppress(OSError):  # the process has ended, which is reported below
            for message in messages:
                _write_message(self._process.stdin, message)
        while True:
            # A forked descendant can keep the pipe open after the process has ended.
            has_ended = self._process.poll() is not None
            with suppress(queue.Empty):
                return self._replies.get(timeout=TIME_SLICE / 2)
            if has_ended:
                return EOFError()
            self._update_descendants()

    def _read_replies(self) -> None:
        assert self._process.stdout
        with self._process.stdout as stream:
            try:
                while True:
                    self._replies.put(_read_message(stream))
            except (EOFError, OSError) as error:
                self._replies.put(error)

    def _update_descendants(self) -> None:
        """Accumulate the descendants, since a scan misses those whose parent has exited."""
        if self._process.poll() is None:
            with suppress(psutil.Error):
                self._descendants = {child for child in self._descendants if child.is_running()}
                self._descendants.update(psutil.Process(self._process.pid).children(recursive=True))


def main(parent_pid: int) -> None:
    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what `evaluate` prints must not corrupt the replies
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    timeout = pickle.loads(_read_message(requests))
    try:
        problem = deserialize_problem(memoryview(_read_message(requests)))
    except Exception as error:
        error.add_note("A worker could not load the problem.")
        return _write_message(replies, encode_message(error))
    # This watchdog is a C thread, so it fires even if the GIL is held.
    start_timer = partial(faulthandler.dump_traceback_later, timeout, exit=True, file=replies)
    cancel_timer = faulthandler.cancel_dump_traceback_later
    problem.evaluate = wrap_in_timer(problem.evaluate, start_timer, cancel_timer)
    evaluator = Evaluator(problem)
    _write_message(replies, encode_message(None))
    with suppress(EOFError):
        while True:
            task = pickle.loads(_read_message(requests))
            try:
                reply = encode_message(evaluator.run_task(task, MAX_TASK_SECONDS))
            except Exception as error:
                reply = encode_message(error)
            _write_message(replies, reply)


def _exit_with_parent(parent_pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        psutil.Process(parent_pid).wait()
    _kill_processes(set(psutil.Process().children(recursive=True)))
    os._exit(1)


def _kill_processes(processes: set[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def _write_message(stream: IO[bytes], message: bytes | bytearray) -> None:
    stream.write(len(message).to_bytes(HEADER_BYTES))
    stream.write(message)
    stream.flush()


def _read_message(stream: Any) -> bytearray:
    header = stream.read(HEADER_BYTES)
    if header == TIMEOUT_HEADER:
        raise TimeoutError
    if len(header) < HEADER_BYTES:
        raise EOFError
    message = bytearray(int.from_bytes(header))
    if stream.readinto(message) < len(message):
        raise EOFError
    return message
