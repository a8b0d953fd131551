"""The processes that prepare a loader's batches. They take tasks, and are read, in turn."""

import io
import mmap
import multiprocessing
import pickle
import random
import signal
import tempfile
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from multiprocessing import connection, reduction, util
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

import tandem
from tandem.utils.data import dataloader


class _Pickler(pickle.Pickler):
    def persistent_id(self: Any, x: Any) -> Any:
        """Writes a large tensor to the file ahead of the pickle, for the main process to map."""
        if type(x) is tandem.Tensor and x.nbytes > 2**18 and x.is_cpu and not x.requires_grad:
            offset = self.file.seek(-self.file.tell() % 64, 1)
            self.file.write(x._bytes() if x.dtype == tandem.bfloat16 else x.contiguous().numpy())
            return x.shape, {"dtype": x.dtype, "count": x.numel(), "offset": offset}


class _Unpickler(pickle.Unpickler):
    def persistent_load(self: Any, saved: Any) -> Any:
        memory = mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_COPY)
        return tandem.frombuffer(memory, **saved[1]).view(saved[0])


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
            with tempfile.TemporaryFile() as file:  # Unlike a pipe, it never blocks a worker.
                try:
                    if message[0] != epoch:
                        if init and epoch is None:
                            init(info.id)
                        epoch, fetch = message[0], dataloader._fetcher(*recipe)
                    vars(pickler := _Pickler(pickled := io.BytesIO()))["file"] = file
                    pickler.dump((fetch(message[1]), []))
                except Exception as error:
                    sent = RuntimeError(repr(error))  # Not every error survives pickling.
                    with suppress(Exception):
                        sent = pickle.loads(pickle.dumps(error))
                    sent.add_note(f"In DataLoader worker {info.id}:\n{traceback.format_exc()}")
                    pickled = io.BytesIO(pickle.dumps((None, [sent])))
                file.seek(-file.write(pickled.getbuffer()), 1)  # The reader shares this position.
                file.flush()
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
            (process := context.Process(target=_work, args=args, daemon=True)).start()
            theirs.close()
            self.workers.append((process, ours))

    def start_epoch(self, tasks: Iterator[Any]) -> Self:
        while self.pending:
            self.receive()
        self.tasks, self.epoch = tasks, self.epoch + 1
        for worker in self.workers * self.ahead:
            self.send(worker)
        return self

    def send(self, worker: Any) -> None:
        for task in islice(self.tasks, 1):
            self.pending.append(worker)
            with suppress(ConnectionError):  # A dead worker is reported when its turn comes.
                worker[1].send((self.epoch, task))

    def receive(self) -> Any:
        process, pipe = self.pending[0]
        ready = connection.wait([pipe, process.sentinel], self.timeout)
        with suppress(EOFError, ConnectionError):
            if pipe in ready:
                with open(reduction.recv_handle(pipe), "rb") as file:
                    self.pending.popleft()
                    vars(unpickler := _Unpickler(file))["file"] = file
                    return unpickler.load()
        self.stop()
        fate = f"exited unexpectedly, with status {process.exitcode}" if ready else "timed out"
        raise RuntimeError(f"DataLoader worker (pid {process.pid}) {fate}")

    def __next__(self) -> Any:
        while self.pending and self.stop.still_active():
            worker, (batch, errors) = self.pending[0], self.receive()
            if not errors or type(errors[0]) is not StopIteration:  # Or else its stream has ended.
                self.send(worker)
                if errors:
                    raise errors.pop()  # A variable would keep the workers alive, in a cycle.
                return batch
        if not self.persistent:
            self.stop()
        raise StopIteration
