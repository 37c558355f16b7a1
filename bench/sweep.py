"""Eager operations at sizes that nobody has tuned for. BENCH_SEED repeats a draw."""

import os
import random
from collections.abc import Callable

from .cases import Expression, Shape, matmul

# Set here if need be, so that the workers inherit it.
SEED = int(os.environ.setdefault("BENCH_SEED", str(random.randrange(10**6))))
DRAWS_PER_FAMILY = 5


def between(draw: random.Random, low: int, high: int) -> int:
    """Each order of magnitude is as likely as another."""
    return round(low * (high / low) ** draw.random())


def case(source: str, dtype: str = "float32", **shapes: Shape) -> Expression:
    sizes = ", ".join(f"{name} {'x'.join(map(str, shape))}" for name, shape in shapes.items())
    name = f"`{source.replace('lib.', '')}` f{dtype[-2:]}, {sizes}"
    return Expression(name, source, shapes, None, dtype)


def product(draw: random.Random) -> Expression:
    m, n, k = between(draw, 1, 512), between(draw, 8, 2000), between(draw, 8, 2000)
    layout = draw.choice(["nn", "nt", "tn"])
    return matmul(m, n, k, layout, draw.choice(["float32", "float32", "float64"]))


def image(draw: random.Random, channels: int) -> Shape:
    return between(draw, 1, 16), channels, between(draw, 7, 64), between(draw, 7, 64)


def convolution(draw: random.Random) -> Expression:
    kernel, stride = draw.choice([1, 3, 3, 5]), draw.choice([1, 1, 2])
    inputs, outputs = between(draw, 3, 200), between(draw, 8, 200)
    source = f"F.conv2d(x, w, None, {stride}, {kernel // 2})"
    return case(source, x=image(draw, inputs), w=(outputs, inputs, kernel, kernel))


def grouped_convolution(draw: random.Random) -> Expression:
    groups, width = draw.choice([(between(draw, 16, 300), 1), (between(draw, 2, 16), 8)])
    source = f"F.conv2d(x, w, None, 1, 1, 1, {groups})"
    return case(source, x=image(draw, groups * width), w=(groups * width, width, 3, 3))


def line_convolution(draw: random.Random) -> Expression:
    inputs = between(draw, 1, 200)
    x = between(draw, 1, 16), inputs, between(draw, 32, 4000)
    return case("F.conv1d(x, w)", x=x, w=(between(draw, 8, 200), inputs, draw.choice([3, 5, 9])))


def pool(draw: random.Random) -> Expression:
    source = draw.choice(["F.max_pool2d(x, 2)", "F.max_pool2d(x, 3, 2, 1)", "F.avg_pool2d(x, 2)"])
    return case(source, x=image(draw, between(draw, 3, 200)))


def attention(draw: random.Random) -> Expression:
    shape = (
        between(draw, 1, 8),
        between(draw, 1, 12),
        between(draw, 8, 700),
        8 * draw.randint(2, 12),
    )
    source = f"F.scaled_dot_product_attention(q, k, v, is_causal={draw.random() < 0.5})"
    return case(source, q=shape, k=shape, v=shape)


def along_axis(draw: random.Random) -> Expression:
    shape = between(draw, 1, 100), between(draw, 2, 500), between(draw, 2, 500)
    template = draw.choice(["a.sum({})", "a.amax({})", "a.argmax({})", "F.softmax(a, {})"])
    return case(template.format(draw.randrange(3)), a=shape)


def broadcast(draw: random.Random) -> Expression:
    shape = between(draw, 1, 100), between(draw, 2, 500), between(draw, 2, 500)
    return case("a * b", a=shape, b=tuple(draw.choice([1, size]) for size in shape))


FAMILIES: list[Callable[[random.Random], Expression]] = [
    product,
    convolution,
    grouped_convolution,
    line_convolution,
    pool,
    attention,
    along_axis,
    broadcast,
]
_draw = random.Random(SEED)
CASES = {drawn.name: drawn for drawn in (family(_draw) for family in FAMILIES * DRAWS_PER_FAMILY)}
