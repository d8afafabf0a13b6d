"""An executor that runs tasks on the workers of a Dask cluster."""

import logging
import queue
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import Any

from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker

from minimoo.evaluation.evaluator import MAX_TASK_SECONDS, Evaluator, Task
from minimoo.evaluation.executor import TaskUpdate
from minimoo.evaluation.messages import decode_message, encode_message
from minimoo.evaluation.serialization import deserialize_problem, serialize_problem
from minimoo.evaluation.timed_process import TimedProcess
from minimoo.problem import Problem

POLL_INTERVAL = 1  # seconds between updates of `worker_count`
FETCH_TIMEOUT = 1  # seconds for the first attempt to fetch results
TASKS_PER_THREAD = 1.5  # submitted at once, so that few threads wait for a round trip
PLUGIN_PREFIX = "minimoo:"
CHUNK_BYTES = 2**27  # the maximum per plugin, since Dask cannot send a plugin of 2 GiB


class DaskExecutor:
    """Each Dask thread counts as one worker. `client` may also be a scheduler's address."""

    round_trip_seconds = 0.01

    def __init__(self, problem: Problem, client: Client | str, timeout: float | None) -> None:
        self._owns_client = isinstance(client, str)
        self._client = client = _connect_client(client) if isinstance(client, str) else client
        self._name = f"{PLUGIN_PREFIX}{client.id}:{uuid.uuid4().hex}"
        self._running: dict[Future[Any], Task] = {}
        self._plugin_names: list[str] = []
        self.worker_count, self._tasks_per_thread = 1, TASKS_PER_THREAD
        self._oversubscribed: set[Future[Any]] = set()  # those that may have waited behind another
        self._finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        try:
            for name in client.run_on_scheduler(_find_stale_plugins):
                client.unregister_worker_plugin(name)
            # The scheduler sends a plugin to each worker once, including those that join later.
            for index, chunk in enumerate(_split_chunks(serialize_problem(problem).buffers)):
                self._register_plugin(ProblemChunk(chunk), f"{self._name}:{index}")
            self._register_plugin(EvaluatorPlugin(list(self._plugin_names), timeout), self._name)
        except BaseException:
            self.close()
            raise
        self._update_worker_count()

    @property
    def has_free_slot(self) -> bool:
        return len(self._running) < self._tasks_per_thread * self.worker_count

    def submit_task(self, task: Task) -> None:
        # A task pinned to a worker would wait forever after all workers have restarted.
        key = f"minimoo-{uuid.uuid4().hex}"
        future = self._client.submit(_run_task, self._name, task, key=key)
        self._running[future] = task
        future.add_done_callback(self._finished.put)

    def collect_updates(self, timeout: float) -> list[TaskUpdate]:
        if time.monotonic() - self._poll_time > POLL_INTERVAL:
            self._update_worker_count()
        futures = []
        with suppress(queue.Empty):
            futures.append(self._finished.get(timeout=timeout))
            while True:
                futures.append(self._finished.get_nowait())
        replies = self._fetch_replies(futures)
        return [self._create_update(future, replies.get(future)) for future in futures]

    def close(self) -> None:
        if self._client.status == "running":
            self._client.cancel(list(self._running))
            for name in reversed(self._plugin_names):
                with suppress(ValueError):  # it was never registered
                    self._client.unregister_worker_plugin(name)
        if self._owns_client:
            self._client.close()

    def _register_plugin(self, plugin: WorkerPlugin, name: str) -> None:
        self._plugin_names.append(name)
        self._client.register_plugin(plugin, name=name)

    def _update_worker_count(self) -> None:
        if self._client.status in ("closing", "closed"):
            raise ConnectionError("The Dask client has lost its scheduler, or was closed.")
        previous_count = self.worker_count
        self.worker_count = sum(self._client.nthreads().values())
        self._poll_time = time.monotonic()
        if previous_count and not self.worker_count:
            logging.getLogger("minimoo").warning("Waiting for Dask workers.")

    def _fetch_replies(self, futures: list[Future[Any]]) -> dict[Future[Any], Any]:
        """Return the results that workers still hold, in one request.

        Without a timeout, Dask would wait for a result whose worker has just left to be computed
        again, and on a cluster without workers, forever.
        """
        timeout = FETCH_TIMEOUT
        while futures := [future for future in futures if future.status == "finished"]:
            gather = partial(self._client.gather, futures, asynchronous=True)
            try:
                replies = self._client.sync(gather, callback_timeout=timeout)
                return dict(zip(futures, replies, strict=True))
            except TimeoutError:
                timeout *= 2  # the results may just be large
            except KilledWorker, CancelledError:
                break
        return {}

    def _create_update(self, future: Future[Any], reply: Any) -> TaskUpdate:
        task = self._running.pop(future)
        if not reply and future.status != "error":  # it was lost or cancelled, and is sent again
            self._update_worker_count()
            return TaskUpdate(task)
        try:
            message, worker_error = reply or future.result()
        except KilledWorker:
            # Dask also blames the tasks that wait on a worker that dies, so they run again alone.
            if self._tasks_per_thread > 1:
                self._tasks_per_thread, self._oversubscribed = 1, {future, *self._running}
            if future in self._oversubscribed:
                return TaskUpdate(task)
            worker_error = RuntimeError("Each Dask worker that tried this candidate died.")
            return TaskUpdate(task, worker_error=worker_error)
        return TaskUpdate(task, decode_message(message), worker_error=worker_error)


class ProblemChunk(WorkerPlugin):  # type: ignore[misc]
    """Consecutive bytes of a serialized problem."""

    def __init__(self, data: bytes) -> None:
        self.data = data


class EvaluatorPlugin(WorkerPlugin):  # type: ignore[misc]
    """Holds a run's problem on one Dask worker, and evaluates its tasks."""

    def __init__(self, chunk_names: list[str], timeout: float | None) -> None:
        self._chunk_names, self._timeout = chunk_names, timeout

    def setup(self, worker: Any) -> None:
        self._lock, self._plugins = threading.Lock(), worker.plugins
        self._payload = bytearray()
        self._evaluator: Evaluator | None = None
        self._processes: dict[int, TimedProcess] = {}

    def teardown(self, worker: Any) -> None:
        for process in list(self._processes.values()):
            process.close()

    def run_task(self, task: Task) -> tuple[bytes, Exception | None]:
        """Return the encoded result, and the error if the evaluating process exited."""
        try:
            with self._lock:  # not in `setup`, where copies and imports would block the event loop
                self._payload = self._payload or self._join_chunks()
                if not self._timeout and not self._evaluator:
                    self._evaluator = Evaluator(deserialize_problem(memoryview(self._payload)))
            if self._evaluator:
                return encode_message(self._evaluator.run_task(task, MAX_TASK_SECONDS)), None
            return self._get_process().run_task(task)
        except Exception as error:
            return encode_message(error), None

    def _join_chunks(self) -> bytearray:
        payload = bytearray()
        for name in self._chunk_names:
            payload += self._plugins[name].data
            self._plugins[name].data = b""  # so that the worker holds the problem only once
        return payload

    def _get_process(self) -> TimedProcess:
        """Return this thread's child process. A timeout needs one, as threads cannot be killed."""
        assert self._timeout
        thread_id = threading.get_ident()
        if thread_id not in self._processes or self._processes[thread_id].is_closed:
            self._processes[thread_id] = TimedProcess(self._payload, self._timeout)
        return self._processes[thread_id]


def _split_chunks(buffers: list[bytes | memoryview]) -> Iterator[bytes]:
    """Yield the bytes of `buffers` in chunks of at most `CHUNK_BYTES`."""
    chunk = bytearray()
    for buffer in buffers:
        remainder = memoryview(buffer)
        while remainder:
            size = CHUNK_BYTES - len(chunk)
            chunk += remainder[:size]
            remainder = remainder[size:]
            if len(chunk) == CHUNK_BYTES:
                yield chunk.take_bytes()
    yield chunk.take_bytes()


def _run_task(plugin_name: str, task: Task) -> tuple[bytes, Exception | None]:
    plugin = get_worker().plugins[plugin_name]
    assert isinstance(plugin, EvaluatorPlugin)
    return plugin.run_task(task)


def _find_stale_plugins(dask_scheduler: Any) -> list[str]:
    """Return the plugin names of killed runs, whose data would stay on the workers forever."""
    names = [name for name in dask_scheduler.worker_plugins if name.startswith(PLUGIN_PREFIX)]
    return [name for name in names if name.split(":")[1] not in dask_scheduler.clients]


def _connect_client(address: str) -> Client:
    try:
        return Client(address, set_as_default=False, timeout=10)
    except OSError, ValueError:
        raise ValueError(
            f"No Dask scheduler answers at {address!r}. Pass the address that `dask scheduler` "
            "prints, such as tcp://HOST:8786."
        ) from None
