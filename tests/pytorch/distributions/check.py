"""Compares tandem::distributions with torch.distributions: check.py BAZEL_BIN"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch import distributions as td

MAKERS: dict[str, Callable[[Tensor, Tensor], td.Distribution]] = {
    "normal": td.Normal,
    "normal_number": lambda a, _: td.Normal(a, 2),
    "uniform": lambda a, b: td.Uniform(a - b, a + b),
    "tanh_normal": lambda a, b: td.TransformedDistribution(td.Normal(a, b), td.TanhTransform()),
    "categorical_logits": lambda a, _: td.Categorical(logits=a),
    "categorical_probs": lambda _, b: td.Categorical(probs=b),
    "categorical_zeros": lambda _, b: td.Categorical(b * (torch.arange(4) > 0)),
    "bernoulli_logits": lambda a, _: td.Bernoulli(logits=a),
    "bernoulli_probs": lambda _, b: td.Bernoulli(probs=b),
    "independent_normal": lambda a, b: td.Independent(td.Normal(a, b), 2),
    "independent_categorical": lambda a, _: td.Independent(td.Categorical(logits=a), 1),
}


def expected(name: str, given: dict[str, Tensor]) -> dict[str, Tensor]:
    """What dump.cc writes for one distribution, less the samples."""
    a, b = (given[key].clone().requires_grad_() for key in "ab")
    c, d, value = given["c"], given["d"], given["value." + name]
    methods: dict[str, Callable[[td.Distribution], Tensor]] = {
        "log_prob": lambda p: p.log_prob(value),
        "cdf": lambda p: p.cdf(value),
        "icdf": lambda p: p.icdf(d),
        "entropy": lambda p: p.entropy(),
        "perplexity": lambda p: p.perplexity(),
        "mean": lambda p: p.mean,
        "mode": lambda p: p.mode,
        "variance": lambda p: p.variance,
        "stddev": lambda p: p.stddev,
        "kl": lambda p: td.kl_divergence(p, MAKERS[name](c, d)),
        "kl_to_normal": lambda p: td.kl_divergence(p, td.Normal(c, d)),
    }
    results = {"breaks": torch.tensor(0)}
    for method, call in methods.items():
        try:
            result = results[method] = call(MAKERS[name](a, b))
        except NotImplementedError:
            continue
        if result.requires_grad and result.isfinite().all():
            grads = torch.autograd.grad(result.square().sum(), [a, b], materialize_grads=True)
            results[method + ".da"], results[method + ".db"] = grads
    return results


def check_samples(got: Tensor, p: td.Distribution) -> None:
    """The two samplers' means and mean squares are within five standard errors."""
    want = p.sample((len(got),))
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    for power in (1, 2):
        x, y = got.double() ** power, want.double() ** power
        error = ((x.var(0) + y.var(0)) / len(got)).sqrt()
        assert ((x.mean(0) - y.mean(0)).abs() <= 5 * error).all()


def check(dump: Path, dtype: torch.dtype, tolerance: float) -> int:
    torch.manual_seed(0)
    given = {key: torch.randn(2, 3, 4, dtype=dtype) * 0.7 for key in "ac"}
    given |= {key: torch.rand(3, 4, dtype=dtype) * 0.8 + 0.1 for key in "bd"}
    for name, make in MAKERS.items():
        given["value." + name] = make(given["a"], given["b"]).sample((5,)).contiguous()
    with tempfile.TemporaryDirectory() as folder:
        save_file(given, f"{folder}/in")
        subprocess.run([dump, f"{folder}/in", f"{folder}/out"], check=True)
        results = load_file(f"{folder}/out")
    count = 0
    for name, make in MAKERS.items():
        for mode in ("eager", "compiled"):
            prefix = f"{mode}/{name}/"
            got = {k.removeprefix(prefix): v for k, v in results.items() if k.startswith(prefix)}
            print(prefix, dtype)
            check_samples(got.pop("sample"), make(given["a"], given["b"]))
            want = expected(name, given)
            assert {key for key in got if "." not in key} == {k for k in want if "." not in k}
            got = {key: got[key] for key in want}
            torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
            count += len(want)
    return count


if __name__ == "__main__":
    binary = Path(sys.argv[1], "tests/pytorch/distributions/dump")
    total = check(binary, torch.float64, 1e-9) + check(binary, torch.float32, 1e-4)
    print(f"{total} results of distributions agree with PyTorch")
