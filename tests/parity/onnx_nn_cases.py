"""Random nodes of the neural-network operators, for each of which some other program is right."""

import math

import numpy as np
from onnx_node import Node

CASES = {}


def case(oracle=Node.runtime, differentiable=True):
    def register(make):
        CASES[make.__name__] = (make, oracle, differentiable)
        return make

    return register


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def ints(self, low, high, count):
        return [self.int(low, high) for _ in range(count)]

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def real(self, *shape):
        return np.asarray(self.rng.standard_normal(shape), np.float32)

    def between(self, low, high, *shape):
        return np.asarray(self.rng.uniform(low, high, shape), np.float32)

    def maybe(self, *shape):
        return self.pick(None, self.real(*shape))

    def whole(self, dtype, *shape):
        limits = np.iinfo(dtype)
        return np.asarray(self.rng.integers(limits.min, limits.max + 1, shape), dtype)

    def window(self, rank, dilates=True, pads_itself=True):
        """The attributes of a sliding kernel that fits sizes from 5 up."""
        kernel = self.ints(1, 3, rank)
        window = {"kernel_shape": kernel, "strides": self.ints(1, 3, rank)}
        if pads_itself and self.int(0, 2) == 0:
            window["strides"] = [self.int(1, size) for size in kernel]
            return window | {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
        window["pads"] = [self.int(0, size - 1) for size in kernel * 2]
        return window | ({"dilations": self.ints(1, 2, rank)} if dilates else {})


def window_counts(sizes, window):
    rank = len(sizes)
    padded = np.add(sizes, np.add(window["pads"][:rank], window["pads"][rank:]))
    reach = (np.array(window["kernel_shape"]) - 1) * window["dilations"] + 1
    return ((padded - reach) // window["strides"] + 1).tolist()


@case()
def activation(d):
    alpha, other = float(d.between(0.1, 2)), float(d.between(0.1, 1))
    op, opset, attributes = d.pick(
        *[(op, 6, {}) for op in ("Relu", "Sigmoid", "Softplus", "Softsign")],
        *[(op, 12, {"alpha": alpha}) for op in ("LeakyRelu", "Elu", "Celu", "ThresholdedRelu")],
        *[(op, 22, {}) for op in ("Mish", "HardSwish", "Gelu", "Selu", "HardSigmoid")],
        ("HardSigmoid", 7, {"alpha": alpha, "beta": other}),
        ("Selu", 7, {"alpha": alpha, "gamma": other}),
        ("Shrink", 9, {"bias": alpha, "lambd": other}),
        ("Gelu", 20, {"approximate": "tanh"}),
    )
    return Node(op, 3 * d.real(3, 11), opset=max(opset, 7), **attributes)


@case()
def prelu(d):
    return Node("PRelu", d.real(2, 3, 4), d.real(*d.pick((3, 1), (4,), (1,))), opset=d.pick(7, 16))


def along_axis(d, op):
    return Node(op, d.real(2, 3, 4), opset=d.pick(7, 11, 13), axis=d.pick(None, 0, 1, 2))


@case()
def softmax(d):
    return along_axis(d, d.pick("Softmax", "LogSoftmax"))


@case(differentiable=False)
def hardmax(d):
    return along_axis(d, "Hardmax")


@case()
def gemm(d):
    flip_a, flip_b = d.ints(0, 1, 2)
    a, b, c = d.real(3, 4), d.real(4, 5), d.real(*d.pick((), (5,), (3, 1), (3, 5)))
    factors = {"alpha": d.pick(None, 0.5), "beta": d.pick(None, 0.0, -2.0)}
    operands = (a.T.copy() if flip_a else a, b.T.copy() if flip_b else b, c)
    return Node("Gemm", *operands, opset=d.pick(7, 13), transA=flip_a, transB=flip_b, **factors)


@case()
def einsum(d):
    equation, *shapes = d.pick(
        ("bij, bjk -> bik", (2, 3, 4), (2, 4, 5)),
        ("...ii->...i", (2, 3, 3)),
        ("aB,Bc,cd", (2, 3), (3, 4), (4, 2)),
        ("bhqd,bhkd->bhqk", (2, 2, 3, 4), (2, 2, 5, 4)),
    )
    return Node("Einsum", *[d.real(*shape) for shape in shapes], equation=equation)


@case()
def det(d):
    size = d.int(1, 5)
    x = d.real(*d.ints(1, 2, d.int(0, 2)), size, size)
    x[..., d.int(0, size - 1)] *= d.pick(1, 1, 0)
    return Node("Det", x)


@case(Node.reference)
def grouped_mat_mul(d):
    flip = d.int(0, 1)
    weights = d.real(4, 5, 3) if flip else d.real(4, 3, 5)
    operands = (d.real(6, 3), weights, d.rng.integers(0, 4, (6, 2)), d.maybe(4, 5))
    return Node("GroupedMatMul", *operands, opset=29, transB=flip)


@case()
def conv(d):
    rank, group = d.int(1, 3), d.int(1, 3)
    window, (ins, outs) = d.window(rank), d.ints(1, 3, 2)
    x = d.real(2, group * ins, *d.ints(5, 7, rank))
    weight = d.real(group * outs, ins, *window["kernel_shape"])
    return Node("Conv", x, weight, d.maybe(group * outs), group=group, **window)


@case()
def conv_transpose(d):
    rank, group = d.int(1, 3), d.int(1, 3)
    window, (ins, outs) = d.window(rank), d.ints(1, 3, 2)
    x = d.real(2, group * ins, *d.ints(4, 5, rank))
    weight = d.real(group * ins, outs, *window["kernel_shape"])
    if "pads" in window and d.int(0, 2) == 0:
        del window["pads"]
        reach = (np.array(window["kernel_shape"]) - 1) * window["dilations"] + 1
        full = (np.array(x.shape[2:]) - 1) * window["strides"] + reach
        window["output_shape"] = [int(size) - d.int(0, min(size - 4, 3)) for size in full]
    elif "pads" in window:
        window["output_padding"] = [d.int(0, stride - 1) for stride in window["strides"]]
    return Node("ConvTranspose", x, weight, d.maybe(group * outs), group=group, **window)


@case()
def deform_conv(d):
    window, group, parts = d.window(2, pads_itself=False), d.int(1, 2), d.int(1, 2)
    x, taps = d.real(2, 4, 5, 6), parts * math.prod(window["kernel_shape"])
    counts = window_counts(x.shape[2:], window)
    weight = d.real(6, 4 // group, *window["kernel_shape"])
    operands = (x, weight, d.real(2, 2 * taps, *counts), d.maybe(6), d.maybe(2, taps, *counts))
    return Node("DeformConv", *operands, group=group, offset_group=parts, **window)


@case(Node.reference)
def col2im(d):
    rank = d.int(2, 3)
    window, sizes = d.window(rank, pads_itself=False), d.ints(5, 6, rank)
    x = d.real(2, 2 * math.prod(window["kernel_shape"]), math.prod(window_counts(sizes, window)))
    return Node("Col2Im", x, sizes, window.pop("kernel_shape"), **window)


@case(Node.reference)
def causal_conv_with_state(d):
    kernel, dilation = d.ints(1, 3, 2)
    state = d.maybe(2, 3, (kernel - 1) * dilation)
    operands = (d.real(2, 3, d.int(1, 6)), d.real(3, 1, kernel), d.maybe(3), state)
    attributes = {"dilation": dilation, "activation": d.pick("none", "silu")}
    return Node("CausalConvWithState", *operands, opset=29, outputs=2, **attributes)


def pool(d, op, **attributes):
    rank = d.int(1, 3)
    window = d.window(rank)
    window["ceil_mode"] = d.int(0, 1) if "pads" in window else 0
    return Node(op, d.real(2, 3, *d.ints(5, 8, rank)), **window, **attributes)


@case()
def max_pool(d):
    return pool(d, "MaxPool", outputs=2, storage_order=d.int(0, 1))


@case()
def average_pool(d):
    return pool(d, "AveragePool", count_include_pad=d.int(0, 1))


@case()
def lp_pool(d):
    return pool(d, "LpPool", p=d.int(1, 3))


@case()
def global_pool(d):
    op, p = d.pick(("GlobalAveragePool", None), ("GlobalMaxPool", None), ("GlobalLpPool", 3))
    return Node(op, d.real(2, 3, *d.ints(1, 4, d.int(1, 3))), opset=13, p=p)


@case()
def max_unpool(d):
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled = Node("MaxPool", d.real(2, 3, 4, 6), outputs=2, **window).runtime()
    return Node("MaxUnpool", *pooled, **window)


@case()
def batch_normalization(d):
    x, opset = d.real(4, 3, *d.ints(1, 3, d.int(0, 2))), d.pick(7, 9, 15)
    mode = d.pick({}, {7: {"spatial": 0}, 9: {}, 15: {"training_mode": 1, "outputs": 3}}[opset])
    shape = x.shape[1:] if "spatial" in mode else (3,)
    operands = (x, d.real(*shape), d.real(*shape), d.real(*shape), d.between(0.5, 2, *shape))
    return Node("BatchNormalization", *operands, opset=opset, epsilon=0.01, momentum=0.7, **mode)


@case()
def instance_normalization(d):
    x = d.real(2, 3, *d.ints(2, 4, d.int(1, 3)))
    return Node("InstanceNormalization", x, d.real(3), d.real(3), epsilon=d.pick(None, 0.1))


@case(Node.reference)
def group_normalization(d):
    x, groups = d.real(2, 6, 3, 2), d.pick(1, 2, 3, 6)
    return Node("GroupNormalization", x, d.real(6), d.real(6), opset=21, num_groups=groups)


@case()
def layer_normalization(d):
    x, axis = d.real(2, 3, 4), d.int(-3, 2)
    shape = d.pick(x.shape[axis:], (4,), (3, 1))
    operands = (x, d.real(*shape), d.maybe(*shape))
    return Node("LayerNormalization", *operands, outputs=3, axis=axis, epsilon=0.01)


@case()
def other_normalization(d):
    x = d.real(2, 5, 3, 4)
    return d.pick(
        Node("RMSNormalization", x, d.real(3, 4), opset=23, axis=d.int(1, 2)),
        Node("LpNormalization", x, axis=d.int(-4, 3), p=d.int(1, 2)),
        Node("MeanVarianceNormalization", x, opset=13, axes=d.pick(None, [1, 2, 3], [2, 3])),
        Node("LRN", x, size=d.pick(1, 3, 5), alpha=0.5, beta=d.pick(0.75, 0.3), bias=2.0),
    )


def recurrent(d, op, gates, functions, **attributes):
    direction = d.pick("forward", "reverse", "bidirectional")
    ways, rows = 1 + (direction == "bidirectional"), gates * 3
    operands = [d.real(4, 2, 5), d.real(ways, rows, 5) / 2, d.real(ways, rows, 3) / 2]
    lengths = d.pick(None, np.array(d.ints(1, 4, 2), np.int32))
    operands += [d.maybe(ways, 2 * rows), lengths, d.maybe(ways, 2, 3)]
    operands += [d.maybe(ways, 2, 3), d.maybe(ways, 9)] if op == "LSTM" else []
    if d.int(0, 1):
        plain = ["Relu", "Tanh", "Sigmoid", "Softsign", "Softplus"]
        with_both = ["HardSigmoid", "Affine", "ScaledTanh"]
        kinds = d.pick(plain, with_both, ["LeakyRelu", "Elu", "ThresholdedRelu"])
        count = ways * functions
        attributes["activations"] = [d.pick(*kinds) for _ in range(count)]
        attributes["activation_alpha"] = d.between(0.1, 0.5, count).tolist()
        attributes["activation_beta"] = d.between(0.1, 0.5, count).tolist()
    # ONNX Runtime's Softplus overflows unless its input is clipped.
    clip = 0.8 if "Softplus" in attributes.get("activations", ()) else d.pick(None, 0.8)
    attributes |= {"direction": direction, "hidden_size": 3, "clip": clip}
    return Node(op, *operands, opset=d.pick(7, 14), outputs=3 if op == "LSTM" else 2, **attributes)


@case()
def rnn(d):
    return recurrent(d, "RNN", 1, 1)


@case()
def gru(d):
    return recurrent(d, "GRU", 3, 2, linear_before_reset=d.int(0, 1))


@case()
def lstm(d):
    return recurrent(d, "LSTM", 4, 3, input_forget=d.int(0, 1))


@case(Node.reference)
def attention(d):
    heads, group, length, keys = d.int(1, 2), d.int(1, 3), d.int(1, 4), d.int(1, 5)
    operands = [d.real(2, heads * group, length, 4), d.real(2, heads, keys, 4)]
    operands.append(d.real(2, heads, keys, 3))
    attributes = {}
    if d.int(0, 1):
        operands = [x.transpose(0, 2, 1, 3).reshape(2, x.shape[2], -1) for x in operands]
        attributes = {"q_num_heads": heads * group, "kv_num_heads": heads}
    past = d.pick(0, 2)
    mask = d.real(*d.pick((), (2, 1), (1, heads * group)), length, past + keys)
    operands.append(d.pick(None, mask, mask > -0.5))
    if past:
        operands += [d.real(2, heads, past, 4), d.real(2, heads, past, 3)]
    elif d.int(0, 1):
        operands += [None, None, np.array(d.ints(0, keys, 2))]
    attributes |= {
        "is_causal": d.int(0, 1),
        "scale": d.pick(None, 0.3),
        "softcap": d.pick(None, None, 1.5),
        "left_window_size": d.pick(None, 1),
        "right_window_size": d.pick(None, None, 1),
    }
    # Against the specification, the reference applies the cap in mode 0 too.
    attributes["qk_matmul_output_mode"] = d.int(1 if attributes["softcap"] else 0, 3)
    return Node("Attention", *operands, opset=25, outputs=d.pick(1, 4), **attributes)


@case()
def rotary_embedding(d):
    width, positions = d.pick(4, 8), d.pick(None, d.rng.integers(0, 9, (2, 3)))
    cache = (2, 3, width // 2) if positions is None else (9, width // 2)
    operands = (d.pick(d.real(2, 2, 3, 8), d.real(2, 3, 16)), d.real(*cache), d.real(*cache))
    attributes = {"num_heads": 2, "rotary_embedding_dim": width, "interleaved": d.int(0, 1)}
    return Node("RotaryEmbedding", *operands, positions, opset=23, **attributes)


@case(Node.reference)
def linear_attention(d):
    queries, values = d.pick((2, 0), (4, 0), (2, 4))
    heads, steps, rule = values or 2, d.int(1, 4), d.pick("linear", "gated", "delta", "gated_delta")
    operands = [d.real(2, steps, size) for size in (queries * 3, 6, heads * 2)]
    operands.append(d.maybe(2, heads, 3, 2))
    operands.append(-d.between(0, 1, 2, steps, heads * d.pick(1, 3)) if "gated" in rule else None)
    operands.append(d.between(0, 1, 2, steps, d.pick(1, heads)) if "delta" in rule else None)
    counts = {"q_num_heads": queries, "kv_num_heads": 2, "v_num_heads": values}
    return Node("LinearAttention", *operands, opset=29, outputs=3, update_rule=rule, **counts)


@case()
def loss(d):
    op = d.pick("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
    sizes = d.ints(2, 3, d.int(0, 2))
    classes = d.rng.integers(0, 4, (5, *sizes))
    classes[0] = 0
    operands = [d.real(5, 4, *sizes), classes, *d.pick([], [d.between(0.5, 2, 4)])]
    attributes = {"reduction": d.pick("none", "sum", "mean"), "ignore_index": d.pick(None, 2)}
    return Node(op, *operands, opset=13, **attributes)


@case(Node.reference)
def resize(d):
    mode = d.pick("nearest", "linear", "cubic")
    mapping = d.pick(
        *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel"),
        *("align_corners", "asymmetric", "tf_crop_and_resize"),
    )
    # With sizes that are powers of two, the reference's scales are exact.
    x, axes = d.real(2, 4, 8, d.pick(4, 32)), d.pick([2, 3], [3, 1], [-2])
    region = np.concatenate([d.between(-0.2, 0.4, len(axes)), d.between(0.6, 1.2, len(axes))])
    scales = np.array([d.pick(1.25 / x.shape[a], 0.5, 0.77, 1, 1.37, 2, 3) for a in axes], "f4")
    target = d.pick((scales, None), (None, np.array(d.ints(1, 11, len(axes)))))
    attributes = {
        "coordinate_transformation_mode": mapping,
        "nearest_mode": d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "antialias": d.int(0, mode != "nearest"),
        "exclude_outside": d.int(0, mode != "nearest"),
        "cubic_coeff_a": d.pick(None, -0.5),
        "extrapolation_value": d.pick(None, 7.0) if len(axes) == 1 else None,
        "keep_aspect_ratio_policy": d.pick("stretch", "not_smaller"),
    }
    region = region if mapping == "tf_crop_and_resize" else None
    return Node("Resize", x, region, *target, fixed=[1, 2], mode=mode, axes=axes, **attributes)


@case()
def old_resize(d):
    x, mode = d.real(2, 2, 10, 5), d.pick("nearest", "linear")
    scales = np.array([1, 1, d.pick(1, 1.5, 2), d.pick(1.3, 2, 3)], np.float32)
    smaller = np.array([1, 1, d.pick(0.5, 0.7), d.pick(0.6, 2)], np.float32)
    empty, mapping = np.zeros(0, np.float32), d.pick("half_pixel", "tf_half_pixel_for_nn")
    newer = {"coordinate_transformation_mode": mapping, "nearest_mode": "floor"}
    return d.pick(
        Node("Upsample", x, opset=7, mode=mode, scales=scales.tolist()),
        Node("Upsample", x, scales, opset=9, fixed=[1], mode=mode),
        Node("Resize", x, d.pick(scales, smaller), opset=10, fixed=[1], mode=mode),
        Node("Resize", x, empty, empty, [2, 2, 20, 8], opset=11, fixed=[1, 2], **newer),
    )


@case()
def grid_sample(d):
    opset = d.pick(16, 20)
    mode = d.pick("nearest", *(("linear", "cubic") if opset == 20 else ("bilinear", "bicubic")))
    rank = d.int(2, 3) if opset == 20 and mode != "cubic" else 2
    x, grid = d.real(2, 3, *d.ints(2, 5, rank)), d.real(2, *d.ints(2, 4, rank), rank) * 1.5
    attributes = {
        "padding_mode": d.pick("zeros", "border", "reflection"),
        "align_corners": d.int(0, 1),
    }
    return Node("GridSample", x, grid, opset=opset, mode=mode, **attributes)


@case()
def affine_grid(d):
    rank = d.int(2, 3)
    operands = (d.real(2, rank, rank + 1), [2, 3, *d.ints(2, 4, rank)])
    return Node("AffineGrid", *operands, opset=20, align_corners=d.int(0, 1))


def regions(d, count):
    starts = d.between(-3, 12, count, 2)
    return np.concatenate([starts, starts + d.between(0.2, 12, count, 2)], 1)


@case()
def roi_align(d):
    opset = d.pick(10, 16)
    mapping = d.pick("half_pixel", "output_half_pixel") if opset == 16 else None
    attributes = {
        "coordinate_transformation_mode": mapping,
        "mode": d.pick("avg", "max"),
        "output_height": d.int(1, 3),
        "output_width": d.int(1, 3),
        "sampling_ratio": d.int(0, 2),
        "spatial_scale": d.pick(1.0, 0.5),
    }
    operands = (d.real(2, 3, 9, 11), regions(d, 6), d.ints(0, 1, 6))
    return Node("RoiAlign", *operands, opset=opset, fixed=[1], **attributes)


@case()
def max_roi_pool(d):
    boxes = np.concatenate([d.between(0, 1, 5, 1).round(), regions(d, 5)], 1)
    attributes = {"pooled_shape": d.ints(1, 4, 2), "spatial_scale": d.pick(1.0, 0.5)}
    return Node("MaxRoiPool", d.real(2, 3, 9, 11), boxes, opset=13, fixed=[1], **attributes)


@case(differentiable=False)
def non_max_suppression(d):
    boxes, scores = d.between(0, 5, 2, 30, 4), d.between(0, 1, 2, 3, 30).round(1)
    limits = ([d.int(0, 12)], d.between(0, 0.6, 1), d.pick(None, d.between(0, 1, 1)))
    return Node("NonMaxSuppression", boxes, scores, *limits, center_point_box=d.int(0, 1))


@case(differentiable=False)
def quantize(d):
    dtype, axis = d.pick(np.uint8, np.int8, np.uint16, np.int16), d.int(-2, 1)
    shape, block = d.pick(((), 0), (((5, 7)[axis],), 0), (((2, 7), (5, 3))[axis], 3))
    scale, zero = d.between(0.01, 0.1, *shape), d.whole(dtype, *shape)
    op, x = d.pick(("QuantizeLinear", d.real(5, 7) * 9), ("DequantizeLinear", d.whole(dtype, 5, 7)))
    return Node(op, x, scale, zero, opset=21, axis=axis, block_size=block)


@case(differentiable=False)
def dynamic_quantize(d):
    return Node("DynamicQuantizeLinear", d.real(5, 7) + d.pick(0, 9, -9), outputs=3)


@case(Node.reference, differentiable=False)
def integer_product(d):
    left, right = d.pick(np.uint8, np.int8), d.pick(np.uint8, np.int8)
    a, b = d.whole(left, *d.pick((), (2,)), 3, 600), d.whole(right, 600, 4)
    return Node("MatMulInteger", a, b, d.whole(left), d.whole(right, *d.pick((), (4,))))


@case(differentiable=False)
def quantized_layer(d):
    window, columns = d.window(2), d.pick((), (4,))
    x, zero, scale = d.whole(np.uint8, 2, 4, 5, 6), d.whole(np.uint8), d.between(0.01, 0.02)
    weight, matrix = d.whole(np.uint8, 4, 2, *window["kernel_shape"]), d.whole(np.uint8, 6, 4)
    second = (d.between(0.01, 0.02, *columns), np.full(columns, 120, np.uint8))
    result = (d.between(0.05, 0.1), d.whole(np.uint8))
    bias = d.whole(np.int8, 4).astype(np.int32) * 20
    return d.pick(
        Node("ConvInteger", x, weight, zero, d.whole(np.uint8), group=2, **window),
        Node("QLinearConv", x, scale, zero, weight, *second, *result, bias, group=2, **window),
        Node("QLinearMatMul", x, scale, zero, matrix, *second, *result),
    )
