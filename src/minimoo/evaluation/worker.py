"""The entry point of a local worker. Each message that it sends starts with a one-byte tag."""

import fcntl
import mmap
import os
import pickle
import select
import signal
import threading
from functools import partial
from multiprocessing.connection import Connection

from minimoo.evaluation.evaluator import MAX_TASK_SECONDS, TIME_SLICE, Evaluator
from minimoo.evaluation.messages import encode_message
from minimoo.evaluation.result_buffer import ResultBuffer
from minimoo.evaluation.serialization import deserialize_problem
from minimoo.evaluation.subprocesses import wrap_in_timer

PARENT_PIPE = 0  # standard input, which becomes readable only when the parent exits or closes it
READY, PARTIAL_RESULT, FINAL_RESULT = b"r", b"p", b"f"


def main(connection_descriptor: int, problem_descriptor: int) -> None:
    os.set_inheritable(connection_descriptor, False)
    worker = _Worker(Connection(connection_descriptor))
    threading.Thread(target=worker.send_partial_results, daemon=True).start()
    if hasattr(fcntl, "F_SETSIG"):  # the kernel kills the group even if C code blocks that thread
        fcntl.fcntl(PARENT_PIPE, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(PARENT_PIPE, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(PARENT_PIPE, fcntl.F_SETFL, os.O_ASYNC)
    try:
        worker.serve_tasks(problem_descriptor)
    except EOFError, ConnectionError:
        os.killpg(0, signal.SIGKILL)


class _Worker:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._lock = connection, threading.Lock()
        self._evaluator: Evaluator | None = None
        self._sent_count = 0  # candidates of the current task that were sent as partial results

    def serve_tasks(self, problem_descriptor: int) -> None:
        """Load the problem, then run tasks until the connection closes."""
        timeout = self._connection.recv()  # the parent sends it after writing the problem
        try:
            # A private mapping shares every page until it is written to.
            mapping = mmap.mmap(problem_descriptor, 0, access=mmap.ACCESS_COPY)
            problem = deserialize_problem(memoryview(mapping))
        except Exception as error:
            error.add_note("A worker could not load the problem.")
            return self._connection.send_bytes(READY + encode_message(error))
        if timeout:  # an alarm without a handler kills the process even in C code
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            start_timer = partial(signal.setitimer, signal.ITIMER_REAL, timeout)
            cancel_timer = partial(signal.setitimer, signal.ITIMER_REAL, 0)
            problem.evaluate = wrap_in_timer(problem.evaluate, start_timer, cancel_timer)
        self._evaluator = evaluator = Evaluator(problem)
        self._connection.send_bytes(READY + encode_message(None))
        while True:
            task = pickle.loads(self._connection.recv_bytes())
            try:
                reply = evaluator.run_task(task, MAX_TASK_SECONDS)
            except Exception as error:
                reply = error  # type: ignore[assignment]
            with self._lock:
                if self._sent_count and evaluator.buffer and not isinstance(reply, Exception):
                    reply = evaluator.buffer.get_result(self._sent_count)
                evaluator.buffer, self._sent_count = None, 0
                self._connection.send_bytes(FINAL_RESULT + encode_message(reply))

    def send_partial_results(self) -> None:
        """Send the completed candidates of tasks that span two polls. Exit with the parent."""
        previous_buffer: ResultBuffer | None = None
        while not select.select([PARENT_PIPE], [], [], TIME_SLICE / 2)[0]:
            with self._lock:
                buffer = self._evaluator.buffer if self._evaluator else None
                is_same_task = buffer is previous_buffer
                result = buffer.get_result(self._sent_count) if buffer and is_same_task else None
                if result:
                    self._sent_count += len(result)
                    self._connection.send_bytes(PARTIAL_RESULT + encode_message(result))
                previous_buffer = buffer
        os.killpg(0, signal.SIGKILL)
