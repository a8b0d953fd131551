"""The values and gradients of distributions, and of the math behind them, beside PyTorch's."""

import itertools

import numpy as np
import pytest
import tandem
import torch

BOTH = (torch, tandem)


def draw(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def spd(x):
    return x @ x.transpose(-2, -1) + x.new_tensor(np.eye(x.shape[-1]))


def squashed(d, a, b):
    parts = [d.TanhTransform(), d.AffineTransform(b, -2.0), d.ExpTransform()]
    return d.TransformedDistribution(d.Normal(a / 3, 0.5), parts)


# Each is made from a [2, 3] and a [3], of any real numbers.
KINDS = {
    "normal": lambda d, a, b: d.Normal(a, b.exp()),
    "normal_of_a_number": lambda d, a, b: d.Normal(loc=0.5, scale=a.exp()),
    "uniform": lambda d, a, b: d.Uniform(-a.exp(), b.exp()),
    "log_normal": lambda d, a, b: d.LogNormal(a, b.sigmoid()),
    "laplace": lambda d, a, b: d.Laplace(a, b.exp()),
    "gumbel": lambda d, a, b: d.Gumbel(a, b.exp()),
    "cauchy": lambda d, a, b: d.Cauchy(a, b.exp()),
    "exponential": lambda d, a, b: d.Exponential(a.exp()),
    "gamma": lambda d, a, b: d.Gamma(a.exp(), b.exp()),
    "beta": lambda d, a, b: d.Beta(a.exp(), b.exp()),
    "dirichlet": lambda d, a, b: d.Dirichlet(a.exp() + 0.3),
    "bernoulli_probs": lambda d, a, b: d.Bernoulli(a.sigmoid()),
    "bernoulli_logits": lambda d, a, b: d.Bernoulli(logits=a),
    "categorical_probs": lambda d, a, b: d.Categorical(a.exp()),
    "categorical_logits": lambda d, a, b: d.Categorical(logits=a),
    "one_hot_probs": lambda d, a, b: d.OneHotCategorical(a.exp()),
    "one_hot_logits": lambda d, a, b: d.OneHotCategorical(logits=a),
    "independent": lambda d, a, b: d.Independent(d.Normal(a, b.exp()), 1),
    "covariance": lambda d, a, b: d.MultivariateNormal(a, spd(a.t() * b[:2] @ a)),
    "precision": lambda d, a, b: d.MultivariateNormal(b, precision_matrix=spd(a[..., None] * b)),
    "scale_tril": lambda d, a, b: d.MultivariateNormal(a, scale_tril=spd(a.t() @ a).tril()),
    "mixture": lambda d, a, b: d.MixtureSameFamily(d.Categorical(a * a), d.Normal(a, b.exp())),
    "mixture_of_vectors": lambda d, a, b: d.MixtureSameFamily(
        d.Categorical(logits=b[:2]), d.Independent(d.Laplace(a, b.exp()), 1)
    ),
    "squashed": squashed,
    "logistic_normal": lambda d, a, b: d.TransformedDistribution(
        d.Independent(d.Normal(a, 1), 1), d.SigmoidTransform(cache_size=1)
    ),
    "widened": lambda d, a, b: d.TransformedDistribution(
        d.Normal(b, 1), d.AffineTransform(a, a.exp(), event_dim=1)
    ),
    "inverted": lambda d, a, b: d.TransformedDistribution(
        d.Gamma(a.exp() + 1, 1), d.ComposeTransform([d.AffineTransform(0, 3), d.ExpTransform()]).inv
    ),
}


def results(lib, function, inputs):
    """What `function` gives, and its gradients; or the class of its error."""
    leaves = [lib.tensor(x, requires_grad=True) for x in inputs]
    try:
        y = function(lib, *leaves)
    except NotImplementedError:
        return NotImplementedError
    grads = []
    if y.requires_grad and bool(y.isfinite().all()):
        weights = lib.tensor(draw(9, *y.shape)).to(y.dtype)
        grads = lib.autograd.grad((y * weights).sum(), leaves, allow_unused=True)
    return [np.zeros(()) if x is None else x.detach().numpy() for x in (y, *grads)]


def compare(function, *inputs, rtol=1e-9):
    expected, got = (results(lib, function, inputs) for lib in BOTH)
    if expected is NotImplementedError:
        assert got is NotImplementedError
        return
    assert (got[0].shape, got[0].dtype, len(got)) == (
        expected[0].shape,
        expected[0].dtype,
        len(expected),
    )
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_allclose(*np.broadcast_arrays(a, b), rtol=rtol, atol=rtol / 10)


A, B = draw(0, 2, 3), draw(1, 3)
METHODS = ["log_prob", "cdf", "icdf", "entropy", "mean", "mode", "variance", "stddev"]
# PyTorch has no gradient of this for the concentration, and no cdf of vectors that works.
INCOMPARABLE = {("gamma", "cdf"), ("inverted", "cdf")}


@pytest.mark.parametrize("expands", [False, True])
@pytest.mark.parametrize(
    ("kind", "method"), sorted(set(itertools.product(KINDS, METHODS)) - INCOMPARABLE)
)
def test_values_and_gradients(kind, method, expands):
    torch.manual_seed(0)
    value = (
        KINDS[kind](torch.distributions, torch.tensor(A), torch.tensor(B)).sample((5, 1)).numpy()
    )
    if method == "icdf":
        value = np.random.default_rng(2).uniform(0.05, 0.95, value.shape)

    def ask(lib, a, b):
        d = KINDS[kind](lib.distributions, a, b)
        d = d.expand((4, *d.batch_shape)) if expands else d
        found = getattr(d, method)
        return (
            found(lib.tensor(value))
            if method in METHODS[:3]
            else found()
            if callable(found)
            else found
        )

    # PyTorch's trigamma, which is the gradient of digamma, is good to about 1e-9.
    compare(ask, A, B, rtol=1e-7 if method == "entropy" else 1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_shapes_and_attributes(kind):
    theirs, ours = (KINDS[kind](lib.distributions, lib.tensor(A), lib.tensor(B)) for lib in BOTH)
    for name in "batch_shape", "event_shape", "has_rsample":
        assert getattr(ours, name) == getattr(theirs, name)
    sample, expected = ours.sample((50,)), theirs.sample((50,))
    assert (sample.shape, str(sample.dtype)) == (expected.shape, str(expected.dtype))
    assert theirs.support.check(torch.tensor(sample.numpy())).all()
    assert ours.support.check(sample).tolist() == theirs.support.check(expected).tolist()
    for name in theirs.arg_constraints:
        compare(lambda lib, a, b, n=name: getattr(KINDS[kind](lib.distributions, a, b), n), A, B)
    for expand in (False, True) if theirs.has_enumerate_support else ():
        assert ours.enumerate_support(expand).tolist() == theirs.enumerate_support(expand).tolist()


NO_DIVERGENCE = ("mixture", "mixture_of_vectors", "squashed", "widened", "inverted")
PAIRS = [(kind, kind) for kind in KINDS if kind not in NO_DIVERGENCE]
PAIRS += [
    (kind, "normal") for kind in ("uniform", "laplace", "gumbel", "gamma", "beta", "exponential")
]
PAIRS += [
    ("normal", "uniform"),
    ("covariance", "precision"),
    ("mixture", "mixture"),
    ("cauchy", "normal"),
]


@pytest.mark.parametrize(("p", "q"), PAIRS)
def test_divergences(p, q):
    def divergence(lib, a, b, c, e):
        d = lib.distributions
        return d.kl_divergence(KINDS[p](d, a, b), KINDS[q](d, c, e))

    compare(divergence, A, B, draw(3, 2, 3), draw(4, 3), rtol=1e-7)


def test_gamma_cdf():
    shapes = np.array([1e-3, 0.05, 0.3, 1, 2.5, 10, 300, 1e4])[:, None]
    points = shapes * np.array([0, 1e-20, 1e-3, 0.1, 0.5, 0.97, 1, 1.03, 2, 10, 150, 1e3])
    expected, got = (
        lib.distributions.Gamma(lib.tensor(shapes), 1).cdf(lib.tensor(points)) for lib in BOTH
    )
    np.testing.assert_allclose(got.numpy(), expected.numpy(), atol=1e-8, rtol=0)


def test_the_gradient_of_a_gamma_sample_keeps_its_quantile():
    a = tandem.tensor(np.repeat([1, 1.5, 4, 30, 1000], 200), requires_grad=True)
    x = tandem.distributions.Gamma(a, 1).rsample()
    x.sum().backward()
    shape, point = torch.tensor(a.detach().numpy()), torch.tensor(x.detach().numpy())
    # PyTorch approximates this with rational functions.
    np.testing.assert_allclose(a.grad.numpy(), torch._standard_gamma_grad(shape, point), rtol=2e-3)


@pytest.mark.parametrize("name", ["lgamma", "digamma"])
def test_gamma_functions(name):
    x = np.concatenate([draw(0, 200) * 8, np.logspace(-30, 30, 61)])
    compare(lambda lib, x: getattr(lib, name)(x), x, rtol=1e-8)
    edges = [0.0, -0.0, -1.0, -7.0, 1.0, 2.0, np.inf, -np.inf, np.nan, 1e30, 1e-30, -0.5]
    expected, got = (getattr(lib.tensor(edges), name)().numpy() for lib in BOTH)
    np.testing.assert_allclose(got, expected, rtol=1e-6, atol=2e-7)


SOLVE = list(itertools.product([False, True], repeat=3))
ALGEBRA = [
    lambda lib, a, b: lib.linalg.cholesky(spd(a)),
    lambda lib, a, b: lib.linalg.cholesky(spd(a), upper=True),
    lambda lib, a, b: lib.linalg.solve(a, b),
    lambda lib, a, b: lib.linalg.solve(a, b.sum(0)),
    lambda lib, a, b: lib.linalg.det(a),
    lambda lib, a, b: lib.linalg.slogdet(a)[0].detach(),
    lambda lib, a, b: lib.linalg.slogdet(a)[1],
    lambda lib, a, b: lib.logdet(spd(a)),
    lambda lib, a, b: a.logdet(),
] + [
    lambda lib, a, b, u=u, left=left, one=one: lib.linalg.solve_triangular(
        a, b, upper=u, left=left, unitriangular=one
    )
    for u, left, one in SOLVE
]


@pytest.mark.parametrize("size", [0, 1, 4])
@pytest.mark.parametrize("function", ALGEBRA)
def test_linear_algebra(function, size):
    compare(function, draw(0, 2, 3, size, size), draw(1, size, size))
