"""Datasets, samplers and the loader."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from collections import namedtuple

import numpy as np
import pytest
import tandem
from tandem.utils import data
from tandem.utils.data import DataLoader

Point = namedtuple("Point", "x y")


class Computed(data.Dataset):
    def __init__(self, function, length=8):
        self.function, self.length = function, length

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


def lists(loader):
    return [batch.tolist() for batch in loader]


@pytest.fixture(autouse=True)
def no_process_is_left():
    yield
    assert not multiprocessing.active_children()


def test_datasets_join_and_split():
    pairs = data.TensorDataset(tandem.arange(10), tandem.arange(10) * 2)
    parts = data.random_split(pairs, [0.35, 0.65])
    assert [len(part) for part in parts] == [4, 6]
    both = parts[0] + parts[1]
    assert sorted(int(y) for _, y in both) == list(range(0, 20, 2))
    assert both[-1] == parts[1][5]
    with pytest.raises(ValueError, match="add up"):
        data.random_split(pairs, [3, 3])


def test_samplers():
    assert list(data.BatchSampler(range(5), 2, True)) == [[0, 1], [2, 3]]
    assert sorted(data.RandomSampler(range(3), num_samples=6)) == [0, 0, 1, 1, 2, 2]
    assert next(iter(data.RandomSampler([0], True, 10**10))) == 0
    assert sorted(data.SubsetRandomSampler([7, 5, 9])) == [5, 7, 9]
    assert list(data.WeightedRandomSampler([0, 1, 0], 4)) == [1] * 4


def test_collation_keeps_the_structure():
    sample = {"a": (1, 2.5, True), "b": Point(np.ones(2, "f4"), np.int32(3)), "c": "text"}
    batch = data.default_collate([sample] * 2)
    assert [t.dtype for t in batch["a"]] == [tandem.int64, tandem.float64, tandem.bool]
    assert batch["b"].x.shape == (2, 2) and batch["b"].y.dtype == tandem.int32
    assert batch["c"] == ["text", "text"]
    with pytest.raises(TypeError, match="NoneType"):
        data.default_collate([None])


@pytest.mark.parametrize(
    "options", [{"shuffle": True, "sampler": [0]}, {"batch_size": 0}, {"num_workers": -1}]
)
def test_bad_options_are_errors(options):
    with pytest.raises(ValueError):
        DataLoader(range(3), **options)


def test_the_order_follows_the_seed_and_not_the_workers():
    slow = Computed(lambda i: time.sleep(0.01 * (i % 3)) or i, 11)
    epochs = []
    for options in ({}, {"num_workers": 3}, {"num_workers": 2, "persistent_workers": True}):
        tandem.manual_seed(0)
        loader = DataLoader(slow, 2, shuffle=True, **options)
        next(iter(loader))  # An epoch that is left unfinished.
        epochs.append([lists(loader), lists(loader)])
    assert epochs[0] == epochs[1] == epochs[2] and epochs[0][0] != epochs[0][1]
    assert len(loader) == 6 and sorted(np.concatenate(epochs[0][0])) == list(range(11))


def test_each_worker_and_epoch_has_its_own_random_numbers():
    dataset = Computed(lambda _: (random.random(), np.random.rand(), tandem.rand(()).item()), 2)

    def two_epochs():
        tandem.manual_seed(1)
        return [tuple(x) for _ in range(2) for x in DataLoader(dataset, None, num_workers=2)]

    assert two_epochs() == two_epochs() and len(set(sum(two_epochs(), ()))) == 12


def test_workers_share_out_a_stream():
    class Stream(data.IterableDataset):
        start, stop = 0, 3

        def __iter__(self):
            return iter(range(self.start, self.stop))

    def init(worker):
        info = data.get_worker_info()
        info.dataset.start, info.dataset.stop = 10 * worker, 10 * worker + 1 + 2 * info.id * 2

    assert lists(DataLoader(Stream(), 2)) == [[0, 1], [2]]
    loader = DataLoader(Stream(), 2, num_workers=2, worker_init_fn=init)
    assert lists(loader) == [[0], [10, 11], [12, 13], [14]]


@pytest.mark.parametrize("workers", [0, 2])
def test_an_error_is_raised_in_its_turn_and_the_epoch_goes_on(workers):
    batches = iter(DataLoader(Computed(lambda i: 6 // (i - 1), 4), num_workers=workers))
    assert next(batches).item() == -6
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert lists(batches) == [[6], [3]]


@pytest.mark.parametrize(
    "function, options, message",
    [
        (lambda i: os.kill(os.getpid(), 9), {}, "exited unexpectedly, with status -9"),
        (lambda i: sys.exit(3), {}, "exited unexpectedly"),
        (lambda i: time.sleep(60), {"timeout": 0.1}, "timed out"),
        (lambda i: i, {"worker_init_fn": lambda _: {}["key"]}, "key"),
        (lambda i: i, {"collate_fn": lambda _: lambda: 0}, "lambda"),
    ],
)
def test_a_worker_that_fails_is_reported(function, options, message):
    with pytest.raises(Exception, match=message):
        list(DataLoader(Computed(function), num_workers=2, **options))


@pytest.mark.parametrize("kill, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_workers_end_with_the_program(kill, number):
    source = """import signal, tandem
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
for i, _ in enumerate(tandem.utils.data.DataLoader(range(10**9), num_workers=3)):
    i == 9 and print(flush=True)"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    child = subprocess.Popen([sys.executable, "-c", source], start_new_session=True, **pipes)
    child.stdout.readline()
    kill(child.pid, number)
    _, error = child.communicate(timeout=60)  # A live worker would keep the pipes open.
    assert child.returncode == -number and error.count(b"Traceback") == (number == signal.SIGINT)


@pytest.mark.parametrize("dtype", [tandem.float32, tandem.bfloat16, tandem.bool])
def test_large_batches_arrive_whole_and_can_be_written_to(dtype):
    def sample(i):
        x = (tandem.arange(600_003) % (i + 2)).to(dtype).view(3, -1)
        return x, i, x.t()

    batches = list(DataLoader(Computed(sample, 3), None, num_workers=2))
    for x, i, turned in batches:
        assert tandem.equal(x, sample(i)[0]) and tandem.equal(turned, x.t())
        assert not x.zero_().any()
    assert [i for _, i, _ in batches] == [0, 1, 2]
