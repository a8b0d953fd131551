"""How distributions behave, and their samplers. tests/pytorch compares their formulas."""

import copy
import importlib
import math
import pickle

import numpy as np
import pytest
import tandem
from tandem import distributions as d
from tandem import tensor
from tandem.distributions import constraints

COUNT = 20000
COVARIANCE = [[2.0, 0.9], [0.9, 1.0]]
WITH_CDF = [
    lambda: d.Normal(1, 2),
    lambda: d.Uniform(-1, 3),
    lambda: d.LogNormal(0.2, 0.5),
    lambda: d.Laplace(1, 2),
    lambda: d.Gumbel(1, 2),
    lambda: d.Cauchy(1, 2),
    lambda: d.Exponential(3),
    lambda: d.Gamma(0.1, 2),
    lambda: d.Gamma(1, 2),
    lambda: d.Gamma(7.5, 0.5),
    lambda: d.MixtureSameFamily(d.Categorical(tensor([1.0, 3])), d.Normal(tensor([-2.0, 2]), 1)),
    lambda: d.TransformedDistribution(
        d.Normal(0, 1), [d.TanhTransform(), d.AffineTransform(1, -2)]
    ),
]
WITH_MOMENTS = [
    lambda: d.Beta(tensor([0.01, 0.5, 2, 30]), tensor([0.02, 0.5, 5, 1])),
    lambda: d.Dirichlet(tensor([0.3, 1, 4])),
    lambda: d.Bernoulli(tensor([0.1, 0.6])),
    lambda: d.OneHotCategorical(logits=tensor([[0.0, 1, 2], [3, 3, 1]])),
    lambda: d.MultivariateNormal(tensor([1.0, -1]), tensor(COVARIANCE)),
    lambda: d.Independent(d.Normal(tensor([1.0, -1]), 2), 1),
]


@pytest.fixture(autouse=True)
def seeded():
    tandem.manual_seed(0)


@pytest.mark.parametrize("make", WITH_CDF)
def test_samples_follow_the_cdf(make):
    quantiles = np.sort(make().cdf(make().sample((COUNT,))).numpy())
    # Kolmogorov's bound, which a true sampler exceeds once in 1,000 seeds.
    assert np.abs(quantiles - np.arange(COUNT) / COUNT).max() < 1.95 / math.sqrt(COUNT)


@pytest.mark.parametrize("make", WITH_MOMENTS)
def test_samples_have_the_moments(make):
    one = make()
    x = one.sample((COUNT,))
    assert ((x.mean(0) - one.mean).abs() < 4 * one.stddev / math.sqrt(COUNT)).all()
    np.testing.assert_allclose(x.var(0).numpy(), one.variance.numpy(), rtol=0.08)
    assert one.log_prob(x).isfinite().all()


def test_a_multivariate_normals_samples_are_correlated():
    x = d.MultivariateNormal(tandem.zeros(2), tensor(COVARIANCE)).sample((COUNT,))
    np.testing.assert_allclose(np.cov(x.numpy().T), COVARIANCE, rtol=0.05)


@pytest.mark.parametrize("make", [lambda a: d.Gamma(a, 2), lambda a: d.Beta(a, 2), d.Dirichlet])
def test_the_gradient_of_samples_is_that_of_their_moments(make):
    a = tensor([0.3, 1, 4], requires_grad=True)
    one, weights = make(a), tensor([1, -2, 3])
    (estimate,) = tandem.autograd.grad(one.rsample((COUNT,)).square().mean(0) @ weights.float(), a)
    (exact,) = tandem.autograd.grad((make(a).variance + make(a).mean ** 2) @ weights.float(), a)
    np.testing.assert_allclose(estimate.numpy(), exact.numpy(), rtol=0.06)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("make", WITH_CDF + WITH_MOMENTS)
def test_copies(make, clone):
    x = make().sample((3,))
    assert clone(make()).log_prob(x).tolist() == make().log_prob(x).tolist()


@pytest.mark.parametrize("make", WITH_CDF + WITH_MOMENTS)
def test_compiled_with_no_break_and_the_same_numbers(make):
    def run():
        one = make()
        return one.log_prob(one.sample((4,)))

    expected, compiled = run(), tandem.compile(run)
    tandem.manual_seed(0)
    np.testing.assert_allclose(compiled().numpy(), expected.numpy(), rtol=1e-5, atol=1e-5)
    assert compiled.stats().graph_breaks == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda **k: d.Normal(0, -1, **k),
        lambda **k: d.Normal(math.nan, 1, **k),
        lambda **k: d.Categorical(logits=tensor([0, math.nan]), **k),
        lambda **k: d.Bernoulli(0.5, **k).log_prob(tensor(0.5)),
        lambda **k: d.OneHotCategorical(tensor([1.0, 1]), **k).log_prob(tensor([1.0, 1])),
        lambda **k: d.Beta(1, 1, **k).log_prob(tensor(2.0)),
        lambda **k: d.Gamma(0, 1, **k),
        lambda **k: d.Dirichlet(tandem.ones(2), **k).log_prob(tandem.ones(2)),
        lambda **k: d.MultivariateNormal(tandem.ones(2), scale_tril=tandem.ones(2, 2), **k),
        lambda **k: d.TransformedDistribution(d.Normal(0, 1, **k), d.ExpTransform(), **k).log_prob(
            tensor(-1.0)
        ),
    ],
)
def test_validation(call):
    with pytest.raises(ValueError):
        call()
    with pytest.raises(ValueError):
        tandem.compile(call)()
    call(validate_args=False)
    d.Distribution.set_default_validate_args(False)
    try:
        call()
    finally:
        d.Distribution.set_default_validate_args(True)


@pytest.mark.parametrize(
    ("error", "word", "call"),
    [
        (ValueError, "probs or logits", d.Categorical),
        (
            ValueError,
            "positive definite",
            lambda: d.MultivariateNormal(tandem.ones(2), -tandem.eye(2)),
        ),
        (ValueError, "shape", lambda: d.Normal(tandem.ones(2), 1).log_prob(tandem.ones(3))),
        (TypeError, "scale", lambda: d.Normal(0)),
        (NotImplementedError, "rsample", lambda: d.Bernoulli(0.5).rsample()),
        (NotImplementedError, "cdf", lambda: d.Beta(1, 1).cdf(tensor(0.5))),
        (NotImplementedError, "Beta", lambda: d.kl_divergence(d.Normal(0, 1), d.Beta(1, 1))),
        (AttributeError, "Wishart", lambda: d.Wishart),
    ],
)
def test_mistakes_are_named(error, word, call):
    with pytest.raises(error, match=word):
        call()


def test_parameters_are_attributes():
    normal = d.Normal(loc := tandem.zeros(2), 1)
    normal.scale = tandem.full((2,), 3.0)
    assert (normal.loc is loc, normal.variance.tolist()) == (True, [9, 9])
    assert repr(normal) == "Normal(loc: torch.Size([2]), scale: torch.Size([2]))"
    classes = d.Categorical(logits=tandem.zeros(2, requires_grad=True))
    with tandem.no_grad():
        assert classes.probs.requires_grad
    assert importlib.import_module("tandem.distributions.categorical").Categorical is d.Categorical


def test_integer_parameters_count_as_reals():
    assert d.Categorical(tensor([1, 1, 2])).probs.tolist() == [0.25, 0.25, 0.5]
    assert d.Normal(tensor([0, 1]), 2).cdf(tensor(1)).tolist()[1] == 0.5


class Shifted(d.Distribution):
    arg_constraints = {"start": constraints.positive}  # noqa: RUF012
    support, has_rsample = constraints.greater_than_eq(0), True

    def __init__(self, start):
        self.start = start
        super().__init__(start.shape)

    def rsample(self, sample_shape=()):
        return self.start + tandem.rand(self._extended_shape(sample_shape))

    def log_prob(self, value):
        self._validate_sample(value)
        return tandem.zeros_like(value) - 1


def test_a_users_distribution_validates_and_combines():
    with pytest.raises(ValueError, match="start"):
        Shifted(tensor(-1.0))
    vectors = d.Independent(Shifted(tandem.ones(3, requires_grad=True)), 1)
    with pytest.raises(ValueError, match="support"):
        vectors.log_prob(-tandem.ones(3))
    assert vectors.log_prob(vectors.sample((2,))).tolist() == [-3, -3]
    assert not vectors.sample().requires_grad
    d.register_kl(Shifted, Shifted)(lambda p, q: p.start)
    assert d.kl_divergence(vectors, vectors).item() == 3


def test_a_cache_undoes_a_tanh_that_has_saturated():
    squashed = d.TransformedDistribution(d.Normal(30, 1), d.TanhTransform(cache_size=1))
    assert squashed.log_prob(squashed.rsample((5,))).isfinite().all()
