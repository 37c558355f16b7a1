"""Eager operations at sizes that nobody has tuned for. BENCH_SEED repeats a draw."""

import os
import random
from collections.abc import Callable, Iterator
from dataclasses import replace

from . import eager_table as table
from .cases import Expression, Shape, matmul

SEED = int(os.environ.get("BENCH_SEED", 0))
DRAWS_PER_FAMILY = 5
SMALL = "small "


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


def transposed_convolution(draw: random.Random) -> Expression:
    inputs, kernel = between(draw, 3, 100), draw.choice([2, 3, 4])
    w = inputs, between(draw, 3, 64), kernel, kernel
    return case("F.conv_transpose2d(x, w, None, 2)", x=image(draw, inputs), w=w)


def attention(draw: random.Random) -> Expression:
    shape = (
        between(draw, 1, 8),
        between(draw, 1, 12),
        between(draw, 8, 700),
        8 * draw.randint(2, 12),
    )
    source = f"F.scaled_dot_product_attention(q, k, v, is_causal={draw.random() < 0.5})"
    return case(source, q=shape, k=shape, v=shape)


def broadcast(draw: random.Random) -> Expression:
    shape = between(draw, 1, 100), between(draw, 2, 500), between(draw, 2, 500)
    return case("a * b", a=shape, b=tuple(draw.choice([1, size]) for size in shape))


FAMILIES: list[Callable[[random.Random], Expression]] = [
    product,
    convolution,
    grouped_convolution,
    line_convolution,
    transposed_convolution,
    attention,
    broadcast,
]


def split(draw: random.Random, elements: int, rank: int) -> Shape:
    """Sizes from 2 up whose product is near `elements`. The last may be as short as any other."""
    shares = [draw.random() + 0.15 for _ in range(rank)]
    return tuple(max(round(elements ** (share / sum(shares))), 2) for share in shares)


def tabled(draw: random.Random, text: str, group: list[str], is_small: bool) -> Expression:
    elements = between(draw, 16, 256) if is_small else between(draw, 1 << 15, 1 << 20)
    order: Shape = ()
    if group is table.IMAGES:
        channels = draw.choice([3, 4] if is_small else [3, 4, between(draw, 8, 256)])
        side = 6 if is_small else between(draw, 7, max(round((elements / channels) ** 0.5), 8))
        shape: Shape = (max(elements // (channels * side**2), 1), channels, side, side + 1)
        shapes = {"x": shape, "a": (channels,), "b": (channels,)}
        order = draw.choice([(), (0, 2, 3, 1)])
    else:
        shape = split(draw, elements, 2 if group is table.CLASSIFIED else draw.choice([2, 3]))
        shapes = dict.fromkeys(["a", "b", "c", "p", "q", "i", "j", "mask", "mask2"], shape)
        shapes["index"] = shape[:1]
        if draw.random() < 0.25:
            order = (*range(len(shape) - 2), len(shape) - 1, len(shape) - 2)
    d = draw.randrange(len(shape))
    source, _, numpy_source = text.format(d=d, n=shape[d]).partition(" ~ ")
    setup = {
        "at": f"at = (i * j + i) % {shape[d]}",
        "line": f"line = lib.arange({shape[d]}).roll(1).flip(0)",
        "near": f"near = 1 + b / {shape[d]}",
        "classes": f"classes = index * 7 % {shape[1]}",
        "array": "array = b.numpy()",
    }
    used = compile(source, source, "eval").co_names
    layout = " permuted" if order else ""
    return Expression(
        f"{SMALL * is_small}`{source.replace('lib.', '')}` {'x'.join(map(str, shape))}{layout}",
        source,
        shapes,
        None if is_small else {"": None, "=": source}.get(numpy_source, numpy_source),
        setup="\n".join(code for name, code in setup.items() if name in used),
        orders={name: order for name in shapes if order and shapes[name] == shape},
        is_random=group is table.RANDOM,
    )


def backward(forward: Expression) -> Expression:
    return replace(forward, name=f"{forward.name} backward", numpy_source=None, is_backward=True)


def draw_cases(draw: random.Random) -> Iterator[Expression]:
    for family in FAMILIES * DRAWS_PER_FAMILY:
        yield (forward := family(draw))
        if not forward.setup:
            yield backward(forward)
    smooth = (table.SMOOTH, table.INDEXED, table.PRODUCTS, table.CLASSIFIED, table.IMAGES)
    for group in (*smooth, table.ROUGH, table.RANDOM, table.VIEWS):
        for text in group:
            yield tabled(draw, text, group, is_small=True)
            if group is not table.VIEWS:
                yield tabled(draw, text, group, is_small=False)
            if group in smooth:
                yield backward(tabled(draw, text, group, is_small=False))


CASES = {drawn.name: drawn for drawn in draw_cases(random.Random(SEED))}
