"""An executor of worker processes on this machine.

Each worker is a new interpreter: a fork of a process that has used OpenMP, Polars or CUDA can hang,
and `multiprocessing` would run the user's script again.
"""

import os
import pickle
import selectors
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from multiprocessing import Pipe
from typing import IO

from minimoo.evaluation.evaluator import TIME_SLICE, Task
from minimoo.evaluation.executor import TaskUpdate
from minimoo.evaluation.messages import decode_message
from minimoo.evaluation.serialization import SerializedProblem
from minimoo.evaluation.subprocesses import (
    create_command,
    create_environment,
    create_exit_error,
    create_timeout_error,
)
from minimoo.evaluation.worker import FINAL_RESULT, READY


class WorkerProcess:
    """A process that runs `worker.main`, with its connection and its current task."""

    def __init__(self, problem_descriptor: int, descriptors: list[int], thread_count: int) -> None:
        self.connection, child_connection = Pipe()
        self.is_ready = False  # whether it has loaded the problem
        self.task: Task | None = None
        with child_connection:
            arguments = child_connection.fileno(), problem_descriptor
            self._process = subprocess.Popen(
                create_command("minimoo.evaluation.worker", *arguments),
                stdin=subprocess.PIPE,
                pass_fds=(*arguments, *descriptors),
                env=create_environment(thread_count),
                start_new_session=True,  # it gets no Ctrl-C, and its children share its group
            )

    def kill_orphans(self) -> None:
        """If the process has exited, kill its children, which would keep its connection open."""
        if self._process.poll() is not None:
            self._kill_group()

    def close(self) -> int:
        """Kill the process and its children, and return its exit status."""
        self._kill_group()
        self.connection.close()
        self._process.communicate()
        return self._process.returncode

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)


class ProcessExecutor:
    """Runs one task per worker, and replaces workers that crash or exceed `timeout` seconds."""

    round_trip_seconds = 3e-4

    def __init__(
        self,
        problem: SerializedProblem,
        worker_count: int,
        thread_count: int,
        timeout: float | None,
    ) -> None:
        self.worker_count, self._thread_count, self._timeout = worker_count, thread_count, timeout
        self._problem_file = _create_anonymous_file()
        self._descriptors = problem.descriptors
        self._selector = selectors.DefaultSelector()
        self._workers: list[WorkerProcess] = []
        self._orphan_check_time = time.monotonic()
        try:
            for _ in range(worker_count):
                self._start_worker()  # the workers run their imports while the file is written
            self._problem_file.writelines(problem.buffers)
            self._problem_file.flush()
            for worker in self._workers:
                worker.connection.send(timeout)
            while not all(worker.is_ready for worker in self._workers):
                self.collect_updates(TIME_SLICE)
        except BaseException:
            self.close()
            raise

    @property
    def has_free_slot(self) -> bool:
        return any(worker.is_ready and not worker.task for worker in self._workers)

    def submit_task(self, task: Task) -> None:
        worker = next(worker for worker in self._workers if worker.is_ready and not worker.task)
        worker.task = task
        with suppress(ConnectionError):  # `collect_updates` detects that the worker has exited
            worker.connection.send_bytes(pickle.dumps(task, protocol=5))

    def collect_updates(self, timeout: float) -> list[TaskUpdate]:
        if time.monotonic() - self._orphan_check_time > TIME_SLICE:
            self._orphan_check_time = time.monotonic()
            for worker in self._workers:
                worker.kill_orphans()
        updates = (self._receive_update(key.data) for key, _ in self._selector.select(timeout))
        return [update for update in updates if update]

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()
        self._selector.close()
        self._problem_file.close()

    def _start_worker(self) -> WorkerProcess:
        worker = WorkerProcess(self._problem_file.fileno(), self._descriptors, self._thread_count)
        self._workers.append(worker)
        self._selector.register(worker.connection, selectors.EVENT_READ, worker)
        return worker

    def _receive_update(self, worker: WorkerProcess) -> TaskUpdate | None:
        task = worker.task
        try:
            message = worker.connection.recv_bytes()
        except (EOFError, OSError) as error:
            exit_error = self._replace_worker(worker)
            is_unread = isinstance(error, ConnectionResetError)  # so the task did not cause it
            worker_error = None if is_unread else exit_error
            return TaskUpdate(task, worker_error=worker_error) if task else None
        tag, result = message[:1], decode_message(message[1:])
        is_final = tag == FINAL_RESULT
        worker.is_ready |= tag == READY
        worker.task = None if is_final else task
        return TaskUpdate(task, result, is_final) if task else None

    def _replace_worker(self, worker: WorkerProcess) -> Exception:
        """Start a worker to replace one that has exited, and return the cause of the exit."""
        self._selector.unregister(worker.connection)
        self._workers.remove(worker)
        exit_status = worker.close()
        if not worker.is_ready:
            raise create_exit_error(exit_status, is_ready=False)
        self._start_worker().connection.send(self._timeout)
        if exit_status == -signal.SIGALRM and self._timeout:
            return create_timeout_error(self._timeout)
        return create_exit_error(exit_status, is_ready=True)


def _create_anonymous_file() -> IO[bytes]:
    """Return a file without a path, which the kernel deletes even if the run is killed."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("minimoo"), "w+b")
    return tempfile.TemporaryFile()
