"""The source of each operation in the sweep. What follows ` ~ ` is the same in NumPy, for which
`=` stands for the same source. `{d}` is an axis of the operands and `{n}` is its size."""


def calls(template: str, names: str) -> list[str]:
    return [template.replace("@", name) for name in names.split()]


# Operands of one shape, of rank 2 or 3.
SMOOTH = [
    *calls("lib.@(b) ~ =", "abs square exp exp2 expm1 sin cos tan sinh cosh tanh arctan arcsinh"),
    *calls("lib.@(a) ~ =", "sqrt reciprocal log log2 log10 log1p"),
    *calls("lib.@(p) ~ =", "arcsin arccos arctanh"),
    *calls("lib.@(b)", "erf erfc sigmoid relu nan_to_num"),
    *calls("F.@(b)", "relu6 leaky_relu elu celu selu gelu silu mish logsigmoid softplus softsign"),
    *calls("F.@(b)", "hardtanh hardsigmoid hardswish"),
    *calls("b @ a ~ =", "+ - * / %"),
    *calls("lib.@(b, a) ~ =", "minimum maximum arctan2 logaddexp fmod"),
    *calls("F.@(b, c)", "mse_loss l1_loss huber_loss smooth_l1_loss"),
    *calls("b.@({d}) ~ =", "sum mean cumsum"),
    *calls("b.@({d})", "amax amin max min var std logsumexp softmax log_softmax"),
    *calls("a.@()", "sum mean max var norm"),
    "lib.arccosh(a + 1) ~ =", "lib.rsqrt(a)", "F.gelu(b, approximate='tanh')", "-b ~ =",
    "b * 2.0 ~ =", "1 - b ~ =", "a ** b ~ =", "a ** 1.7 ~ =", "b ** 3", "b.clamp(-1, 2)",
    "b.clamp(min=0)", "lib.lerp(b, c, p)", "lib.addcmul(a, b, c)", "lib.addcdiv(c, b, a)",
    "lib.where(mask, b, c) ~ =", "b.masked_fill(mask, 0)", "b.double()", "b.half()",
    "b[..., ::2] * c[..., ::2] ~ =", "b + c.select({d}, 0).unsqueeze({d})", "b + c[0, ..., :1]",
    "b.norm(2, {d})", "b.norm(1, {d})", "b.norm(3, {d})", "F.normalize(b, dim={d})",
    "F.cosine_similarity(b, c, {d})", "F.glu(b.narrow({d}, 0, {n} // 2 * 2), {d})",
    "F.binary_cross_entropy(p, q)", "F.binary_cross_entropy_with_logits(b, p)",
    "F.kl_div(b, p, reduction='sum')", "F.cross_entropy(b, p)",
    "F.layer_norm(b, b.shape[-1:])", "F.rms_norm(b, b.shape[-1:], eps=1e-6)",
    "b.sort(dim={d}, stable=True)", "b.topk({n} // 50 + 1, {d})", "b.clone() ~ b.copy('K')",
    "b.transpose({d}, {d} - 1).contiguous()", "b[..., 1::2].contiguous() ~ b[..., 1::2].copy()",
    "b[..., 1:].contiguous() ~ b[..., 1:].copy()",
    "lib.cat([b, c], {d}) ~ lib.concatenate([b, c], {d})", "lib.stack([b, c], {d}) ~ =",
    "lib.stack([b, c], -1) ~ =", "b.flip({d})", "b.roll(3, {d}) ~ lib.roll(b, 3, {d})",
    "b.tile((2, 1)) ~ lib.tile(b, (2, 1))", "b.repeat_interleave(2, {d}) ~ b.repeat(2, {d})",
    "lib.tril(b) ~ =", "lib.triu(b, 1) ~ =", "F.pad(b, (1, 2))", "b[mask] ~ =",
    "b.masked_select(mask)", "b[index] ~ =",
]  # fmt: skip

# The same, with no gradient.
ROUGH = [
    *calls("lib.@(b) ~ =", "sign floor ceil trunc round isnan isinf isfinite zeros_like"),
    *calls("b @ a ~ =", "== < >= //"),
    *calls("i @ j ~ =", "+ * // % == < & ^ << >> **"),
    *calls("mask @ mask2 ~ =", "& | ^"),
    *calls("b.@({d}) ~ =", "argmax argmin"),
    *calls("i.@({d}) ~ =", "sum cumsum argmax"),
    *calls("mask.@({d}) ~ =", "any all sum"),
    "b.argmax() ~ =", "i.amax({d}) ~ i.max({d})", "lib.maximum(i, j) ~ =", "~mask ~ =",
    "lib.isclose(b, c) ~ =", "lib.equal(b, b)", "lib.count_nonzero(b) ~ =", "b > 0 ~ =",
    "b.argsort(dim={d}, stable=True) ~ b.argsort({d}, 'stable')", "mask.nonzero()",
    "i.float() ~ i.astype('f')", "b.long() ~ b.astype('l')", "mask.float() ~ mask.astype('f')",
    "i.int() ~ i.astype('i')", "b.bfloat16().float()", "F.one_hot(i[0], 30)",
    "b.add_(c)", "b.mul_(1.0)", "b.clamp_(-1, 2)", "b.relu_()", "b.copy_(c)", "b.fill_(1)",
    "b.masked_fill_(mask, 0)", "lib.zeros(b.shape)", "lib.full(b.shape, 2.0)",
    "lib.arange(b.numel()) ~ lib.arange(b.size)", "lib.linspace(0, 1, b.numel())",
    "lib.eye(b.shape[-1])", "lib.diag(b.flatten()[:b.shape[-1]])",
]  # fmt: skip

RANDOM = [
    *calls("lib.@(b.shape)", "rand randn"),
    "lib.randint(0, 100, b.shape)", "lib.randperm(b.numel())", "lib.bernoulli(p)", "b.normal_()",
    "b.uniform_()", "lib.multinomial(p.flatten(0, -2), 1)", "F.dropout(b, 0.1)",
]  # fmt: skip

# With `at`, which holds places along the axis in the operands' shape, and `line`, a vector of them.
INDEXED = [
    "b.gather({d}, at)", "b.index_select({d}, line)", "b.take_along_dim(at, {d})",
    "b.scatter({d}, at, 1.0)", "b.scatter_add({d}, at, c)", "b.index_add({d}, line, c)",
    "b.index_copy({d}, line, c)", "b.index_put((index,), c, accumulate=True)",
    "b[index, index % b.shape[1]]",
]  # fmt: skip

# Factors near 1.
PRODUCTS = ["near.prod({d})", "near.cumprod({d})"]

# A matrix `b`, with `classes` for its rows.
CLASSIFIED = [
    "F.cross_entropy(b, classes)",
    "F.cross_entropy(b, classes, label_smoothing=0.1)",
    "F.nll_loss(b, classes)",
    "F.embedding(index, b)",
    "b.trace()",
    "lib.outer(b[:, 0], b[0])",
    "lib.mv(b, c[0])",
    "lib.dot(a.flatten(), p.flatten())",
    "lib.einsum('ij,ij->i', b, c)",
]

# An image `x`, and vectors `a` and `b` over its channels.
IMAGES = [
    "F.max_pool2d(x, 2)", "F.max_pool2d(x, 3, 2, 1)", "F.max_pool2d(x, 5, 1, 2)",
    "F.avg_pool2d(x, 2)", "F.avg_pool2d(x, 3, 1, 1)", "F.avg_pool2d(x, 3, 2, 1, False, False)",
    "F.max_pool1d(x.flatten(2), 2)", "F.avg_pool1d(x.flatten(2), 4)",
    "F.max_pool3d(x.unsqueeze(1), 2)", "F.avg_pool3d(x.unsqueeze(1), 2)",
    *calls("F.adaptive_avg_pool2d(x, @)", "1 5"),
    *calls("F.adaptive_max_pool2d(x, @)", "1 5"),
    *calls("F.interpolate(x, scale_factor=2, mode='@')", "nearest bilinear bicubic"),
    *calls("F.interpolate(x, scale_factor=0.7, mode='@')", "nearest bilinear"),
    *calls("F.pad(x, (2, 2, 2, 2), '@')", "constant reflect replicate circular"),
    "F.pixel_shuffle(x.repeat(1, 4, 1, 1), 2)", "F.prelu(x, a)", "x * a.view(-1, 1, 1)",
    "F.batch_norm(x, None, None, a, b, True)", "F.instance_norm(x, weight=a, bias=b)",
    "F.batch_norm(x, b.detach(), a.detach(), a, b)", "F.group_norm(x, 1, a, b)",
    "x.mean((0, 2, 3))", "x.permute(0, 2, 3, 1).contiguous()", "x.softmax(1)",
]  # fmt: skip

# These take the same time at any size, so only small operands are timed.
VIEWS = [
    "b.shape[0]", "b.numpy()", "lib.from_numpy(array)", "b.detach()", "b[0]", "b[:, 1:]", "b.mT",
    "b.reshape(-1)", "b.unsqueeze(0)", "b.transpose(0, 1)", "b.expand(2, *b.shape)",
    "b.split(2)", "b.chunk(2, 1)", "b.unbind()", "b.diagonal()", "b.sum().item()",
]  # fmt: skip
