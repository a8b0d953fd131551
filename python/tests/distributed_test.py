"""The launcher, and torch.distributed on the ranks that it starts."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from tandem.utils.data import DistributedSampler

RANKS = Path(__file__).with_name("distributed_ranks.py")
LAUNCHER = [sys.executable, "-m", "tandem.distributed.run"]
JOIN = """
import os, sys, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
rank = dist.get_rank()
"""


@pytest.fixture
def run(tmp_path):
    def start(source, *flags, arguments=(), launcher=(*LAUNCHER, "--nproc_per_node=2"), **env):
        (tmp_path / "script.py").write_text(source)
        command = [*launcher, *flags, "script.py", *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True, timeout=200
        )
        return done.returncode, done.stdout + done.stderr

    return start


@pytest.mark.parametrize("ranks", [2, 3])
def test_every_check_passes_on_every_rank(run, ranks):
    status, shown = run(
        source := RANKS.read_text(), launcher=[*LAUNCHER, "--nproc-per-node", str(ranks)]
    )
    assert status == 0, shown
    assert shown.count(" passed") == ranks * source.count("\ndef check_")


@pytest.mark.parametrize(
    "launcher",
    [
        [Path(sys.executable).with_name("tandemrun")],
        [sys.executable, "-m", "tandem", "-m", "torch.distributed.run"],
    ],
)
def test_the_launcher_takes_torchruns_flags_and_passes_arguments_as_they_are(run, launcher):
    flags = "--standalone --nnodes=1 --nproc_per_node 2 --rdzv-backend=c10d --master_port=1234"
    arguments = [":", "--mca", "a b", "-n", "--n", "", "$HOME'é"]
    source = "import os, sys; sys.stdout.write(f\"{os.environ['MASTER_PORT']} {sys.argv[1:]}\\n\")"
    status, shown = run(source, *flags.split(), arguments=arguments, launcher=launcher)
    assert (status, shown.splitlines()) == (0, [f"1234 {arguments}"] * 2)


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--nnodes=2", "mpirun --host"), ("--nproc-per-node=0", "gives no ranks")],
)
def test_the_launcher_refuses(run, flag, message):
    status, shown = run("", flag)
    assert status == 2 and message in shown


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("rank or 1 / 0; time.sleep(100)", "ZeroDivisionError"),
        ("rank or dist.barrier()", "rank 0 is at barrier, but rank 1 is at its end"),
        ("dist.all_reduce(torch.ones(rank + 1))", "has other tensors than rank"),
        ("time.sleep(100 * rank); dist.barrier()", "barrier: rank 1 did not answer"),
        (
            "time.sleep(100 * rank)\ntry: dist.barrier()\nexcept RuntimeError: pass",
            "barrier: rank 1 did not answer",
        ),
    ],
)
def test_a_job_that_goes_wrong_fails(run, source, message):
    limit = "1" if "answer" in message else "100"
    status, shown = run(JOIN + source, TANDEM_DISTRIBUTED_TIMEOUT=limit)
    assert status == 1 and message in shown


def test_the_timeout_may_be_an_argument(run):
    source = JOIN.replace('"gloo"', '"gloo", timeout=__import__("datetime").timedelta(seconds=0.5)')
    status, shown = run(source + "time.sleep(100 * rank); dist.barrier()")
    assert status == 1 and "within 0.5 s" in shown


def test_rank_0_may_go_on_alone_for_longer_than_the_limit(run):
    source = JOIN + "rank or (time.sleep(2), print('evaluated'))"
    assert run(source, TANDEM_DISTRIBUTED_TIMEOUT="0.5") == (0, "evaluated\n")


def test_a_job_is_restarted(run):
    source = "import os, sys; sys.exit(3 * (os.environ['TORCHELASTIC_RESTART_COUNT'] != '2'))"
    assert [run(source, f"--max-restarts={count}")[0] for count in (1, 2)] == [3, 0]


def test_a_signal_to_the_launcher_ends_the_ranks(tmp_path):
    (tmp_path / "script.py").write_text(JOIN + "print(os.getpid()); time.sleep(100)")
    launch = [*LAUNCHER, "--max-restarts=5", "script.py"]
    with subprocess.Popen(launch, cwd=tmp_path, stdout=subprocess.PIPE) as job:
        rank = int(job.stdout.readline())
        job.terminate()
        assert job.wait(timeout=60) == 128 + signal.SIGTERM
    assert not (command := Path(f"/proc/{rank}/cmdline")).exists() or not command.read_text()


def test_a_program_that_gives_each_rank_a_gpu_runs_on_cpus(run):
    source = """
torch.cuda.set_device(device := f"cuda:{rank}")
net = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1).to(device), device_ids=[rank])
net(torch.full([1], rank + 1.0).pin_memory().to(device, non_blocking=True)).backward()
assert net.module.weight.grad == 1.5 and torch.amp.GradScaler().is_enabled()"""
    status, shown = run(JOIN + source, CUDA_VISIBLE_DEVICES="")
    assert status == 0 and "'cuda' means the CPU" in shown


def test_without_the_launcher_there_is_one_rank(run):
    alone = {"launcher": [sys.executable, "-m", "tandem"], "CUDA_VISIBLE_DEVICES": ""}
    source = """
dist.all_reduce(x := torch.ones(1))
torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))(x).backward()
print(dist.get_world_size(), x.item(), "libmpi" in open("/proc/self/maps").read())"""
    assert run(JOIN + source, **alone) == (0, "1 1.0 False\n")
    for change, message in [
        ('"gloo", rank=0, world_size=2', "started by its launcher"),
        ('"nccl"', "needs a GPU"),
    ]:
        status, shown = run(JOIN.replace('"gloo"', change), **alone)
        assert status == 1 and message in shown


def test_hugging_faces_trainer_on_two_ranks_ends_with_pytorchs_loss(run):
    source = """
import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments
model = BertForSequenceClassification(BertConfig(
    vocab_size=50, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32,
    hidden_dropout_prob=0, attention_probs_dropout_prob=0))
for i, p in enumerate(model.parameters()):
    if p.dim() > 1:
        angles = (torch.arange(p.numel()).double() * (i + 1.3)).square()
        p.data.copy_(angles.sin().view_as(p) * 0.03)
rows = [{"input_ids": [i, i * 7 % 50, 3], "labels": i % 2} for i in range(16)]
options = TrainingArguments(
    "out", use_cpu=True, learning_rate=0.02, num_train_epochs=8, max_grad_norm=0.1,
    disable_tqdm=True, per_device_train_batch_size=8)
trainer = Trainer(model, options, train_dataset=rows)
trainer.train()
print(f"loss: {trainer.evaluate(rows)['eval_loss']}\\n", end="")"""
    status, shown = run(source)
    assert status == 0, shown
    losses = [float(loss) for loss in re.findall(r"^loss: (\S+)", shown, re.M)]
    assert losses == pytest.approx([0.3875766] * 2, rel=1e-4)


@pytest.mark.parametrize(
    ("count", "drop_last", "parts"),
    [  # As PyTorch 2.14.1 gives them.
        (7, False, [[0, 3, 6], [1, 4, 0], [2, 5, 1]]),
        (7, True, [[0, 3], [1, 4], [2, 5]]),
        (1, False, [[0], [0], [0]]),
        (0, False, [[], [], []]),
    ],
)
def test_the_sampler_evens_the_parts_out(count, drop_last, parts):
    for rank, part in enumerate(parts):
        sampler = DistributedSampler(range(count), 3, rank, shuffle=False, drop_last=drop_last)
        assert (list(sampler), len(sampler)) == (part, len(part))
