"""Compares the layers of layers.cc, and the optimizers of training.cc, with PyTorch's."""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn, optim

TOLERANCES = {torch.float64: 1e-7, torch.float32: 1e-4}
NAMES = vars(nn) | vars(optim) | vars(optim.lr_scheduler)
NAMES["weight_norm"] = nn.utils.parametrizations.weight_norm
NAMES["hide"] = lambda like: (like > 0.5) & (torch.arange(like.size(-1)) > 0)
NAMES["causal"] = lambda size: torch.ones(size, size).triu(1).bool()


def table(*command):
    return [line.split("\t") for line in subprocess.check_output(command, text=True).splitlines()]


def flattened(result):
    return [result] if torch.is_tensor(result) else [x for part in result for x in flattened(part)]


def run_layer(stem, dtype, python, call, *shapes):
    """Saves the weights and inputs, and returns the parameters' names and what Tandem must give."""
    module = eval(python, NAMES).to(dtype)
    with torch.no_grad():  # Or else biases of zero would hide a fault.
        for parameter in module.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    x = [(2 * torch.randn(json.loads(shape), dtype=dtype)).requires_grad_() for shape in shapes]
    save_file(module.state_dict(), f"{stem}.weights")
    save_file({str(i): value.detach() for i, value in enumerate(x)}, f"{stem}.inputs")
    outputs = flattened(eval(call, NAMES | {"m": module, "x": x}))
    sum(output.sin().sum() for output in outputs).backward()
    variables = [*module.named_parameters(), *enumerate(x)]
    return [name for name, _ in module.named_parameters()], (
        {f"output.{i}": output for i, output in enumerate(outputs)}
        | {f"grad.{name}": value.grad for name, value in variables if value.grad is not None}
        | {f"state.{name}": value for name, value in module.state_dict().items()}
        | {"breaks": torch.tensor(0)}
    )


def passes(title, ours, theirs, tolerance):
    try:
        torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance)
    except (AssertionError, ValueError) as error:
        print(f"FAILED {title}: {' '.join(str(error).split())}")
        return False
    return True


def check_layers(program, folder, dtype):
    rows = table(program)
    expected = [run_layer(folder / str(i), dtype, *row) for i, row in enumerate(rows)]
    subprocess.run([program, folder], check=True)
    for i, (names, results) in enumerate(expected):
        if not (in_order := (folder / f"{i}.names").read_text().split() == names):
            print(f"FAILED {rows[i][0]}: the parameters must come as {names}")
        for mode in ("eager", "compiled"):
            ours = load_file(folder / f"{i}.{mode}")
            yield (
                passes(f"{rows[i][0]}, {dtype}, {mode}", ours, results, TOLERANCES[dtype])
                and in_order
            )


def check_training(program, folder):
    endings = []
    for optimizer_name, schedule_name, *ours in table(program, folder / "checkpoint"):
        parameters = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in (1, -2)]
        groups = [{"params": parameters[:1]}, {"params": parameters[1:], "lr": 0.3}]
        optimizer = eval(optimizer_name, NAMES | {"p": groups})
        schedule = eval(schedule_name, NAMES | {"o": optimizer})
        theirs = []
        for step in range(21):
            if step == 9:
                state = {
                    "optimizer": optimizer.state_dict(),
                    "schedule": schedule.state_dict(),
                    "parameters": torch.stack(parameters).detach(),
                }
                torch.save(state, folder / f"{len(endings)}.pt")
            optimizer.zero_grad()
            loss = (torch.stack(parameters) * (1 + step % 4)).sin().sum()
            loss.backward()
            optimizer.step()
            schedule.step(*[loss.item()] * ("Plateau" in schedule_name))
            for group in optimizer.param_groups:
                theirs += [float(group["lr"]), group["params"][0].item()]
        yield passes(f"{optimizer_name}, {schedule_name}", [*map(float, ours)], theirs, 1e-9)
        endings.append(theirs[4 * 9 :])
    resumed = table(program, folder / "checkpoint", folder)
    for (optimizer_name, schedule_name, *ours), theirs in zip(resumed, endings, strict=True):
        name = f"{optimizer_name}, {schedule_name}, from PyTorch's checkpoint"
        yield passes(name, [*map(float, ours)], theirs, 1e-9)


def main():
    programs = Path(sys.argv[1]) / "tests/pytorch/layers"
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        layers = [
            ok
            for dtype in TOLERANCES
            for ok in check_layers(programs / "layers", Path(folder), dtype)
        ]
        training = list(check_training(programs / "training", Path(folder)))
    print(f"{sum(layers)} of {len(layers)} runs of layers agree")
    print(f"{sum(training)} of {len(training)} runs of an optimizer and a schedule agree")
    return int(not (layers and training and all(layers + training)))


if __name__ == "__main__":
    sys.exit(main())
