"""What is timed: training steps, inference, and expressions of one operation."""

from dataclasses import dataclass, field
from math import prod

import numpy as np

Shape = tuple[int, ...]


def training_flops(rows: int, first: int, others: int) -> int:
    """Counts products only, given each row's multiply-adds. The first layer's input needs no
    gradient, so that layer does two products where the others do three."""
    return 2 * rows * (2 * first + 3 * others)


STEP_FLOPS = {
    "tiny": training_flops(32, 8 * 64, 64 * 64 + 64 * 4),
    "mlp": training_flops(64, 784 * 256, 256 * 128 + 128 * 10),
    "gated": training_flops(256, 2 * 512 * 1024, 1024 * 512 + 512 * 10),
    "cnn": training_flops(64, 28 * 28 * 9 * 32, 14 * 14 * 9 * 32 * 64 + 3136 * 128 + 128 * 10),
    # Causal attention needs half of each of its two products.
    "gpt": training_flops(16 * 64, 0, 4 * (12 * 128 * 128 + 64 * 128) + 128 * 96),
}
# The losses of this many steps on one batch are compared between engines.
CHECKED_STEPS = 5

# The models that are run from an ONNX file, with the shape of their input.
INFERENCE_INPUTS: dict[str, Shape] = {
    "tiny": (1, 8),
    "mlp": (1, 784),
    "cnn": (1, 1, 28, 28),
    "lstm": (1, 64, 32),
    "resnet18": (1, 3, 224, 224),
    "mobilenet-v2": (1, 3, 224, 224),
    "encoder-16": (1, 16, 384),
    "encoder-128": (1, 128, 384),
}
# So many of a model's last outputs are compared between engines.
CHECKED_OUTPUTS = 1000


@dataclass(frozen=True)
class Expression:
    """Python source over random operands, in which `lib` is the library and `F` its functional
    module. An operand's name says what it holds: `index` row numbers, `i` and `j` small integers,
    `mask` bools, `p` and `q` probabilities, and `a` positive numbers, whose sums do not cancel."""

    name: str
    source: str
    shapes: dict[str, Shape]
    # None where NumPy has no such operation.
    numpy_source: str | None
    dtype: str = "float32"
    # Runs once, before timing.
    setup: str = ""
    flops: int = field(default=0, kw_only=True)
    # For operands that are not row-major: their dimensions, from the outermost in memory.
    orders: dict[str, Shape] = field(default_factory=dict, kw_only=True)
    # Times the gradients of the floating-point operands instead.
    is_backward: bool = field(default=False, kw_only=True)
    # Only the shape of the result can be compared.
    is_random: bool = field(default=False, kw_only=True)


def samples(result: np.ndarray) -> list[float]:
    """The elements of a result that are compared between engines."""
    places = np.random.default_rng(0).integers(max(result.size, 1), size=64)
    return result.flat[places].astype(float).tolist() if result.size else [0.0]


def matmul(m: int, n: int, k: int, layout: str, dtype: str, batch: Shape = ()) -> Expression:
    shapes = {"a": (*batch, m, k), "b": (*batch, k, n)}
    setup = []
    for operand, order in zip("ab", layout, strict=True):
        if order == "t":
            *_, rows, columns = shapes[operand]
            shapes[operand] = (*batch, columns, rows)
            setup.append(f"{operand} = {operand}.mT")
    name = "".join(f"{size} of " for size in batch) + f"{m}x{n}x{k} {layout} f{dtype[-2:]}"
    flops = 2 * prod(batch) * m * n * k
    return Expression(name, "a @ b", shapes, "a @ b", dtype, "\n".join(setup), flops=flops)


MATMULS = [
    case
    for dtype in ("float32", "float64")
    for case in (
        *(
            matmul(size, size, size, layout, dtype)
            for size in (64, 128, 256, 512, 1024, 2048)
            for layout in ("nn", "nt", "tn", "tt")
        ),
        matmul(64, 64, 64, "nn", dtype, batch=(64,)),
        matmul(128, 128, 32, "nt", dtype, batch=(48,)),
        matmul(67, 45, 131, "nn", dtype),
        matmul(509, 383, 257, "nn", dtype),
        matmul(1, 1024, 1024, "nt", dtype),
        matmul(16, 1024, 1024, "nt", dtype),
        matmul(4096, 16, 256, "nn", dtype),
        matmul(32, 32, 8192, "tn", dtype),
    )
]


def operations(size: int) -> list[Expression]:
    square = (size, size)
    shapes = {"a": square, "b": square, "row": (size,), "column": (size, 1), "index": (size,)}
    portable = [
        "a + b",
        "a * 2.0",
        "a + row",
        "a + column",
        "a.T + b",
        "a[:, ::2] * b[:, ::2]",
        "a > b",
        "lib.exp(a)",
        "lib.log(a)",
        "lib.tanh(b)",
        "a.sum()",
        "a[index]",
    ]
    sources: dict[str, str | None] = {source: source for source in portable}
    sources |= {
        "lib.relu(b)": "lib.maximum(b, 0)",
        "lib.sigmoid(b)": None,
        "F.gelu(b)": None,
        "F.layer_norm(b, row.shape, row, row)": None,
        "a.T.contiguous()": "a.T.copy()",
        "a.to(lib.float64)": "a.astype(lib.float64)",
    }
    for axis in (0, 1):
        sources |= {
            f"a.sum({axis})": f"a.sum({axis})",
            f"a.amax({axis})": f"a.max({axis})",
            f"a.argmax({axis})": f"a.argmax({axis})",
            f"a.cumsum({axis})": f"a.cumsum({axis})",
            f"lib.cat([a, b], {axis})": f"lib.concatenate([a, b], {axis})",
            f"F.softmax(b, {axis})": None,
        }
    return [
        Expression(f"`{source.replace('lib.', '')}` {size}x{size}", source, shapes, numpy_source)
        for source, numpy_source in sources.items()
    ]


OPERATIONS = operations(16) + operations(2048)

SMALL_ADD = Expression("eager `a + b`", "a + b", {"a": (4,), "b": (4,)}, "a + b")
COMPILED_ADD = Expression(
    "compiled `a + b`",
    "f(a, b)",
    SMALL_ADD.shapes,
    None,
    setup="f = lib.compile(lambda a, b: a + b)",
)
CHAIN = Expression(
    "chain",
    "f(a)",
    {"a": (1 << 26,)},
    None,
    setup="f = lib.compile(lambda x: (((x * 0.5 + 1) * x - 2) * x + 3).abs() * x)",
)

EXPRESSIONS = {case.name: case for case in (*MATMULS, *OPERATIONS, SMALL_ADD, COMPILED_ADD, CHAIN)}
