"""The workloads of models.py as JAX functions of the same weights, and Adam for them."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp

Weights = dict[str, jax.Array]
# The weights, Adam's two moments and its step count.
State = tuple[Weights, Weights, Weights, jax.Array]
Model = Callable[[Weights, jax.Array], jax.Array]


def linear(w: Weights, name: str, x: jax.Array) -> jax.Array:
    return x @ w[f"{name}.weight"] + w[f"{name}.bias"]


def layer_norm(w: Weights, name: str, x: jax.Array) -> jax.Array:
    scale = jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
    return (x - x.mean(-1, keepdims=True)) * scale * w[f"{name}.weight"] + w[f"{name}.bias"]


def perceptron(activation: Callable[[jax.Array], jax.Array], w: Weights, x: jax.Array) -> jax.Array:
    return linear(w, "4", activation(linear(w, "2", activation(linear(w, "0", x)))))


def gated(w: Weights, x: jax.Array) -> jax.Array:
    x = jax.nn.silu(linear(w, "0.gate", x)) * linear(w, "0.up", x)
    return linear(w, "3", jax.nn.relu(linear(w, "1", x)))


def cnn(w: Weights, x: jax.Array) -> jax.Array:
    x = x.transpose(0, 2, 3, 1)
    window = (1, 2, 2, 1)
    for name in ("0", "3"):
        x = jax.lax.conv_general_dilated(
            x, w[f"{name}.weight"], (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        x = jax.nn.relu(x + w[f"{name}.bias"])
        x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, window, "VALID")
    x = x.transpose(0, 3, 1, 2).reshape(len(x), -1)
    return linear(w, "9", jax.nn.relu(linear(w, "7", x)))


def gpt(w: Weights, tokens: jax.Array, heads: int = 4, depth: int = 4) -> jax.Array:
    x = w["tokens.weight"][tokens] + w["positions.weight"]
    x = x.reshape(tokens.size, -1)
    for block in (f"blocks.{i}" for i in range(depth)):
        qkv = linear(w, f"{block}.qkv", layer_norm(w, f"{block}.norm1", x))
        q, k, v = jnp.unstack(qkv.reshape(*tokens.shape, 3, heads, -1), axis=2)
        mixed = jax.nn.dot_product_attention(q, k, v, is_causal=True)
        x = x + linear(w, f"{block}.out", mixed.reshape(x.shape))
        hidden = linear(w, f"{block}.up", layer_norm(w, f"{block}.norm2", x))
        x = x + linear(w, f"{block}.down", jax.nn.gelu(hidden, approximate=False))
    return linear(w, "head", layer_norm(w, "norm", x))


MODELS: dict[str, Model] = {
    "tiny": partial(perceptron, jnp.tanh),
    "mlp": partial(perceptron, jax.nn.relu),
    "gated": gated,
    "cnn": cnn,
    "gpt": gpt,
}


def native_layout(name: str, weight: jax.Array) -> jax.Array:
    """Converts from PyTorch's layouts to [in, out] and HWIO, which JAX programs use."""
    if weight.ndim == 4:
        return weight.transpose(2, 3, 1, 0)
    return weight if name in ("tokens.weight", "positions.weight") else weight.T


def make_step(model: Model, initial: Weights) -> Callable[[jax.Array, jax.Array], jax.Array]:
    """Returns a function that trains on one batch and gives its loss."""

    def loss_of(w: Weights, x: jax.Array, y: jax.Array) -> jax.Array:
        return -jnp.take_along_axis(jax.nn.log_softmax(model(w, x)), y[:, None], axis=1).mean()

    @partial(jax.jit, donate_argnums=0)
    def update(state: State, x: jax.Array, y: jax.Array) -> tuple[State, jax.Array]:
        w, mean, square, count = state
        loss, gradient = jax.value_and_grad(loss_of)(w, x, y)
        count = count + 1
        mean = {key: 0.9 * mean[key] + 0.1 * gradient[key] for key in w}
        square = {key: 0.999 * square[key] + 0.001 * gradient[key] ** 2 for key in w}
        rate, correction = 1e-3 / (1 - 0.9**count), 1 / (1 - 0.999**count)
        w = {
            key: w[key] - rate * mean[key] / (jnp.sqrt(square[key] * correction) + 1e-8)
            for key in w
        }
        return (w, mean, square, count), loss

    weights = {name: native_layout(name, weight) for name, weight in initial.items()}
    moments = (jax.tree.map(jnp.zeros_like, weights) for _ in range(2))
    state = (weights, *moments, jnp.zeros(()))

    def step(x: jax.Array, y: jax.Array) -> jax.Array:
        nonlocal state
        state, loss = update(state, x, y)
        return loss

    return step
