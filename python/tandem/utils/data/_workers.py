"""The processes that prepare a loader's batches. They take tasks, and are read, in turn."""

import multiprocessing
import pickle
import random
import signal
import tempfile
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing import connection, reduction, util
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

import tandem
from tandem.utils.data import dataloader


def _work(pipe: Any, recipe: Any, init: Any, info: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process to handle.
    tandem.set_num_threads(1)
    for seed in (tandem.manual_seed, random.seed, lambda n: np.random.seed(divmod(n, 2**32))):
        seed(info.seed)
    dataloader._worker_info = info
    parent: Any = multiprocessing.parent_process()
    epoch = None
    with suppress(EOFError, ConnectionError):
        while connection.wait([pipe, parent.sentinel]) == [pipe] and (message := pipe.recv()):
            try:
                if message[0] != epoch:
                    if init and epoch is None:
                        init(info.id)
                    epoch, fetch = message[0], dataloader._fetcher(*recipe)
                result = pickle.dumps((fetch(message[1]), []), 5)
            except Exception as error:
                sent = RuntimeError(repr(error))  # Not every error survives pickling.
                with suppress(Exception):
                    sent = pickle.loads(pickle.dumps(error))
                sent.add_note(f"In DataLoader worker process {info.id}:\n{traceback.format_exc()}")
                result = pickle.dumps((None, [sent]))
            with tempfile.TemporaryFile() as file:  # Unlike a pipe, it never blocks a worker.
                file.write(result)
                file.seek(0)
                reduction.send_handle(pipe, file.fileno(), parent.pid)


def _stop(workers: list[Any], pending: deque[Any]) -> None:
    for _, pipe in workers:
        with suppress(OSError):
            pipe.send(None)
    for process, pipe in workers:
        process.join(0.05 if pending else 5)
        process.kill()
        process.join()
        pipe.close()


class Workers(Iterator[Any]):
    """Iterates over an epoch's batches. The processes end with it, unless they are persistent."""

    def __init__(self, loader: Any, recipe: Any, seed: int) -> None:
        if isinstance(context := loader.multiprocessing_context, str | None):
            context = multiprocessing.get_context(context)
        self.timeout, self.persistent = loader.timeout or None, loader.persistent_workers
        self.ahead, self.epoch = loader.prefetch_factor or 2, 0
        self.workers, self.pending = list[Any](), deque[Any]()
        self.stop = util.Finalize(self, _stop, (self.workers, self.pending), exitpriority=1)
        for i in range(count := loader.num_workers):
            ours, theirs = context.Pipe()
            info = SimpleNamespace(id=i, num_workers=count, seed=seed + i, dataset=loader.dataset)
            args = (theirs, recipe, loader.worker_init_fn, info)
            process = context.Process(target=_work, args=args, daemon=True)
            process.start()
            theirs.close()
            self.workers.append((process, ours))

    def start_epoch(self, tasks: Iterator[Any]) -> Self:
        while self.pending:
            self.receive().close()
        self.tasks, self.epoch = tasks, self.epoch + 1
        for worker in self.workers * self.ahead:
            self.send(worker)
        return self

    def send(self, worker: Any) -> None:
        with suppress(StopIteration):
            task = next(self.tasks)
            self.pending.append(worker)
            with suppress(ConnectionError):  # A dead worker is reported when its turn comes.
                worker[1].send((self.epoch, task))

    def receive(self) -> Any:
        process, pipe = self.pending[0]
        ready = connection.wait([pipe, process.sentinel], self.timeout)
        if pipe in ready:
            with suppress(EOFError, ConnectionError):
                file = open(reduction.recv_handle(pipe), "rb")  # noqa: SIM115
                self.pending.popleft()
                return file
        self.stop()
        fate = f"exited unexpectedly, with status {process.exitcode}" if ready else "timed out"
        raise RuntimeError(f"DataLoader worker (pid {process.pid}) {fate}")

    def __next__(self) -> Any:
        while self.pending and self.stop.still_active():
            worker = self.pending[0]
            with self.receive() as file:
                batch, errors = pickle.load(file)
            if not errors or type(errors[0]) is not StopIteration:  # Or else its stream has ended.
                self.send(worker)
                if errors:
                    raise errors.pop()  # A variable would keep the workers alive, in a cycle.
                return batch
        if not self.persistent:
            self.stop()
        raise StopIteration
