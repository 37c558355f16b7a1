"""Reductions, views, rearrangements, products and factories."""

import pytest
from harness import ALL, FLOATS, INTEGERS, NUMBERS, REALS, compare, inputs, shapes, source
from hypothesis import given
from hypothesis import strategies as st

EXACT = REALS + INTEGERS

# In each expression d and e are dimensions of x, ds is a tuple of distinct ones, n is the size of
# d, and k is a bool.
ON_ANY_SHAPE = {
    ALL: ["x.sum()", "x.sum(d, k)", "x.sum(dim=ds, keepdim=k)", "x.sum(axis=d, keepdims=k)",
          "x.sum(d, dtype=T.float64)", "x.bool().any()", "x.bool().any(d, k)",
          "x.bool().all(ds, k)", "x.count_nonzero()", "x.count_nonzero(ds)", "x.flatten()",
          "x.flatten(d)", "x.ravel()", "x.unsqueeze(d)", "x.squeeze()", "x.squeeze(d)",
          "x.squeeze(ds)", "x.transpose(d, e)", "x.swapaxes(d, e)", "x.swapdims(d, e)",
          "x.movedim(d, e)", "x.moveaxis(d, e)", "x.permute(*reversed(range(x.dim())))",
          "x.reshape(x.shape[::-1])", "x.contiguous().view(*x.shape[::-1])",
          "x.contiguous().view_as(x.transpose(d, e))", "x.reshape_as(x.transpose(d, e))",
          "x.expand(2, *[-1] * x.ndim)", "x.unsqueeze(0).expand_as(T.stack([x, x]))",
          "x.broadcast_to((3, *x.shape))", "x.unflatten(d, (1, n))", "x.narrow(d, n // 3, n // 2)",
          "x.split(2, d)", "T.split(x, [n], d)", "x.detach().unsqueeze_(d).squeeze_()",
          "x.split([n // 2, n - n // 2], d)", "x.split_with_sizes([n, 0], d)", "x.chunk(3, d)",
          "x.unbind(d)", "T.cat([x, x], d)", "T.concat((x,), dim=d)",
          "T.concatenate([x, x.float()], d)", "T.stack([x, x], d)", "T.hstack([x, x])",
          "T.vstack([x, x])", "x.flip(ds)", "x.roll(2, d)", "x.roll(-1)",
          "x.repeat(2, *[1] * (x.ndim - 1), 3)", "x.tile((2,))", "x.repeat_interleave(2, d)",
          "x.repeat_interleave(3)", "x.clone()", "x.detach()", "x.contiguous()",
          "F.pad(x, (1, 2), value=1)", "T.zeros_like(x)", "T.ones_like(x)", "T.full_like(x, 1)",
          "x.new_zeros(2, 3)", "x.new_ones((2,))", "x.new_full((2,), 1)", "x.new_tensor([1, 0])",
          "T.empty_like(x).fill_(1)", "x.new_empty(n).zero_()"],
    EXACT: ["x.prod(d, k)", "x.cumsum(d)", "(x % 2 + x.sign()).clamp(max=1).cumprod(d)",
            "x.sum_to_size(x.shape[1:])"],
    FLOATS: ["x.softmax(d)", "F.log_softmax(x, dim=d)", "T.softmax(x, d, dtype=T.float64)",
             "x.log_softmax(d)", "x.norm()", "x.norm(1, d)", "x.mean(ds, k)", "x.mean()"],
}  # fmt: skip

ON_NONEMPTY = {
    EXACT: ["x.amax(ds, k)", "x.amin(d)", "x.max()", "T.min(x)", "x.max(d, k)", "T.min(x, dim=d)",
            "x.argmax()", "x.argmax(d, k)", "x.argmin(d)",
            "x.sort(dim=d, descending=k, stable=True)",
            "x.argsort(dim=d, descending=k, stable=True)", "x.select(d, -1)",
            "x.gather(d, x.argsort(dim=d, stable=True) // 2)",
            "x.take_along_dim(x.argmax(d, True), d)", "x.index_select(d, T.tensor([n - 1, 0, 0]))",
            "x.scatter(d, x.argsort(dim=d, stable=True), 2 * x)",
            "x.scatter(d, x.argmax(d, True), value=1)", "(x * 1).scatter_(d, x.argmin(d, True), 0)",
            "x.scatter_add(d, x.argsort(dim=d, stable=True) // 2, x)",
            "x.index_add(d, T.arange(n) // 2, x, alpha=2)",
            "x.index_copy(d, T.arange(n).flip(0), 2 * x)", "F.pad(x, (-1, 2))"],
    INTEGERS: ["x.topk((n + 1) // 2, d, largest=k).values", "F.one_hot(x.long().abs(), 5)"],
    FLOATS: ["x.logsumexp(ds, k)", "x.var(ds, unbiased=False)", "x.norm(p='fro')",
             "T.cat([x, x + 1]).std(False)", "T.cat([x, 2 * x + 1], d).std(d, keepdim=k)",
             "T.cat([x, -x], d).var(d, correction=1)"],
    REALS: ["x.norm(3, ds, k)", "x.norm(float('inf'), d)", "F.normalize(x, dim=d)",
            "F.normalize(x, 1.0, d)", "F.glu(T.cat([x, 2 * x], d), d)",
            "(x + T.arange(x.numel()).view(x.shape) / 100).topk((n + 1) // 2, d, k)"],
}  # fmt: skip

# Their shapes or results depend on values.
ON_THE_HOST = [
    "x.nonzero()", "x.argwhere()", "x.nonzero(as_tuple=True)", "T.where(x > 0)",
    "x.masked_select(x > 0)", "x.repeat_interleave(T.arange(n) % 3, d)", "x.tolist()",
    "T.equal(x, x)", "x.equal(x + 1)", "T.allclose(x.float(), x.float() + 1e-3, atol=1e-2)",
    "(len(x), x.numel(), x.nelement(), x.dim(), x.ndimension(), x.size(d), x.element_size())",
    "(tuple(x.shape), x.is_floating_point(), x.itemsize, x.nbytes, x.is_leaf, 1 in x)", "list(x)",
    "reversed(x)",
]  # fmt: skip

ON_MATRICES = [
    "x.mT", "x.flatten(1).double().trace()", "x.flatten(1).T", "x.flatten(1).t()", "x.tril()",
    "x.triu(1)", "T.tril(x, diagonal=-1)", "(x * 1).triu_(-1)", "x.diagonal()",
    "x.diagonal(1, -1, -2)", "x.flatten(1).diag(-1)", "x.flatten()[:9].diag(1)",
    "T.meshgrid(x.flatten()[:3], x.flatten()[:4], indexing='xy')",
    "T.meshgrid([x.flatten()[:3], x.flatten()[:2]], indexing='ij')",
]  # fmt: skip

# The shapes of the operands, in sizes that are drawn.
PRODUCTS = {
    "x @ y": ["mk kn", "k kn", "mk k", "k k", "bmk kn", "mk bkn", "bmk bkn", "b1mk ckn", "k bkn"],
    "x.mT @ y.mT": ["km nk", "bkm bnk"],
    "T.matmul(x, y), x.mm(y)": ["mk kn"],
    "T.bmm(x, y)": ["bmk bkn"],
    "T.mv(x, y)": ["mk k"],
    "T.baddbmm(z, x, y, beta=0.5)": ["bmk bkn n"],
    "T.dot(x, y)": ["k k"],
    "T.outer(x, y)": ["m n"],
    "T.addmm(z, x, y, beta=0.5, alpha=2)": ["mk kn n"],
    "F.linear(x, y, z), F.linear(x, y)": ["mk nk n", "bmk nk n", "k nk n"],
    "T.einsum('bij,bjk->bik', x, y)": ["bmk bkn"],
    "T.einsum('...ij,kj', [x, y])": ["bmk nk"],
    "T.einsum('ii->i', x), T.einsum('ii', x)": ["mm"],
    "T.einsum('ab,bc,cd->da', x, y, z)": ["mk kn nb"],
}

FACTORIES = [
    "T.zeros(2, 3)", "T.ones((2,), dtype=T.int8, device='cpu')", "T.zeros(size=[])",
    "T.empty(T.Size([2, 0]))", "T.full((2,), 7)", "T.full([2], 0.5)", "T.full((), True)",
    "T.arange(5)", "T.arange(1, 2, 0.25)", "T.arange(5, -3, -2, dtype=T.float64)", "T.arange(0)",
    "T.linspace(-1, 2, 7)", "T.linspace(0, 1, steps=1)", "T.eye(3)", "T.eye(2, 4, dtype=T.bool)",
    "T.tensor(3)", "T.tensor([1, 2.5])", "T.tensor([[True], [False]])", "T.tensor([])",
    "T.tensor([[], []])", "T.tensor((1, True))", "T.tensor(range(4))", "T.tensor([1.9], dtype=int)",
    "T.tensor(np.arange(3.0))", "T.tensor(np.float16(2))", "T.tensor([np.int32(1), np.int32(2)])",
    "T.tensor([T.tensor(1.0), T.tensor(2.0)])", "T.tensor([2**62 + 1])", "T.as_tensor([1, 2])",
    "T.asarray(np.ones(2, 'u1'))", "T.as_tensor(np.ones(2), dtype=T.half)", "T.Tensor([1, 2])",
    "T.LongTensor([1, 2])", "T.ones(2).cpu().type(T.IntTensor).type(T.half)",
    "T.FloatTensor(2, 3).fill_(1)", "T.Tensor(2).zero_()", "T.cat([T.tensor([]), T.ones(2, 2)], 1)",
    "tuple(T.broadcast_shapes((2, 1), (3,), ()))",
    "T.ones(1, 3, dtype=T.int16).sum_to_size(3)",
    "T.tensor(2.5).item(), T.tensor([3]).item(), T.tensor(True).item()",
    "int(T.tensor(-2.7)), float(T.tensor([1])), bool(T.tensor(0.0)), [5, 6][T.tensor(1)]",
    "f'{T.tensor(2 / 3):.3f} {T.tensor(7):03d}'", "T.ones(2, 3).stride(), T.ones(2, 3).T.stride(0)",
    "T.ones(2, 3).T.is_contiguous(), T.is_tensor(T.ones(1)), T.is_tensor(1)",
]  # fmt: skip


def cases(table):
    return [(expression, dtypes) for dtypes, group in table.items() for expression in group]


def check(expression, dtypes, data, shape, compiled):
    dims = st.integers(-len(shape), len(shape) - 1)
    d, e = data.draw(dims), data.draw(dims)
    ds = tuple(data.draw(st.lists(dims, min_size=1, unique_by=lambda dim: dim % len(shape))))
    function = source(expression, d=d, e=e, ds=ds, n=shape[d], k=data.draw(st.booleans()))
    compare(function, data.draw(inputs(shape, dtypes)), compiled=compiled)


@pytest.mark.parametrize(("expression", "dtypes"), cases(ON_ANY_SHAPE))
@given(data=st.data(), shape=shapes(min_rank=1), compiled=st.booleans())
def test_any_shape(expression, dtypes, data, shape, compiled):
    check(expression, dtypes, data, shape, compiled)


@pytest.mark.parametrize(("expression", "dtypes"), cases(ON_NONEMPTY))
@given(data=st.data(), shape=shapes(min_rank=1, min_size=1), compiled=st.booleans())
def test_nonempty(expression, dtypes, data, shape, compiled):
    check(expression, dtypes, data, shape, compiled)


@pytest.mark.parametrize("expression", ON_THE_HOST)
@given(data=st.data(), shape=shapes(min_rank=1, max_rank=3))
def test_on_the_host(expression, data, shape):
    check(expression, NUMBERS, data, shape, compiled=False)


@pytest.mark.parametrize("expression", ON_MATRICES)
@given(data=st.data(), shape=shapes(min_rank=2, min_size=1), compiled=st.booleans())
def test_matrices(expression, data, shape, compiled):
    check(expression, NUMBERS, data, shape, compiled)


@pytest.mark.parametrize(
    "expression",
    ["x.sum(0)", "x.mean(-1, True)", "x.max(0)", "x.argmax(0)", "x.cumsum(0)", "x.softmax(0)",
     "x.sort()", "x.flatten()", "x.squeeze(0)", "x.t()", "x.transpose(0, -1)", "x.view(())"],
)  # fmt: skip
@given(x=inputs((), REALS), compiled=st.booleans())
def test_rank_zero(expression, x, compiled):
    compare(source(expression), x, compiled=compiled)


@pytest.mark.parametrize(("expression", "operands"), [
    (expression, operands) for expression, group in PRODUCTS.items() for operands in group
])  # fmt: skip
@given(data=st.data(), dtype=st.sampled_from((*FLOATS, "int64")), compiled=st.booleans())
def test_products(expression, operands, data, dtype, compiled):
    if dtype == "int64" and "0.5" in expression:
        dtype = "float32"
    sizes = {letter: data.draw(st.sampled_from([0, 1, 2, 5, 7, 16, 37, 70])) for letter in "mkn"}
    sizes |= {"b": data.draw(st.integers(1, 3)), "c": 2, "1": 1}
    recipes = [data.draw(inputs([sizes[s] for s in shape], dtype)) for shape in operands.split()]
    compare(source(expression), *recipes, compiled=compiled)


@pytest.mark.parametrize("expression", FACTORIES)
def test_factories_and_protocols(expression):
    compare(source(expression))


@pytest.mark.parametrize(
    "expression",
    ["x.tanh() * y", "(x @ y.mT).softmax(-1)", "F.gelu(x) / (y.exp() + 1)", "F.silu(x * y)",
     "F.layer_norm(x * y, x.shape[-1:])", "(x * y).logsumexp(0)", "x[[0, 0]] ** 3 * y[0]",
     "F.cross_entropy(x * y, y.argmax(1))"],
)  # fmt: skip
@given(data=st.data(), shape=shapes(2, 2, min_size=2), compiled=st.booleans())
def test_second_derivatives(expression, data, shape, compiled):
    first = f"T.autograd.grad(({expression}).sin().sum(), (x, y), create_graph=True)"
    x, y = (data.draw(inputs(shape, "float64", low=-1, high=1)) for _ in range(2))
    compare(source(first), x, y, compiled=compiled, scale=100)
