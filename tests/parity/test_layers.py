"""Every layer and option: outputs, gradients and buffers, from weights that PyTorch saved."""

import numpy as np
import pytest
import torch
from harness import REALS, Input, assert_same, compare, gradients, inputs, seeds, source
from hypothesis import assume, given
from hypothesis import strategies as st

import tensel

flags = st.booleans()
small = st.integers(1, 4)
dtypes = st.sampled_from(REALS)
ranks = pytest.mark.parametrize("rank", [1, 2, 3])


def per_dimension(rank, low, high):
    return st.integers(low, high) | st.tuples(*[st.integers(low, high)] * rank)


def image(data, rank, channels, dtype, low=1, high=9, batches=((), (1,), (3,))):
    batch = data.draw(st.sampled_from(batches))
    sizes = data.draw(st.tuples(*[st.integers(low, high if rank < 3 else max(low, 6))] * rank))
    return data.draw(inputs((*batch, channels, *sizes), dtype))


def compare_layer(data, name, args, options, *recipes, call="m(x)", scale=5):
    """Calls the layer twice in training mode and once in evaluation mode."""
    dtype = next((recipe.dtype for recipe in recipes if recipe.dtype in REALS), "float32")
    torch.manual_seed(data.draw(seeds))
    theirs, ours = (
        getattr(lib.nn, name)(*args, **options).to(getattr(lib, dtype)) for lib in (torch, tensel)
    )
    assert_same(*({k: v * 0 for k, v in m.state_dict().items()} for m in (ours, theirs)))
    with torch.no_grad():
        for parameter in theirs.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.1)
    ours.load_state_dict(theirs.state_dict())

    def run(lib, layer, *tensors):
        result = source(call, m=layer)(lib, *tensors)
        return result, gradients(lib, result, [*tensors, *layer.parameters()])

    run_ours = tensel.compile(run) if data.draw(flags, label="compiled") else run
    for training in True, True, False:
        expected = run(torch, theirs.train(training), *(r.make(torch) for r in recipes))
        actual = run_ours(tensel, ours.train(training), *(r.make(tensel) for r in recipes))
        assert_same(actual, expected, f"training={training}", scale)
        assert_same(ours.state_dict(), theirs.state_dict(), "state", scale)


def fits(name, args, options, recipe):
    """Whether PyTorch takes an input of this size."""
    try:
        layer = getattr(torch.nn, name)(*args, **options)
        result = layer(torch.zeros(recipe.shape))
    except RuntimeError:
        return False
    return (result[0] if isinstance(result, tuple) else result).numel() > 0


@pytest.mark.parametrize(
    ("name", "args"),
    [("ReLU", ()), ("ReLU6", ()), ("LeakyReLU", (0.2,)), ("PReLU", ()), ("PReLU", (4, 0.1)),
     ("ELU", (0.5,)), ("CELU", (0.5,)), ("SELU", ()), ("GELU", ()), ("GELU", ("tanh",)),
     ("SiLU", ()), ("Mish", ()), ("Sigmoid", ()), ("LogSigmoid", ()), ("Tanh", ()),
     ("Softplus", (2, 4)), ("Softsign", ()), ("Hardtanh", (-2, 1)), ("Hardsigmoid", ()),
     ("Hardswish", ()), ("GLU", (1,)), ("Softmax", (1,)), ("LogSoftmax", (-1,)), ("Identity", (7,)),
     ("Flatten", ()), ("Flatten", (0, 1)), ("Unflatten", (1, (2, -1))), ("Dropout", (0,)),
     ("Dropout1d", (1,)), ("Dropout2d", (0,)), ("Dropout3d", (0,)), ("ReLU", (True,)),
     ("LeakyReLU", (0.1, True)), ("Hardswish", (True,))],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore:dropout")
@given(data=st.data(), dtype=dtypes)
def test_simple_layers(name, args, data, dtype):
    shape = (3, 4, 2, 5) if name in ("Dropout2d", "Dropout3d") else (3, 4, 9)
    # PyTorch's slope for it is 1/6 rounded to float32, whatever the dtype.
    dtype = "float32" if name == "Hardsigmoid" else dtype
    x = data.draw(inputs(shape, dtype, low=-7, high=7))
    compare_layer(data, name, args, {}, x, call="(lambda h: (m(h), h))(x * 1)")


@given(
    st.data(), dtypes, st.integers(1, 40), st.integers(1, 40), flags, st.lists(small, max_size=3)
)
def test_linear(data, dtype, width, height, bias, batch):
    x = data.draw(inputs((*batch, width), dtype))
    compare_layer(data, "Linear", (width, height, bias), {}, x)


@given(st.data(), st.none() | st.integers(-6, 5), st.lists(small, max_size=3))
def test_embedding(data, padding_idx, shape):
    indices = data.draw(inputs(shape, ("int64", "int32"), low=0, high=6))
    call = "m(x), F.embedding(x, m.weight)"
    compare_layer(data, "Embedding", (6, 5, padding_idx), {}, indices, call=call)


@ranks
@pytest.mark.filterwarnings("ignore:Using padding")
@given(data=st.data(), dtype=dtypes, groups=st.integers(1, 3), bias=flags)
def test_convolution(rank, data, dtype, groups, bias):
    channels = [groups * data.draw(st.sampled_from([1, 2, 9])) for _ in range(2)]
    padding = data.draw(per_dimension(rank, 0, 2) | st.sampled_from(["same", "valid"]))
    options = {
        "stride": 1 if padding == "same" else data.draw(per_dimension(rank, 1, 3)),
        "padding": padding,
        "dilation": data.draw(per_dimension(rank, 1, 2)),
        "groups": groups,
        "bias": bias,
        "padding_mode": data.draw(st.sampled_from(["zeros", "reflect", "replicate", "circular"])),
    }
    args = (*channels, data.draw(per_dimension(rank, 1, 3)))
    x = image(data, rank, channels[0], dtype, low=3)
    assume(fits(f"Conv{rank}d", args, options, x))
    call = f"m(x), F.conv{rank}d(x, m.weight, m.bias, 2, 3, groups=m.groups)"
    compare_layer(data, f"Conv{rank}d", args, options, x, call=call)


@pytest.mark.parametrize("kind", ["3x3", "1x1", "depthwise", "first"])
@given(data=st.data(), dtype=dtypes, stride=st.sampled_from([1, 1, 2]), padding=st.integers(0, 1))
def test_convolutions_of_real_networks(kind, data, dtype, stride, padding):
    widths = st.sampled_from([16, 24, 35, 64])
    channels = data.draw(st.integers(1, 3) if kind == "first" else widths)
    outputs, groups = (channels, channels) if kind == "depthwise" else (data.draw(widths), 1)
    kernel = {"3x3": 3, "1x1": 1}.get(kind) or data.draw(st.sampled_from([3, 5, 7]))
    x = image(data, 2, channels, dtype, low=7, high=23, batches=[(1,), (4,)])
    args = channels, outputs, kernel, stride, padding, 1, groups
    compare_layer(data, "Conv2d", args, {}, x, call="m(x).tanh()")


@ranks
@given(data=st.data(), dtype=dtypes, groups=st.integers(1, 3), bias=flags, stride=st.integers(1, 3))
def test_transposed_convolution(rank, data, dtype, groups, bias, stride):
    args = (
        groups * data.draw(small),
        groups * data.draw(small),
        data.draw(per_dimension(rank, 1, 4)),
    )
    options = {
        "stride": stride,
        "padding": data.draw(per_dimension(rank, 0, 2)),
        "output_padding": data.draw(per_dimension(rank, 0, stride - 1)),
        "dilation": data.draw(per_dimension(rank, 1, 2)),
        "groups": groups,
        "bias": bias,
    }
    x = image(data, rank, args[0], dtype, low=2, high=6)
    assume(fits(f"ConvTranspose{rank}d", args, options, x))
    call = f"m(x), F.conv_transpose{rank}d(x, m.weight, None, 2, groups=m.groups)"
    compare_layer(data, f"ConvTranspose{rank}d", args, options, x, call=call)


@ranks
@pytest.mark.parametrize("kind", ["Max", "Avg"])
@given(data=st.data(), dtype=dtypes, kernel=st.integers(1, 3), ceil_mode=flags)
def test_pooling(kind, rank, data, dtype, kernel, ceil_mode):
    options = {
        "stride": data.draw(st.none() | per_dimension(rank, 1, 3)),
        "padding": data.draw(per_dimension(rank, 0, kernel // 2)),
        "ceil_mode": ceil_mode,
    }
    if kind == "Max":
        options["dilation"] = data.draw(per_dimension(rank, 1, 2))
        options["return_indices"] = data.draw(flags)
    else:
        options["count_include_pad"] = data.draw(flags)
        if rank > 1:
            options["divisor_override"] = data.draw(st.none() | small)
    x = image(data, rank, data.draw(st.sampled_from([1, 3, 17])), dtype, low=3)
    assume(fits(f"{kind}Pool{rank}d", (kernel,), options, x))
    call = f"m(x), F.{kind.lower()}_pool{rank}d(x, 2, padding=1)"
    compare_layer(data, f"{kind}Pool{rank}d", (kernel,), options, x, call=call)


@ranks
@pytest.mark.parametrize("kind", ["Max", "Avg"])
@given(data=st.data(), dtype=dtypes)
def test_adaptive_pooling(kind, rank, data, dtype):
    size = st.integers(1, 7)
    output_size = data.draw(size if rank == 1 else size | st.tuples(*[size | st.none()] * rank))
    x = image(data, rank, 3, dtype)
    compare_layer(data, f"Adaptive{kind}Pool{rank}d", (output_size,), {}, x)


@pytest.mark.parametrize(
    ("mode", "rank"),
    [("nearest", 1), ("nearest", 2), ("nearest", 3), ("nearest-exact", 2), ("linear", 1),
     ("bilinear", 2), ("bicubic", 2), ("trilinear", 3)],
)  # fmt: skip
@given(data=st.data(), dtype=dtypes)
def test_upsampling(mode, rank, data, dtype):
    sizes = st.fixed_dictionaries({"size": per_dimension(rank, 1, 11)})
    scales = st.fixed_dictionaries({"scale_factor": st.sampled_from([0.5, 1.5, 2, 3])})
    options = data.draw(sizes | scales) | {"mode": mode}
    if "nearest" not in mode:
        options["align_corners"] = data.draw(flags)
    x = image(data, rank, 2, dtype, low=2, high=7, batches=[(2,)])
    compare_layer(data, "Upsample", (), options, x, call=f"m(x), F.interpolate(x, **{options})")


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@given(data=st.data(), rank=st.integers(1, 3), dtype=dtypes, compiled=flags)
def test_padding(mode, data, rank, dtype, compiled):
    amounts = data.draw(st.lists(st.integers(0, 2), min_size=2 * rank, max_size=2 * rank))
    x = image(data, rank, 2, dtype, low=3)
    compare(source(f"F.pad(x, {amounts}, {mode!r})"), x, compiled=compiled)


@ranks
@pytest.mark.parametrize("kind", ["Batch", "Instance"])
@given(data=st.data(), dtype=dtypes, affine=flags, track=flags)
def test_running_normalization(kind, rank, data, dtype, affine, track):
    momentum = data.draw(st.sampled_from([0.1, 0.7] + [None] * (kind == "Batch")))
    options = {"eps": 1e-3, "momentum": momentum, "affine": affine, "track_running_stats": track}
    channels = data.draw(st.sampled_from([1, 3, 17]))
    x = image(data, rank, channels, dtype, low=4, batches=[(3,)])
    compare_layer(data, f"{kind}Norm{rank}d", (channels,), options, x)


@given(
    st.data(), dtypes, st.lists(st.sampled_from([3, 8, 19]), min_size=1, max_size=2), flags, flags
)
def test_layer_and_rms_norm(data, dtype, shape, affine, bias):
    x = data.draw(inputs((2, 3, *shape), dtype))
    call = "m(x), F.layer_norm(x, x.shape[-1:]), F.rms_norm(x, x.shape[-1:], eps=0.1)"
    compare_layer(data, "LayerNorm", (shape, 1e-3, affine, bias), {}, x, call=call)
    compare_layer(data, "RMSNorm", (shape, 1e-3 if bias else None, affine), {}, x)


@given(st.data(), dtypes, st.integers(1, 3), small, small, flags)
def test_group_norm(data, dtype, rank, groups, width, affine):
    x = image(data, rank, groups * width, dtype, low=4, batches=[(2,)])
    call = "m(x), F.group_norm(x, 1), F.instance_norm(x)"
    call += ", F.batch_norm(x, None, None, training=True)"
    compare_layer(data, "GroupNorm", (groups, groups * width), {"affine": affine}, x, call=call)


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
@given(data=st.data(), dtype=dtypes, layers=st.integers(1, 3), hidden=st.sampled_from([1, 5, 17]))
def test_recurrent(name, data, dtype, layers, hidden):
    options = {key: data.draw(flags, label=key) for key in ("bias", "batch_first", "bidirectional")}
    if name == "RNN":
        options["nonlinearity"] = data.draw(st.sampled_from(["tanh", "relu"]))
    batch, length = data.draw(st.sampled_from([(), (1,), (3,)])), data.draw(small)
    x = data.draw(
        inputs((*batch, length, 4) if options["batch_first"] else (length, *batch, 4), dtype)
    )
    h = data.draw(inputs((layers * (1 + options["bidirectional"]), *batch, hidden), dtype))
    state = "(y, y * 2)" if name == "LSTM" else "y"
    compare_layer(data, name, (4, hidden, layers), options, x, h, call=f"m(x), m(x, {state})")


@pytest.mark.parametrize("name", ["RNNCell", "GRUCell", "LSTMCell"])
@given(data=st.data(), dtype=dtypes, bias=flags, batch=st.sampled_from([(), (3,)]))
def test_recurrent_cells(name, data, dtype, bias, batch):
    x, h = (data.draw(inputs((*batch, width), dtype)) for width in (4, 9))
    state = "(y, y * 2)" if name == "LSTMCell" else "y"
    compare_layer(data, name, (4, 9, bias), {}, x, h, call=f"m(x), m(x, {state})")


def mask_source(data, name):
    """A mask made from a random tensor, in which every query keeps its first key."""
    left_out = f"(({name} > 1) & (T.arange({name}.size(-1)) > 0))"
    return data.draw(st.sampled_from(["None", left_out, name]))


@pytest.mark.filterwarnings("ignore:Support for mismatched")
@given(st.data(), dtypes, st.integers(1, 3), st.sampled_from([(), (1,), (3,)]), small, small)
def test_multihead_attention(data, dtype, heads, batch, queries, keys):
    names = "bias", "add_bias_kv", "add_zero_attn", "batch_first"
    options = {name: data.draw(flags, label=name) for name in names}
    options |= {name: data.draw(st.none() | small, label=name) for name in ("kdim", "vdim")}

    def sequence(length, width):
        sizes = (*batch, length) if options["batch_first"] else (length, *batch)
        return data.draw(inputs((*sizes, width or 4 * heads), dtype, low=-1, high=1))

    mask_batch = data.draw(st.sampled_from([(), (heads * int(np.prod(batch)),)]))
    mask = data.draw(inputs((*mask_batch, queries, keys), dtype, differentiable=False))
    padding = data.draw(st.sampled_from(["None", f"(T.arange({keys}) == 2).expand(*{batch}, -1)"]))
    call = (
        f"m(x, y, z, {padding}, {data.draw(flags)}, {mask_source(data, 'w')}, {data.draw(flags)})"
    )
    operands = (
        sequence(queries, None),
        sequence(keys, options["kdim"]),
        sequence(keys, options["vdim"]),
    )
    compare_layer(
        data, "MultiheadAttention", (4 * heads, heads), options, *operands, mask, call=call
    )


@given(st.data(), dtypes, small, st.integers(1, 2), flags, st.none() | st.just(0.3), flags)
def test_scaled_dot_product_attention(data, dtype, heads, sharing, causal, scale, compiled):
    queries, keys, width, value_width = (
        data.draw(st.sampled_from([1, 3, 16, 37, 70])) for _ in range(4)
    )
    shapes = [
        (2, heads * sharing, queries, width),
        (2, heads, keys, width),
        (2, heads, keys, value_width),
    ]
    operands = [data.draw(inputs(shape, dtype, low=-1, high=1)) for shape in shapes]
    mask = data.draw(inputs((*data.draw(st.sampled_from([(), (2, 1)])), queries, keys), dtype))
    call = (
        f"F.scaled_dot_product_attention(x, y, z, {None if causal else mask_source(data, 'w')}, "
        f"is_causal={causal}, scale={scale}, enable_gqa={sharing > 1})"
    )
    compare(source(call), *operands, mask, compiled=compiled)


@pytest.mark.parametrize("interleaved", [False, True])
@given(x=inputs((2, 3, 7, 8)), compiled=flags)
def test_rotary_positions(interleaved, x, compiled):
    def rotate(lib, x):
        if lib is tensel:
            return lib.nn.RotaryEmbedding(8, 100.0, interleaved)(x)
        # PyTorch has no such layer, so this multiplies by complex numbers of length 1.
        angles = torch.outer(torch.arange(7.0).double(), 100.0 ** (-torch.arange(4.0).double() / 4))
        parts = (x[..., 0::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
        turned = torch.complex(*parts) * torch.polar(torch.ones_like(angles), angles)
        pairs = torch.stack([turned.real, turned.imag], -1 if interleaved else -2)
        return pairs.flatten(-2).to(x.dtype)

    compare(rotate, x, compiled=compiled)


@given(x=inputs((5, 6), "float32"), compiled=flags)
def test_gated_layer_and_fused_product(x, compiled):
    def gated(lib, x, gate, up):
        if lib is torch:
            return [torch.nn.functional.silu(x @ gate.T) * (x @ up.T)] * 3
        layer = tensel.untraced(lambda: tensel.nn.SwiGLU(6, 4, bias=False))
        del layer.gate.weight, layer.up.weight
        layer.gate.weight, layer.up.weight = gate, up
        functional = tensel.nn.functional
        fused = tensel.matmul(x, gate.T, lambda y: functional.silu(y) * (x @ up.T))
        return [layer(x), fused, functional.swiglu(x @ tensel.cat([gate, up]).T)]

    compare(gated, x, Input((4, 6), seed=1), Input((4, 6), seed=2), compiled=compiled)


@pytest.mark.parametrize(
    "expression",
    ["F.pixel_shuffle(x, 2)", "F.cosine_similarity(x, y)", "T.cosine_similarity(x, y[0], -1, 0.1)",
     "F.prelu(x, y[0, :, 0, 0])", "F.max_pool2d(x, 2, return_indices=True)",
     "F.max_pool2d_with_indices(x, 2)", "F.avg_pool2d(x, (2, 3), 1)",
     "F.adaptive_avg_pool2d(x, 2), F.adaptive_max_pool2d(x, 2)",
     "F.dropout1d(x[0], 1), F.dropout2d(x, 0), F.dropout3d(x, training=False)"],
)  # fmt: skip
@given(x=inputs((2, 8, 3, 5), "float64"), y=inputs((2, 8, 3, 5), "float64"), compiled=flags)
def test_functions(expression, x, y, compiled):
    compare(source(expression), x, y, compiled=compiled)
