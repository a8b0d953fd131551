"""The demo of alternating backward passes, and training on the emulated GPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

DEMO = Path(__file__).parents[2] / "demos/alternating_backward.py"

# Runs a program with a build of the extension that has the emulator of tests/cuda in it.
ON_EMULATOR = """
import importlib.util, runpy, sys
spec = importlib.util.spec_from_file_location("tandem._C", sys.argv.pop(1))
sys.modules["tandem._C"] = importlib.util.module_from_spec(spec)
import tandem
tandem._C = sys.modules["tandem._C"]
runpy.run_module("tandem", run_name="__main__")
"""

STEP = """
import copy, io, torch
from torch import nn
from torch.nn import functional as F

def train(device, wrap):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(True), nn.Dropout(0.2),
                        nn.Flatten(), nn.Linear(16, 3)).to(device)
    optimizer = torch.optim.SGD(net.parameters(), 0.1, momentum=0.9)

    @wrap
    def step(x, labels):
        optimizer.zero_grad()
        loss = F.cross_entropy(net(x), labels)
        loss.backward()
        optimizer.step()
        return loss

    x, labels = torch.randn(6, 1, 4, 4).to(device), torch.tensor([0, 1, 2] * 2, device=device)
    losses = torch.stack([step(x, labels) for _ in range(4)])
    assert losses.device.type == net[0].weight.grad.device.type == device
    torch.save(copy.deepcopy(net).state_dict(), file := io.BytesIO())
    weight = torch.load(io.BytesIO(file.getvalue()), map_location="cpu")["0.weight"]
    return torch.cat([losses.cpu(), weight.flatten()]), step

assert torch.cuda.is_available()
torch.backends.cudnn.allow_tf32 = False
expected, _ = train("cpu", lambda f: f)
for wrap in (lambda f: f, torch.compile):
    found, step = train("cuda", wrap)
    assert torch.allclose(found, expected, atol=1e-5), (found, expected)
assert expected[3] < expected[0] and step.stats().graph_breaks == 0
"""


# With one GPU, for Trainer would wrap the model in a DataParallel of both.
TRAINER = """
import copy, peft, sys, torch, transformers as T
torch.cuda.device_count = lambda: 1
config = T.LlamaConfig(vocab_size=20, hidden_size=8, intermediate_size=8, num_hidden_layers=1,
                       num_attention_heads=2)
first = peft.get_peft_model(T.LlamaForCausalLM(config), peft.LoraConfig(task_type="CAUSAL_LM"))
tokens = torch.randint(3, 20, (2, 5))

def train(checkpoint=None, **options):
    settings = T.TrainingArguments(sys.argv[1], max_steps=2, save_steps=1, learning_rate=0.1,
                                   **options)
    model = copy.deepcopy(first)
    examples = [dict(input_ids=x, labels=x) for x in tokens]
    T.Trainer(model, settings, train_dataset=examples).train(checkpoint)
    assert model.device.type == ("cpu" if options else "cuda")
    return model(tokens.to(model.device)).logits.cpu()

found, resumed, expected = train(), train(sys.argv[1] + "/checkpoint-1"), train(use_cpu=True)
assert torch.equal(found, resumed) and torch.allclose(found, expected, atol=1e-4)
assert not torch.allclose(found, first(tokens).logits, atol=1e-3)

# These skip the allocator's warm-up, which needs a larger card than the emulator's.
torch.cuda.memory_reserved = lambda device: 1 << 30
torch.cuda.mem_get_info = lambda device: (1 << 31, 1 << 31)
plain = T.LlamaForCausalLM(config)
plain.save_pretrained(sys.argv[1])
opened = T.LlamaForCausalLM.from_pretrained(sys.argv[1], device_map="cuda:0")
assert not opened.use_kernels
assert torch.allclose(opened(tokens.cuda()).logits.cpu(), plain(tokens).logits, atol=1e-5)
"""


def output_of(*arguments, **settings):
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **settings)
    if "nvrtc" in run.stderr.lower() and "TANDEM_REQUIRE_CUDA_LIBRARIES" not in os.environ:
        pytest.skip("NVRTC is missing. tools/install_cuda installs it.")
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.fixture
def on_emulator(tmp_path):
    if (extension := os.environ.get("TANDEM_EMULATED_EXTENSION")) is None:
        pytest.skip("python/tests/check builds the emulator")
    environment = os.environ | {"TEST_TMPDIR": str(tmp_path)}
    return lambda *arguments: output_of("-c", ON_EMULATOR, extension, *arguments, env=environment)


def test_the_demo_compiles_with_no_break():
    output = output_of("-m", "tandem", DEMO)
    assert output.count("0 graph breaks. The gradients equal eager mode's: True") == 2


def test_the_demo_on_a_gpu(on_emulator):
    output = on_emulator(DEMO, "cuda")
    assert output.count("0 graph breaks. The gradients equal eager mode's: True") == 2


def test_a_step_on_a_gpu_is_the_cpus(on_emulator):
    on_emulator("-c", STEP)


def test_trainer_takes_the_gpu_and_resumes_there(on_emulator, tmp_path):
    on_emulator("-c", TRAINER, tmp_path)
