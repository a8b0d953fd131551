"""Times a step of workloads.py or models.py in JAX, as one jitted function, for compare.py.

    time_jax.py WORKLOAD

Images are NHWC, which XLA prefers, and BatchNorm keeps no running statistics.
Both choices favour JAX. The three convolutional models are left out: XLA's
convolutions on a CPU are no match for PyTorch's. For those it reports no times.
"""

import sys
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn
from timing import Step, Timer

Tree = Any
Net = Callable[[Tree, Array], Array]
Workload = tuple[Callable[[Tree, Tree], Tree], Tree, Tree]  # step(state, batch), state, batch

_LAYOUT = ("NHWC", "HWIO", "NHWC")
_random = np.random.default_rng(0)


def rand(*shape: int, scale: float = 1.0) -> Array:
    return jnp.asarray(_random.uniform(-scale, scale, shape), jnp.float32)


def weights(*shapes: tuple[int, ...]) -> list[Array]:
    return [rand(*shape, scale=0.05) for shape in shapes]


def dense(*widths: int) -> list[Tree]:
    return [weights((a, b), (b,)) for a, b in pairwise(widths)]


def mlp(layers: Tree, x: Array, activation: Callable[[Array], Array]) -> Array:
    for w, b in layers[:-1]:
        x = activation(x @ w + b)
    return x @ layers[-1][0] + layers[-1][1]


def conv(x: Array, w: Array, stride: int = 1, padding: str = "SAME") -> Array:
    return lax.conv_general_dilated(x, w, (stride, stride), padding, dimension_numbers=_LAYOUT)


def deconv(x: Array, w: Array, stride: int = 2, padding: str = "SAME") -> Array:
    return lax.conv_transpose(x, w, (stride, stride), padding, dimension_numbers=_LAYOUT)


def norm(x: Array, affine: Array) -> Array:
    return (x - x.mean((0, 1, 2))) * lax.rsqrt(x.var((0, 1, 2)) + 1e-5) * (1 + affine[0]) + affine[
        1
    ]


def leaky(x: Array) -> Array:
    return nn.leaky_relu(x, 0.2)


def trainable(params: Tree) -> Tree:
    return (
        params,
        jax.tree.map(jnp.zeros_like, params),
        jax.tree.map(jnp.zeros_like, params),
        jnp.zeros(()),
    )


def adam(state: Tree, grads: Tree) -> Tree:
    params, m, v, t = state
    t = t + 1
    m = jax.tree.map(lambda m, g: 0.5 * m + 0.5 * g, m, grads)
    v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, grads)
    rate, correction = 2e-4 / (1 - 0.5**t), lax.rsqrt(1 - 0.999**t)
    return (
        jax.tree.map(
            lambda p, m, v: p - rate * m / (jnp.sqrt(v) * correction + 1e-8), params, m, v
        ),
        m,
        v,
        t,
    )


def descend(state: Tree, loss: Callable[[Tree], Array]) -> Tree:
    return adam(state, jax.grad(loss)(state[0]))


def seed() -> Workload:
    def step(state: Tree, batch: Tree) -> Tree:
        (g, d), _ = state

        def g_loss(p: Tree) -> tuple[Array, Array]:
            fake = conv(batch[0], p[0]) + p[1]
            return jnp.abs(fake - batch[1]).mean(), fake

        g_grads, fake = jax.grad(g_loss, has_aux=True)(g)
        return (g, d), (g_grads, jax.grad(lambda p: (conv(fake, p[0]) + p[1]).mean())(d))

    def pair() -> Tree:
        return weights((3, 3, 3, 3), (3,)), weights((3, 3, 3, 3), (3,))

    return step, (pair(), pair()), (rand(1, 32, 32, 3), rand(1, 32, 32, 3))


def actor_critic() -> Workload:
    def step(state: Tree, batch: Tree) -> Tree:
        (actor, critic), (states, actions, returns) = state, batch

        def value(p: Tree, actions: Array) -> Array:
            return mlp(p, jnp.concatenate([states, actions], 1), jnp.tanh)

        critic = descend(critic, lambda p: jnp.square(value(p, actions) - returns).mean())
        return descend(
            actor, lambda p: -value(critic[0], jnp.tanh(mlp(p, states, jnp.tanh))).mean()
        ), critic

    state = trainable(dense(17, 64, 64, 6)), trainable(dense(23, 64, 64, 1))
    return step, state, (rand(64, 17), rand(64, 6), rand(64, 1))


def gan(
    generate: Net, judge: Net, g: Tree, d: Tree, real: Array, noise: tuple[int, ...]
) -> Workload:
    def step(state: Tree, real: Array) -> Tree:
        g, d, key = state
        key, draw = jax.random.split(key)
        fake, pullback = jax.vjp(lambda p: generate(p, jax.random.normal(draw, noise)), g[0])
        d = descend(
            d, lambda p: nn.softplus(-judge(p, real)).mean() + nn.softplus(judge(p, fake)).mean()
        )
        (grads,) = pullback(jax.grad(lambda x: nn.softplus(-judge(d[0], x)).mean())(fake))
        return adam(g, grads), d, key

    return step, (trainable(g), trainable(d), jax.random.key(0)), real


def mlp_gan() -> Workload:
    g, d = dense(100, 256, 512, 784), dense(784, 512, 256, 1)
    return gan(
        lambda p, z: jnp.tanh(mlp(p, z, leaky)),
        lambda p, x: mlp(p, x, leaky),
        g,
        d,
        rand(64, 784),
        (64, 100),
    )


def conv_judge(p: Tree, x: Array) -> Array:
    x = conv(leaky(conv(x, p[0], 2)), p[1], 2)
    return conv(leaky(norm(x, p[3]) if len(p) > 3 else x), p[2], 1, "VALID")


_JUDGE = (4, 4, 1, 64), (4, 4, 64, 128), (7, 7, 128, 1)


def dcgan() -> Workload:
    def generate(p: Tree, z: Array) -> Array:
        x = nn.relu(norm((z @ p[0]).reshape(-1, 7, 7, 128), p[1]))
        return jnp.tanh(deconv(nn.relu(norm(deconv(x, p[2]), p[3])), p[4]))

    g = weights((100, 6272), (2, 128), (4, 4, 128, 64), (2, 64), (4, 4, 64, 1))
    return gan(generate, conv_judge, g, weights(*_JUDGE, (2, 128)), rand(64, 28, 28, 1), (64, 100))


def wgan_gp() -> Workload:
    def step(state: Tree, batch: Tree) -> Tree:
        (critic, key), (real, fake) = state, batch
        key, draw = jax.random.split(key)
        mix = jax.random.uniform(draw, (64, 1, 1, 1))

        def loss(p: Tree) -> Array:
            slope = jax.grad(lambda x: conv_judge(p, x).sum())(mix * real + (1 - mix) * fake)
            penalty = jnp.square(jnp.linalg.norm(slope.reshape(64, -1), axis=1) - 1).mean()
            return conv_judge(p, fake).mean() - conv_judge(p, real).mean() + 10 * penalty

        return descend(critic, loss), key

    return (
        step,
        (trainable(weights(*_JUDGE)), jax.random.key(0)),
        (rand(64, 28, 28, 1), rand(64, 28, 28, 1)),
    )


def cnn() -> Workload:
    def step(state: Tree, batch: Tree) -> Tree:
        (model, key), (images, labels) = state, batch
        key, draw = jax.random.split(key)

        def loss(p: Tree) -> Array:
            x = images
            for w, b, affine in p[0]:
                x = lax.reduce_window(
                    nn.relu(norm(conv(x, w) + b, affine)),
                    -jnp.inf,
                    lax.max,
                    (1, 2, 2, 1),
                    (1, 2, 2, 1),
                    "VALID",
                )
            logits = mlp(
                p[1],
                x.reshape(64, -1),
                lambda h: nn.relu(h) * jax.random.bernoulli(draw, 0.75, h.shape) / 0.75,
            )
            return -jnp.take_along_axis(nn.log_softmax(logits), labels, 1).mean()

        return descend(model, loss), key

    blocks = [weights((3, 3, a, b), (b,), (2, b)) for a, b in ((1, 32), (32, 64))]
    batch = rand(64, 28, 28, 1), jnp.asarray(_random.integers(10, size=(64, 1)))
    return step, (trainable((blocks, dense(3136, 128, 10))), jax.random.key(0)), batch


def pointwise() -> Workload:
    def step(_: Tree, batch: Tree) -> Tree:
        x, scale, target = batch
        return jax.value_and_grad(lambda x, s: jnp.abs(nn.silu(x * s + 1) - target).mean(), (0, 1))(
            x, scale
        )

    batch = rand(2048, 2048), rand(2048), rand(2048, 2048)
    return step, step(None, batch), batch


def next_token_loss(logits: Array, following: Array) -> Array:
    return -jnp.take_along_axis(nn.log_softmax(logits), following[..., None], -1).mean()


def gpt(
    batch: int = 12,
    length: int = 64,
    width: int = 128,
    heads: int = 4,
    layers: int = 4,
    vocabulary: int = 65,
) -> Workload:
    def layer_norm(x: Array, affine: Array) -> Array:
        return nn.standardize(x, -1) * (1 + affine[0]) + affine[1]

    def step(state: Tree, text: Array) -> Tree:
        def loss(p: Tree) -> Array:
            (tokens, places, last), blocks, head = p
            x = tokens[text[0]] + places
            for norms, qkv, out, inner in blocks:
                parts = mlp(qkv, layer_norm(x, norms[0]), nn.gelu).reshape(
                    batch, length, 3, heads, -1
                )
                mixed = nn.dot_product_attention(*jnp.unstack(parts, axis=2), is_causal=True)
                x = x + mlp(out, mixed.reshape(x.shape), nn.gelu)
                x = x + mlp(inner, layer_norm(x, norms[1]), lambda h: nn.gelu(h, approximate=False))
            return next_token_loss(mlp(head, layer_norm(x, last), nn.gelu), text[1])

        return descend(state, loss)

    blocks = [
        (
            rand(2, 2, width),
            dense(width, 3 * width),
            dense(width, width),
            dense(width, 4 * width, width),
        )
        for _ in range(layers)
    ]
    params = (
        weights((vocabulary, width), (length, width), (2, width)),
        blocks,
        dense(width, vocabulary),
    )
    return (
        step,
        trainable(params),
        jnp.asarray(_random.integers(vocabulary, size=(2, batch, length))),
    )


def gpt_long() -> Workload:
    return gpt(batch=1, length=1024, layers=2, vocabulary=8192)


def gpt2() -> Workload:
    return gpt(batch=4, length=64, width=768, heads=12, layers=12, vocabulary=50257)


def lstm(batch: int = 20, length: int = 35, width: int = 200, vocabulary: int = 1000) -> Workload:
    def recur(x: Array, inward: Tree, around: Tree) -> Array:
        def cell(carry: Tree, now: Array) -> Tree:
            i, f, g, o = jnp.split(now + mlp(around, carry[0], jnp.tanh), 4, 1)
            c = nn.sigmoid(f) * carry[1] + nn.sigmoid(i) * jnp.tanh(g)
            h = nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return lax.scan(cell, (jnp.zeros((batch, width)),) * 2, mlp(inward, x, jnp.tanh))[1]

    def step(state: Tree, text: Array) -> Tree:
        def loss(p: Tree) -> Array:
            x = recur(recur(p[0][text[0]], *p[1][:2]), *p[1][2:])
            return next_token_loss(mlp(p[2], x, jnp.tanh), text[1])

        return descend(state, loss)

    params = (
        rand(vocabulary, width),
        [dense(width, 4 * width) for _ in range(4)],
        dense(width, vocabulary),
    )
    return (
        step,
        trainable(params),
        jnp.asarray(_random.integers(vocabulary, size=(2, length, batch))),
    )


WORKLOADS = {
    f.__name__: f
    for f in (seed, actor_critic, mlp_gan, dcgan, wgan_gp, cnn, pointwise, gpt, gpt_long, lstm)
} | {"lstm_layer": lstm, "gpt2": gpt2}


def prepare(name: str) -> list[Step]:
    if name not in WORKLOADS:
        return []
    function, state, batch = WORKLOADS[name]()
    jitted = jax.jit(function, donate_argnums=0, keep_unused=True)

    def step() -> None:
        nonlocal state
        state = jax.block_until_ready(jitted(state, batch))

    return [step]


if __name__ == "__main__":
    Timer().serve(lambda: prepare(sys.argv[1]))
