"""The ops of python/bindings/free_functions.cc beside PyTorch's: values, types and gradients."""

import math
import warnings
from typing import Any

import numpy as np
import pytest
import tandem
import torch

RNG = np.random.default_rng(0)
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 1e-12, 30.0, -88.9, 1e30, math.inf, -math.inf, math.nan]
# What the expressions below may name. Reals take the type under test.
INPUTS = {
    "a": RNG.normal(size=(3, 5)) * 2,
    "b": RNG.normal(size=(3, 5)) * 2,
    "c": RNG.normal(size=(2, 3, 4)),
    "v": RNG.normal(size=5),
    "u": RNG.uniform(0.05, 0.95, size=(3, 5)),
    "tied": RNG.integers(-1, 2, size=(4, 6)).astype(float),
    "s": np.array(SPECIAL),
    "holes": np.array([[1, math.nan, 3, math.nan], [4, 2, 2, 1], [math.nan] * 4]),
    "z": np.array(0.7),
    "e": np.zeros((0, 3)),
    "i": RNG.integers(0, 3, size=(3, 5)),
    "k": np.array([2, 0]),
    "n": np.array([-128, -7, -1, 0, 3, 64, 127], dtype=np.int8),
    "m": RNG.uniform(size=(3, 5)) > 0.5,
}


def listed(text: str) -> list[str]:
    return [item.strip() for line in text.strip().splitlines() for item in line.split(";")]


UNARY = listed("""
log10; exp2; sinh; cosh; asin; acos; atan; asinh; acosh; erfc; logit; trunc; deg2rad; rad2deg
signbit; isposinf; isneginf
""")
BINARY = listed("""
hypot; logaddexp; xlogy; copysign; fmod; logical_and; logical_or; logical_xor; isclose
""")
BITS = listed("""
bitwise_and; bitwise_or; bitwise_xor; bitwise_left_shift; bitwise_right_shift
""")
REDUCTIONS = listed("sum; prod; mean; amax; amin")
INTERPOLATIONS = listed("linear; lower; higher; midpoint; nearest")

CASES = [
    *(f"t.{op}({x})" for op in UNARY for x in ("a", "u", "s", "i", "e")),
    *(f"t.{op}({x})" for op in BINARY for x in ("a, v", "u, z", "tied, tied.flip(0)")),
    *(f"t.{op}(s[:-1, None].detach(), s[:-1].detach())" for op in BINARY),
    *(
        f"t.{op}({x})"
        for op in BITS
        for x in ("n[:, None], n", "n.long() << 40, 3", "n.to(t.uint8), 7", "5, i", "n.short(), 9")
    ),
    *(
        f"m {op} m.flip(0), n {op} 6, 6 {op} n, n.clone().__i{name}__(n.flip(0))"
        for op, name in (("&", "and"), ("|", "or"), ("^", "xor"))
    ),
    *(
        f"t.div({x}, rounding_mode={mode!r})"
        for mode in (None, "trunc", "floor")
        for x in ("a, b", "a, 0.3", "n, 3", "n, -2.5", "n[1:, None], n[4:]")
    ),
    *(
        f"{x}.scatter_reduce({dim}, i[:2, :4], {y}[:2, :4], {how!r}, include_self={own})"
        for how in REDUCTIONS
        for own in (True, False)
        for x, dim, y in (("a", 0, "b"), ("tied", 1, "tied.flip(0)"), ("(i - 1)", 1, "(i - 2)"))
    ),
    *(
        f"t.quantile({x}, interpolation={how!r})"
        for how in INTERPOLATIONS
        for x in (
            "a, 0.3",
            "c, u[0], 1",
            "c, u[0], keepdim=True",
            "holes.detach(), 0.6, -1, True",
            "z, 1, 0",
        )
    ),
    *listed("""
    a.frac(); u.logit(0.2); a.clone().sinh_(); t.arcsin(u); t.xlogy(2, u); u.xlogy(3); n.fmod(-3)
    a.fmod(0.7); a.copysign(-1); n >> 2; n << 2; 1 << i; a.clone().div_(b, rounding_mode='floor')
    a.clamp(v, b); a.clamp(min=v); a.clip(max=z); tied.clamp(tied.flip(0), tied.flip(1)); i.clamp(v)
    tied.clamp(min=tied.flip(0)); tied.clamp(max=tied.flip(0)); a.clone().clamp_(v, b)
    s.isclose(s, equal_nan=True); n.isclose(n + 1, atol=1); t.allclose(a, a + 1e-9)
    a.allclose(b, 9, 9); t.equal(a, a); a.equal(a[:1]); s.equal(s); e.equal(e); v.dot(v)
    t.vdot(v, a[0]); a.mv(v); a.inner(b); z.inner(a); t.addmm(v[:3], a, b.t(), beta=2, alpha=-1)
    t.addmm(holes[:, :3], a, b.t(), beta=0); v[:3].addmv(a, v)
    c[..., :3].baddbmm(c, c.transpose(1, 2), alpha=3); i[:, :3].addmm(i, i.t(), beta=2)
    t.tensordot(a, b); t.tensordot(a, c, ([0], [1])); t.tensordot(v, v, dims=0); t.kron(a, c)
    t.kron(z, v); t.cross(a, b, dim=0); t.cross(c, c[:1].flip(2), 1); v.diag(); t.diag(v, -2)
    a.diag(1); t.diag_embed(a); t.diag_embed(c, 1, 3, 0); a.trace(); n.diag().trace()
    t.count_nonzero(tied); tied.count_nonzero((0, 1)); m.count_nonzero(dim=1); holes.nansum()
    holes.nansum(1, True); t.nanmean(holes, 0); n.nansum(); t.std_mean(a); t.var_mean(a, 1, False)
    t.std_mean(c, dim=(0, 2), correction=0, keepdim=True); t.std_mean(a, 0, unbiased=False)
    t.aminmax(a.detach()); a.detach().aminmax(dim=1, keepdim=True); t.dist(a, v); a.dist(b, 1)
    c.renorm(2, 1, 2.5); a.median(); tied.median(); holes.median(); e.median(); n.median()
    z.median(0); a.median(1); tied.median(0, True); holes.median(dim=1); a.kthvalue(2)
    t.kthvalue(c, 3, 1, True); z.kthvalue(1); a.cummax(1); tied.cummax(1); tied.cummin(0)
    holes.cummin(1); z.cummax(0); e.cummax(0); m.cummax(1); a.logcumsumexp(1)
    (c * 50).logcumsumexp(0); s.detach().flip(0)[1:].logcumsumexp(0); z.logcumsumexp(0); a.diff()
    t.diff(a, 2, 0); a.diff(prepend=b[:, :2], append=u); m.diff(); v.diff(n=9); t.unique(i)
    tied.detach().unique(return_counts=True); t.unique(i, True, True, True); m.unique()
    e.detach().unique(); t.unique(i // 2, dim=1, return_inverse=True, return_counts=True)
    z.detach().unique(return_inverse=True); t.unique_consecutive(i, True, True)
    i.t().sort(0)[0].unique_consecutive(return_counts=True, dim=0); i[0].bincount()
    t.bincount(i[0], v.detach(), 6); i[0, :0].bincount(minlength=2); k.bincount(k)
    a.detach().histc(); t.histc(a.detach(), 4, -1, 2); z.detach().histc(3)
    holes.detach().histc(3, 1, 4); t.searchsorted(v.sort()[0], a)
    t.searchsorted(tied.sort()[0], tied, right=True); t.searchsorted(n, 2.5)
    t.searchsorted(a, b, side='right', sorter=a.argsort(), out_int32=True)
    t.searchsorted(v.sort()[0], s); t.bucketize(a, n); t.bucketize(3, n, right=True)
    t.searchsorted(v[:0], a); t.isin(i, k); t.isin(n, t.arange(70), invert=True)
    t.isin(s, s.repeat(2)); t.isin(2, k); t.isin(i, 1); a.t().take(i - 1); t.take(a, k[0])
    a.take_along_dim(i[:1], 1); t.take_along_dim(a, i); a.index_copy(0, k, b[:2])
    a.clone().index_copy_(-1, k, b[:, :2]); a.index_fill(1, k - 1, 4); a.index_fill(0, i[0], z)
    a.index_put((k, k), v[:2]); a.index_put((i[0],), v, accumulate=True)
    a.clone().index_put_((m,), z, True); a.masked_scatter(m, b); a.clone().masked_scatter_(m[0], c)
    a.clone().scatter_reduce_(0, i, b, 'amax'); c.movedim(0, -1); t.moveaxis(c, (0, 1), (2, 0))
    z.movedim(0, 0); a.tile(2); t.tile(v, (2, 1, 2)); a.tile(2, 2); a.rot90(); c.rot90(-1, (2, 0))
    t.rot90(a, 6); t.hstack([v, z]); t.hstack((a, b)); t.vstack([a, v]); t.dstack([a, b])
    t.column_stack([v, a.t()]); a.tensor_split(3, 1); t.tensor_split(v, [1, 4, 2, 9])
    v.tensor_split(7); t.broadcast_tensors(a, v, z); t.atleast_1d(z); t.atleast_2d(v)
    t.atleast_3d(v); t.atleast_3d(a); t.tril_indices(3, 4); t.triu_indices(4, 3, -1, dtype=t.int32)
    t.tril_indices(0, 0); t.logspace(-2, 1, 5); t.logspace(0, 4, steps=3, base=2, dtype=t.int64)
    a.clone().fill_diagonal_(7); a.t().clone().fill_diagonal_(7, wrap=True)
    c[:2, :2, :2].clone().fill_diagonal_(1); a.detach().view(t.int16); n.view(t.uint8)
    t.randint_like(a, 3, 4); t.randint_like(n, 1, dtype=t.int16); n.clone().random_(1)
    a.detach().clone().random_(-3, -2); n + n.to(t.uint8); n.short() * 300; n.sum(); n.abs()
    n.cumsum(0); n.sort(descending=True); n / 2; n.pow(3)
    """),
]
READS_VALUES = ("unique", "bincount", "allclose", "equal(", "view(t.", "(m,)")

ERRORS = listed("""
n.frac(); a & 1; m << m; n.fmod(0); a.isclose(i); a.div(b, rounding_mode='up'); v.dot(a); a.mv(b)
c.diag(); c.trace(); t.addmm(a, a, b.t()); t.tensordot(a, c, 1); t.cross(a, b, dim=1); e.median(0)
a.kthvalue(6); a.quantile(2); i.quantile(0.5); i.bincount(); n.bincount(); t.searchsorted(c, a)
t.bucketize(v, a); a.take(k + 15); a.movedim((0, 0), (0, 1)); a.index_copy(0, k, b)
a.index_fill(0, k + 1, 0); a.masked_scatter(m, v[:1]); a.scatter_reduce(0, i + 1, b, 'amax')
a.rot90(1, (0, 0)); v.tensor_split(0); n.clone().random_(200); u.detach().exponential_(-1)
v.renorm(2, 0, 1); c.detach().fill_diagonal_(0); s.detach().histc(); a.unique().sum().backward()
a.diff(-1); n.view(t.int16)
""")


def inputs(t: Any, dtype: str) -> dict[str, Any]:
    return {
        name: t.tensor(x.astype(dtype), requires_grad=True) if x.dtype == float else t.tensor(x)
        for name, x in INPUTS.items()
    }


def flat(result: Any) -> list[Any]:
    return (
        [x for part in result for x in flat(part)] if isinstance(result, tuple | list) else [result]
    )


def run(t: Any, case: str, dtype: str, compiled: bool = False) -> list[Any]:
    """The results of an expression, and then the gradients of their weighted sum."""
    given = inputs(t, dtype)
    leaves = [x for x in given.values() if x.requires_grad]

    def step() -> list[Any]:
        results = flat(eval(case, {"t": t, **given}))
        tracked = [y for y in results if getattr(y, "requires_grad", False)]
        if not tracked:
            return results
        weights = [t.arange(1, y.numel() + 1).reshape(y.shape).to(y.dtype) for y in tracked]
        return results + list(t.autograd.grad(tracked, leaves, weights, allow_unused=True))

    if not compiled:
        with warnings.catch_warnings(action="ignore"):
            return step()
    plan = t.compile(step)
    results = [plan(), plan()][1]
    assert plan.stats().graph_breaks == 0 or any(word in case for word in READS_VALUES)
    return results


def check(ours: list[Any], theirs: list[Any]) -> None:
    assert len(ours) == len(theirs)
    for x, y in zip(ours, theirs, strict=True):
        if isinstance(y, torch.Tensor):
            tolerance = 1e-12 if y.dtype == torch.float64 else 2e-5
            np.testing.assert_allclose(
                x.detach().numpy(), y.detach().numpy(), tolerance, tolerance / 10, strict=True
            )
        else:
            assert x is y


@pytest.mark.parametrize("case", CASES)
def test_gives_what_pytorch_does(case: str) -> None:
    check(run(tandem, case, "float64"), run(torch, case, "float64"))
    expected = run(torch, case, "float32")
    check(run(tandem, case, "float32"), expected)
    check(run(tandem, case, "float32", compiled=True), expected)


@pytest.mark.parametrize("case", CASES)
def test_types_follow_the_default_as_in_pytorch(case: str) -> None:
    types = []
    for t in (tandem, torch):
        t.set_default_dtype(t.float64)
        try:
            types.append([str(getattr(y, "dtype", None)) for y in run(t, case, "float32")])
        finally:
            t.set_default_dtype(t.float32)
    assert types[0] == types[1]


@pytest.mark.parametrize("case", ERRORS)
def test_raises_where_pytorch_does(case: str) -> None:
    for t in (torch, tandem):
        with pytest.raises((RuntimeError, IndexError, ValueError)):
            eval(case, {"t": t, **inputs(t, "float32")})
