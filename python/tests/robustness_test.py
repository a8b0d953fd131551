"""No input crashes the interpreter, memory stays flat, and Ctrl-C works."""

import signal
import subprocess
import sys

import pytest

# Calls every function and method with arguments drawn from a pool of awkward values.
FUZZ = """
import random, resource, sys, warnings
import numpy as np
import tandem as torch
from tandem import _C

resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
warnings.simplefilter("ignore")
torch.set_num_threads(1)

def tensor():
    shape = random.choices([0, 1, 1, 2, 2, 3, 3], k=random.choice([0, 1, 1, 2, 2, 3, 4]))
    x = (torch.randn(shape) * 2).to(random.choice([torch.float32] * 4 + [torch.int64] * 2 + types))
    x = x.requires_grad_(x.is_floating_point() and random.random() < 0.3)
    return random.choice([x, x, x, x.T, x.expand(2, *shape), x.clone()])

def number():
    return random.choice([0, 0, 1, 1, 1, 2, 2, 3, -1, -1, -2, 11, 2**62, 2**63 - 1, -(2**63)])

types = [torch.bool, torch.uint8, torch.int8, torch.int32, torch.bfloat16, torch.float64]
odd = [None, True, False, 0.5, -1.5, float("nan"), float("inf"), 1e300, 2**70, "", "mean", "cpu",
       "\\udc80", ..., slice(1, None), [], (), {}, b"abcd", np.ones((2, 2)), object(), len, *types]
makers = [tensor] * 5 + [number] * 4 + [lambda: random.choice(odd)] * 2
makers += [lambda: [make() for _ in range(random.randrange(4))] for make in (number, number)]
makers += [lambda: [tensor() for _ in range(random.randrange(3))]]
settings = "set_", "_set_", "_swap_"
places = _C, _C._nn, _C.TensorBase
ops = [(name, op) for place in places for name, op in sorted(vars(place).items())
       if callable(op) and not isinstance(op, type) and not name.startswith(settings)]
seed, rounds, accepted = int(sys.argv[1]), int(sys.argv[2]), 0
for name, op in ops:
    print(name, flush=True)
    random.seed(f"{seed}{name}")
    torch.manual_seed(seed)
    for _ in range(rounds):
        args = [random.choice(makers)() for _ in range(random.choice([0, 1, 1, 2, 2, 3, 3, 4]))]
        try:
            result = op(*([tensor()] if random.random() < 0.85 else []), *args)
            accepted += 1
            if isinstance(result, torch.Tensor) and result.numel() < 1000:
                result.tolist()
                result.sum().backward()
        except Exception as error:
            assert not isinstance(error, SystemError), (name, args)
assert accepted > len(ops)
"""

STEP = """
import tandem as torch
import numpy as np
net = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(True), torch.nn.Linear(8, 1))
optimizer = torch.optim.Adam(net.parameters())

def step():
    optimizer.zero_grad()
    y = net(torch.from_numpy(np.ones((2, 4), np.float32)))
    y.register_hook(lambda g: g * 2)
    y.square().mean().backward()
    optimizer.step()
    return y.detach().numpy()

step = {wrap}(step)
"""

FLAT = """
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * 4096

for _ in range(2000):
    step()
before = resident()
for _ in range(100_000):
    step()
print(resident() - before)
"""


def python(code, *args, cwd=None):
    command = [sys.executable, "-c", code, *args]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


def test_no_arguments_crash_an_op(tmp_path):
    run = python(FUZZ, "0", "300", cwd=tmp_path)  # Some ops write files.
    assert run.returncode == 0, (run.stdout.split()[-1:], run.stderr)


@pytest.mark.parametrize("wrap", ["", "torch.compile"])
def test_memory_is_flat_over_100000_steps(wrap):
    run = python(STEP.format(wrap=wrap) + FLAT)
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) < 500_000  # Five bytes a step.


@pytest.mark.parametrize("wrap", ["", "torch.compile"])
def test_ctrl_c_stops_a_run(wrap):
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    code += STEP.format(wrap=wrap) + "step(); print(flush=True)\nwhile True: step()"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]


def test_a_program_ends_while_a_daemon_thread_trains():
    code = STEP.format(wrap="torch.compile") + (
        "import threading, time\n"
        "threading.Thread(target=lambda: [step() for _ in iter(int, 1)], daemon=True).start()\n"
        "time.sleep(0.2)"
    )
    run = python(code)
    assert (run.returncode, run.stderr) == (0, "")


MISUSES = {
    "a long chain of gradients": """
x = torch.zeros(1)
for _ in range(300_000):
    y = torch.zeros(1)
    y.grad, x = x, y
del x, y
""",
    "data of another size before the backward pass": """
loss = (x * x).sum()
x.data = torch.ones(10**6)
with pytest.raises(RuntimeError, match="has become"):
    loss.backward()
with pytest.raises(RuntimeError, match="history"):
    loss.data = torch.ones(5)
""",
    "data that changes while other threads differentiate": """
def differentiate():
    for _ in range(5000):
        (x * x).sum().backward()

threads = [threading.Thread(target=differentiate) for _ in range(2)]
for thread in threads:
    thread.start()
while any(thread.is_alive() for thread in threads):
    x.data, x.grad = torch.ones(1000), None
""",
}


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_does_not_crash(name):
    start = "import pytest, sys, threading, tandem as torch\nsys.setswitchinterval(1e-5)\n"
    run = python(start + "x = torch.ones(1000, requires_grad=True)" + MISUSES[name])
    assert (run.returncode, run.stderr) == (0, "")
