"""The nodes of the operator sweep. An operand is random, or is a constant given as Python data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .cases import Shape


@dataclass(frozen=True)
class Random:
    """Uniform in [low, high). It is an input of the model unless it is a weight."""

    shape: Shape
    low: float = -3
    high: float = 3
    dtype: str = "f"
    is_weight: bool = False


@dataclass(frozen=True)
class Node:
    op: str
    operands: tuple[Any, ...]
    attributes: dict[str, Any]
    outputs: int
    opset: int

    def __str__(self) -> str:
        def text(x: Any) -> str:
            if isinstance(x, Random):
                return "x".join(map(str, x.shape)) + f" {np.dtype(x.dtype)}" * (x.dtype != "f")
            return "-" if x is None else str(np.asarray(x).tolist())

        settings = (f"{name}={value}" for name, value in self.attributes.items())
        return f"{self.op}({', '.join([*map(text, self.operands), *settings])})"


def node(op: str, *operands: Any, outputs: int = 1, opset: int = 21, **attributes: Any) -> Node:
    return Node(op, operands, attributes, outputs, opset)


def each(ops: str, *operands: Any, **attributes: Any) -> list[Node]:
    return [node(op, *operands, **attributes) for op in ops.split()]


def real(*shape: int) -> Random:
    return Random(shape)


def weight(*shape: int) -> Random:
    return Random(shape, -0.1, 0.1, is_weight=True)


def below(size: int, *shape: int, dtype: str = "l") -> Random:
    return Random(shape, 0, size, dtype)


PHOTO, FEATURES, DEEP = real(1, 3, 224, 224), real(1, 64, 56, 56), real(1, 256, 14, 14)
TOKENS, HEADS, LOGITS = real(1, 128, 768), real(1, 12, 128, 64), real(8, 32000)
POSITIVE = replace(TOKENS, low=1.1)
UNIT = replace(TOKENS, low=-0.9, high=0.9)
INTEGERS = replace(TOKENS, low=1, high=30, dtype="l")
UNSIGNED = replace(INTEGERS, dtype="I")
FLAGS = below(2, *TOKENS.shape, dtype="?")
BYTES = below(256, *TOKENS.shape, dtype="B")
CHANNELS = Random((64,), 0.5, 1.5, is_weight=True)
ZERO = np.uint8(128)
# Small, since ONNX Runtime's products of bytes saturate on AVX2.
BYTE_MATRIX = Random((768, 768), -60, 60, "b", is_weight=True)
BYTE_KERNEL = replace(BYTE_MATRIX, shape=(64, 64, 3, 3))
BYTE_FEATURES = replace(BYTES, shape=FEATURES.shape)
SAME: dict[str, Any] = {"pads": [1, 1, 1, 1]}
WINDOW: dict[str, Any] = {"kernel_shape": [3, 3], **SAME}
HALVING: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}

ELEMENTWISE = [
    *each("Abs Neg Sign Floor Ceil Round Exp Sin Cos Tan Atan Sinh Cosh Tanh Asinh Erf", TOKENS),
    *each("Relu LeakyRelu ThresholdedRelu Elu Celu Selu Gelu Mish Sigmoid HardSigmoid", TOKENS),
    *each("HardSwish Softplus Softsign Shrink IsNaN IsInf Identity Dropout", TOKENS),
    *each("Sqrt Log Reciprocal Acosh", POSITIVE),
    *each("Asin Acos Atanh", UNIT),
    *each("Add Sub Mul Div Min Max Sum Mean Equal Less GreaterOrEqual", TOKENS, POSITIVE),
    *each("Add Mul", TOKENS, weight(768)),
    *each("Add Mul PRelu", FEATURES, weight(64, 1, 1)),
    *each("Add Mul Div Mod Max Equal Less BitwiseAnd BitwiseOr BitwiseXor", INTEGERS, INTEGERS),
    *each("And Or Xor", FLAGS, FLAGS),
    node("Mul", real(1, 8400, 4), weight(1, 8400, 1)),
    node("Sub", real(1, 224, 224, 3), weight(3)),
    node("Mod", TOKENS, POSITIVE, fmod=1),
    *(node("Pow", POSITIVE, exponent) for exponent in (2.0, 1.7, TOKENS)),
    node("Not", FLAGS),
    node("BitwiseNot", INTEGERS),
    node("BitShift", UNSIGNED, UNSIGNED, direction="RIGHT"),
    node("Clip", TOKENS, 0.0, 2.0),
    node("Gelu", TOKENS, approximate="tanh"),
    node("Where", FLAGS, TOKENS, -1e4),
    *(node("Cast", x, to=1) for x in (INTEGERS, FLAGS, BYTES)),
    *(node("Cast", TOKENS, to=to) for to in (7, 9, 10)),
]

REDUCTIONS = [
    *each("ReduceSum ReduceMean ReduceMax ReduceMin ReduceL1 ReduceL2", TOKENS, [-1]),
    *each("ReduceSumSquare ReduceLogSumExp", TOKENS, [-1]),
    *each("ReduceSum ReduceMean ReduceMax ReduceL2", FEATURES, [1]),
    *each("ReduceLogSum ReduceProd", replace(TOKENS, low=0.95, high=1.05), [-1]),
    node("ReduceMean", DEEP, [2, 3]),
    node("ReduceMax", real(1, 8400, 80), [2]),
    node("ReduceSum", real(1, 50000, 4), [2]),
    *each("ArgMax ArgMin Softmax LogSoftmax Hardmax", LOGITS, axis=-1),
    *each("ArgMax Softmax", real(1, 21, 128, 128), axis=1),
    node("Softmax", real(1, 12, 128, 128)),
    *(node("CumSum", x, axis) for x, axis in ((TOKENS, 1), (TOKENS, 2), (INTEGERS, 2))),
    *(node("TopK", x, [k], outputs=2) for x, k in ((LOGITS, 50), (real(1, 8400), 300))),
    node("TopK", real(1024, 64), [2], outputs=2),
]

MOVEMENT = [
    *(node("Transpose", HEADS, perm=perm) for perm in ([0, 2, 1, 3], [0, 1, 3, 2])),
    *(node("Transpose", x, perm=[0, 2, 3, 1]) for x in (PHOTO, FEATURES)),
    node("Transpose", real(1, 224, 224, 3), perm=[0, 3, 1, 2]),
    node("Transpose", below(256, 1, 224, 224, 3, dtype="B"), perm=[0, 3, 1, 2]),
    node("Concat", FEATURES, FEATURES, axis=1),
    node("Concat", HEADS, real(1, 12, 1, 64), axis=2),
    node("Concat", HEADS, HEADS, axis=3),
    node("Concat", real(1, 8400, 2), real(1, 8400, 2), axis=2),
    node("Split", TOKENS, outputs=3, axis=2, num_outputs=3),
    node("Slice", HEADS, [0], [32], [3]),
    node("Slice", FEATURES, [0, 0], [56, 56], [2, 3], [2, 2]),
    node("Slice", TOKENS, [-1], [-1000], [2], [-1]),
    node("Reshape", TOKENS, [128, 12, 64]),
    node("Flatten", FEATURES),
    *each("Squeeze Unsqueeze", TOKENS, [0]),
    node("Tile", HEADS, [1, 2, 1, 2]),
    node("Expand", real(1, 1, 1, 128), [1, 12, 128, 128]),
    *(node("Pad", FEATURES, [0, 0, 1, 1] * 2, mode=m) for m in ("constant", "reflect", "edge")),
    *(node("DepthToSpace", FEATURES, blocksize=2, mode=mode) for mode in ("DCR", "CRD")),
    node("SpaceToDepth", FEATURES, blocksize=2),
    node("Trilu", real(512, 512)),
    node("EyeLike", real(512, 512)),
    node("CenterCropPad", PHOTO, [200, 200], axes=[2, 3]),
    node("ReverseSequence", real(128, 8, 128), Random((8,), 1, 128, "l")),
    node("Col2Im", real(1, 144, 784), [28, 28], [3, 3], **SAME),
]

INDEXING = [
    node("Gather", weight(4096, 384), below(4096, 1, 128)),
    node("Gather", TOKENS, below(768, 256), axis=2),
    node("GatherElements", TOKENS, below(768, *TOKENS.shape), axis=2),
    node("GatherND", real(128, 128, 64), below(128, 2000, 2)),
    node("ScatterND", real(4096, 64), below(4096, 1000, 1), real(1000, 64), reduction="add"),
    *(
        node("ScatterElements", TOKENS, below(128, *TOKENS.shape), UNIT, axis=1, reduction=fold)
        for fold in ("none", "add", "mul", "max")
    ),
    node("OneHot", below(1000, 128), 1000, [0.0, 1.0]),
    node("NonZero", FLAGS),
    node("Compress", real(8400, 16), below(2, 8400, dtype="?"), axis=0),
    node("Unique", below(1000, 20000)),
    node("NonMaxSuppression", Random((1, 1000, 4), 0, 100), real(1, 4, 1000), 100, 0.5, 0.0),
]

SPATIAL = [
    *(n for x in (PHOTO, FEATURES, DEEP) for n in each("MaxPool AveragePool", x, **HALVING)),
    *each("MaxPool AveragePool LpPool", FEATURES, strides=[2, 2], **WINDOW),
    *each("MaxPool AveragePool", DEEP, **WINDOW),
    *each("GlobalAveragePool GlobalMaxPool", DEEP),
    node("GlobalLpPool", DEEP),
    *(
        node("Resize", x, None, [1.0, 1.0, scale, scale], mode=mode)
        for x, scale in ((DEEP, 2.0), (FEATURES, 2.0), (PHOTO, 0.5), (PHOTO, 1.5))
        for mode in ("nearest", "linear", "cubic")
    ),
    node("Resize", PHOTO, None, [1.0, 1.0, 0.25, 0.25], mode="linear", antialias=1),
    node("GridSample", FEATURES, Random((1, 56, 56, 2), -1.1, 1.1)),
    node("GridSample", PHOTO, Random((1, 224, 224, 2), -1.1, 1.1)),
    node("AffineGrid", real(4, 2, 3), [4, 3, 128, 128]),
    node("RoiAlign", FEATURES, Random((50, 4), 0, 50), below(1, 50), output_height=7,
         output_width=7, sampling_ratio=2),
    node("Conv", FEATURES, weight(64, 64, 3, 3), **SAME),
    node("Conv", FEATURES, weight(64, 1, 3, 3), group=64, **SAME),
    node("Conv", DEEP, weight(512, 256, 1, 1)),
    node("Conv", real(1, 80, 1000), weight(128, 80, 3)),
    node("ConvTranspose", DEEP, weight(256, 128, 4, 4), strides=[2, 2], **SAME),
    node("BatchNormalization", FEATURES, *[CHANNELS] * 4),
    node("InstanceNormalization", FEATURES, CHANNELS, CHANNELS),
    node("GroupNormalization", FEATURES, CHANNELS, CHANNELS, num_groups=8),
    node("MeanVarianceNormalization", FEATURES),
    node("LRN", FEATURES, size=5),
]  # fmt: skip

SEQUENCES = [
    node("MatMul", TOKENS, weight(768, 768)),
    node("MatMul", HEADS, real(1, 12, 64, 128)),
    node("Gemm", real(1, 2048), weight(1000, 2048), weight(1000), transB=1),
    node("Einsum", HEADS, HEADS, equation="bhid,bhjd->bhij"),
    node("Det", real(256, 4, 4)),
    node("LayerNormalization", TOKENS, weight(768), weight(768)),
    node("RMSNormalization", TOKENS, weight(768), opset=23),
    node("LpNormalization", TOKENS),
    node("Attention", HEADS, HEADS, HEADS, is_causal=1, opset=23),
    node("RotaryEmbedding", HEADS, weight(128, 32), weight(128, 32), below(128, 1, 128), opset=23),
    *(
        node(op, real(50, 4, 64), weight(1, n * 128, 64), weight(1, n * 128, 128), hidden_size=128)
        for op, n in (("RNN", 1), ("GRU", 3), ("LSTM", 4))
    ),
    *each("SoftmaxCrossEntropyLoss NegativeLogLikelihoodLoss", real(256, 1000), below(1000, 256)),
    node("DFT", real(64, 512, 1), onesided=1),
    node("STFT", real(1, 16000, 1), 160, weight(512)),
]

QUANTIZED = [
    node("QuantizeLinear", TOKENS, 0.03125, ZERO),
    node("DequantizeLinear", BYTES, 0.03, ZERO),
    node("DynamicQuantizeLinear", TOKENS, outputs=3),
    node("MatMulInteger", BYTES, BYTE_MATRIX, ZERO),
    node("MatMulInteger", replace(BYTES, shape=(1, 768)), BYTE_MATRIX, ZERO),
    node("ConvInteger", BYTE_FEATURES, replace(BYTE_KERNEL, low=0, dtype="B"), ZERO, **SAME),
    node("QLinearMatMul", BYTES, 0.5, ZERO, BYTE_MATRIX, 0.5, np.int8(0), 512.0, ZERO),
    node("QLinearConv", BYTE_FEATURES, 0.5, ZERO, BYTE_KERNEL, 0.5, np.int8(0), 512.0, ZERO),
]

GROUPS = (ELEMENTWISE, REDUCTIONS, MOVEMENT, INDEXING, SPATIAL, SEQUENCES, QUANTIZED)
NODES = {str(node): node for group in GROUPS for node in group}
