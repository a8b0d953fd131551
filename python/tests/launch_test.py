"""`python -m tandem` behaves as `python` does, with torch resolved to Tandem."""

import os
import signal
import subprocess
import sys

import pytest
import tandem


@pytest.fixture
def run(tmp_path):
    # A decoy stands for an installed PyTorch, which must never be imported.
    (decoy := tmp_path / "site/torch").mkdir(parents=True)
    for name in ("__init__", "only_theirs"):
        (decoy / f"{name}.py").write_text("raise SystemExit('the decoy was imported')")
    paths = [os.path.dirname(tandem.__path__[0]), str(decoy.parent)]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    (tmp_path / "folder").mkdir()

    def start(source, *args, launcher=("-m", "tandem")):
        (tmp_path / "folder/script.py").write_text(source)
        command = [sys.executable, *launcher, *(args or ["folder/script.py"])]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, timeout=120)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return start


SHOW = """import sys
print(sys.argv, sys.path[0], __name__, globals().get("__file__"), __spec__ and __spec__.name)
print(vars(sys.modules["__main__"]) is globals(), [n for n in globals() if n[0] != "_"])"""


@pytest.mark.parametrize(
    "args", [("folder/script.py", "-m", "x"), ("-m", "folder.script", "-c"), ("-c", SHOW, "y")]
)
def test_the_program_sees_what_python_shows_it(run, args):
    assert run(SHOW, *args) == run(SHOW, *args, launcher=())


@pytest.mark.parametrize(
    "source, status",
    [
        ("def f():\n    1 / 0\nf()", 1),
        ("def f(:", 1),
        ("raise SystemExit(7)", 7),
        ("raise KeyboardInterrupt", -signal.SIGINT),
    ],
)
def test_errors_read_as_pythons(run, source, status):
    assert run(source) == run(source, launcher=())
    assert run(source)[0] == status


def test_a_missing_file_is_named(run):
    status, _, error = run("", "absent.py")
    assert status == 2 and "absent.py" in error


def test_the_names_are_tandems_own_modules(run):
    assert run("""
import importlib.util, sys
assert importlib.util.find_spec("torch") and importlib.util.find_spec("torch.nn")
assert importlib.util.find_spec("torch.only_theirs") is None
import torch.backends.cudnn
import torch.nn.functional as F, torch, torchvision.transforms.functional, tandem
from torch.utils.data.dataloader import DataLoader
assert torch is tandem and F is tandem.nn.functional and torchvision is tandem.vision
assert DataLoader is tandem.utils.data.DataLoader and F.__spec__.name == "tandem.nn.functional"
""") == (0, "", "")


@pytest.mark.parametrize("name", ["torch.only_theirs", "torch.linalg.x", "torchvision.ops"])
def test_a_module_that_tandem_lacks_says_so(run, name):
    assert (
        f"ModuleNotFoundError: No module named '{name}': Tandem lacks" in run(f"import {name}")[2]
    )


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_have_tandem_too(run, method):
    source = f"""
import torch, torch.multiprocessing as mp
def work(x):
    return torch.__name__, x * 2
if __name__ == "__main__":
    with mp.get_context("{method}").Pool(1) as pool:
        name, x = pool.apply(work, [torch.tensor(2)])
    loader = torch.utils.data.DataLoader(
        range(4), 2, num_workers=2, multiprocessing_context="{method}")
    print(name, x.item(), [batch.tolist() for batch in loader])"""
    assert run(source)[:2] == (0, "tandem 4 [[0, 1], [2, 3]]\n")


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_write_to_shared_tensors(run, method):
    source = f"""
import copy, pickle, torch, torch.multiprocessing as mp
def work(model, counts, last, queue):
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    model(torch.ones(1, 2, 2, 2)).sum().backward()
    optimizer.step()
    last += 1
    assert counts[-1] == 3
    queue.get().fill_(7)
if __name__ == "__main__":
    context = mp.get_context("{method}")
    model, counts = torch.nn.Conv2d(2, 1, 2), torch.arange(3)
    expected, last, queue = model.weight.detach() - 1, counts[2], context.Queue()
    array = counts.numpy()
    args = model.share_memory(), counts.share_memory_(), last, queue
    (worker := context.Process(target=work, args=args)).start()
    queue.put(counts[:1])
    worker.join()
    copies = pickle.loads(pickle.dumps(model)).weight, copy.deepcopy(counts)
    assert type(copies[0]) is torch.nn.Parameter and copies[0].requires_grad
    assert torch.equal(copies[0], expected) and torch.equal(model.weight, expected)
    print(worker.exitcode, counts.tolist(), array, [x.is_shared() for x in copies])"""
    assert run(source)[:2] == (0, "0 [7, 1, 3] [0 1 2] [False, False]\n")


def test_plain_pickles_name_pytorchs_classes(run):
    source = """import pickle, torch
for cls in (torch.nn.ReLU, torch.optim.RMSprop):
    assert pickle.loads(data := pickle.dumps(cls, 0)) is cls
    print(data.decode().split()[0])"""
    assert run(source) == (0, "ctorch.nn.modules.activation\nctorch.optim.rmsprop\n", "")
