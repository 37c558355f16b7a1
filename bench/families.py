"""Models of each family at sizes that nobody has tuned for."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from .cases import Shape
from .sweep import between

DRAWS_PER_FAMILY = 2
LARGEST_BATCH = 512
# Of one forward pass, roughly. It bounds the batch, which keeps a step to some milliseconds.
MULTIPLY_ADDS = 3 * 10**8


@dataclass(frozen=True)
class Draw:
    # A function of family_models.py, and its arguments.
    family: str
    sizes: dict[str, int]
    input: Shape
    dtype: str = "float32"

    @property
    def name(self) -> str:
        sizes = ", ".join(f"{key}={value}" for key, value in self.sizes.items())
        return f"{self.family}({sizes}) on {'x'.join(map(str, self.input))} f{self.dtype[-2:]}"


def batched(
    draw: random.Random, family: str, sample: Shape, multiply_adds: int, **sizes: int
) -> Draw:
    largest = min(max(MULTIPLY_ADDS // multiply_adds, 1), LARGEST_BATCH)
    return Draw(family, sizes, (between(draw, 1, largest), *sample))


def dense(draw: random.Random, family: str) -> Draw:
    inputs, first, second = (between(draw, 8, 1500) for _ in range(3))
    sizes = {"inputs": inputs, "first": first, "second": second, "classes": between(draw, 2, 200)}
    return batched(draw, family, (inputs,), 2 * first * (inputs + second), **sizes)


def image(draw: random.Random, family: str, work: Callable[[int], int], **sizes: int) -> Draw:
    """`work` gives the multiply-adds for each pixel at a width."""
    channels, rows, columns = draw.choice([1, 3, 3]), between(draw, 12, 96), between(draw, 12, 96)
    sizes = {"channels": channels, "width": between(draw, 8, 100)} | sizes
    multiply_adds = rows * columns * work(sizes["width"])
    return batched(draw, family, (channels, rows, columns), multiply_adds, **sizes)


def convnet(draw: random.Random, family: str) -> Draw:
    kernel, stride = draw.choice([1, 3, 5, 5]), draw.choice([1, 2])
    return image(
        draw, family, lambda width: (width * kernel) ** 2 + 200, kernel=kernel, stride=stride
    )


def residual(draw: random.Random, family: str) -> Draw:
    return image(draw, family, lambda width: 32 * width**2)


def grouped(draw: random.Random, family: str) -> Draw:
    groups = between(draw, 2, 32)
    sizes = {"width": groups * between(draw, 2, max(128 // groups, 2)), "groups": groups}
    return image(draw, family, lambda width: 8 * width**2, **sizes)


def depthwise(draw: random.Random, family: str) -> Draw:
    return image(draw, family, lambda width: 8 * width * (width + 50), kernel=draw.choice([3, 5]))


def transposed(draw: random.Random, family: str) -> Draw:
    return image(draw, family, lambda width: 10 * width * (width + 20), kernel=draw.choice([2, 4]))


def temporal(draw: random.Random, family: str) -> Draw:
    channels, width, length = between(draw, 1, 80), between(draw, 8, 200), between(draw, 32, 4000)
    kernel = draw.choice([3, 5, 9])
    multiply_adds = length * kernel * width * (channels + 2 * width)
    sizes = {"channels": channels, "width": width, "kernel": kernel}
    return batched(draw, family, (channels, length), multiply_adds, **sizes)


def recurrent(draw: random.Random, family: str) -> Draw:
    inputs, hidden, steps = between(draw, 1, 200), between(draw, 8, 400), between(draw, 4, 200)
    layers, directions = draw.choice([1, 1, 2]), draw.choice([1, 1, 2])
    multiply_adds = 4 * steps * layers * directions * hidden * (inputs + 2 * hidden)
    sizes = {"inputs": inputs, "hidden": hidden, "layers": layers, "directions": directions}
    return batched(draw, family, (steps, inputs), multiply_adds, **sizes)


def transformer(draw: random.Random, family: str) -> Draw:
    heads, tokens, depth = between(draw, 1, 8), between(draw, 4, 600), draw.randint(1, 3)
    width, vocabulary = heads * 4 * between(draw, 2, 16), between(draw, 20, 4000)
    multiply_adds = tokens * width * (depth * (12 * width + 2 * tokens) + vocabulary)
    sizes = {"vocabulary": vocabulary, "tokens": tokens, "width": width, "heads": heads}
    return batched(draw, family, (tokens,), multiply_adds, **sizes, depth=depth)


def bag(draw: random.Random, family: str) -> Draw:
    width, tokens = between(draw, 8, 300), between(draw, 2, 200)
    sizes = {"vocabulary": between(draw, 100, 30000), "width": width}
    return batched(draw, family, (tokens,), 100 * tokens * width, **sizes)


FAMILIES: dict[str, Callable[[random.Random, str], Draw]] = {
    "mlp": dense,
    "gated": dense,
    "normalized_mlp": dense,
    "convnet": convnet,
    "residual": residual,
    "grouped": grouped,
    "depthwise": depthwise,
    "transposed": transposed,
    "temporal": temporal,
    "lstm": recurrent,
    "gru": recurrent,
    "gpt": transformer,
    "encoder": transformer,
    "bag": bag,
}
IN_FLOAT64 = "mlp", "convnet", "lstm", "gpt"


def draws(seed: int) -> Iterator[Draw]:
    draw = random.Random(seed)
    for family, sizes in list(FAMILIES.items()) * DRAWS_PER_FAMILY:
        yield sizes(draw, family)
    for family in IN_FLOAT64:
        yield replace(FAMILIES[family](draw, family), dtype="float64")
