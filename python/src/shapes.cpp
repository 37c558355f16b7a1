// Views, and operations that rearrange elements.
#include <tensel/ops.h>

#include <algorithm>

#include "bindings.h"

namespace tensel::python {
namespace {

#define TENSEL_TENSORS " -> tuple[Tensor, ...]"

Shape common_shape(const std::vector<Tensor>& tensors) {
  Shape shape;
  for (const Tensor& tensor : tensors) shape = broadcast_shapes(shape, tensor.shape());
  return shape;
}

std::vector<Tensor> with_rank_at_least(std::vector<Tensor> tensors, int64_t rank) {
  for (Tensor& tensor : tensors) {
    while (tensor.dim() < rank) tensor = tensor.unsqueeze(0);
  }
  return tensors;
}

/// An empty vector may stand among tensors of any rank, so that a loop can start from `tensor([])`.
Tensor concatenate(const std::vector<Tensor>& tensors, int64_t dim) {
  const auto is_placeholder = [](const Tensor& tensor) { return tensor.shape() == Shape{0}; };
  const auto first = std::ranges::find_if_not(tensors, is_placeholder);
  if (first == tensors.end() || std::ranges::none_of(tensors, is_placeholder)) {
    return cat(tensors, dim);
  }
  std::vector<Tensor> parts = tensors;
  for (Tensor& part : parts) {
    if (is_placeholder(part)) part = part.reshape(first->narrow(dim, 0, 0).shape());
  }
  return cat(parts, dim);
}

std::vector<Tensor> split_by(const Tensor& x, nb::handle sizes, int64_t dim) {
  return is_sequence(sizes) ? split_with_sizes(x, to_ints(sizes), dim)
                            : split(x, to_int(sizes), dim);
}

Tensor adopt_view(const Tensor& x, const Tensor& view) {
  if (x.requires_grad()) {
    throw GradientError("the shape of a tensor that requires a gradient cannot change in place");
  }
  x.set_data(view);
  return x;
}

void define_views() {
  constexpr const char* kSplit = "Views along `dim` of the given sizes, or of one size and a rest.";
  define(kFunction | kMethod,
         {
             {"flatten(input, start_dim=0, end_dim=-1)", flatten,
              "Merges a range of dimensions. Copies when `reshape` would."},
             {"ravel(input)", [](const Tensor& x) { return flatten(x); }, "Merges all dimensions."},
             {"unflatten(input, dim, sizes)", unflatten, "Splits a dimension. One size may be -1."},
             {"squeeze(input, dim=None)",
              [](const Tensor& x, const std::optional<IntList>& dims) {
                return dims && dims->empty() ? x : squeeze(x, dims.value_or(IntList{}));
              },
              "Drops dimensions of size 1: those of `dim`, or all."},
             {"unsqueeze(input, dim)", unsqueeze, "Inserts a dimension of size 1."},
             {"transpose|swapdims|swapaxes(input, dim0, dim1)", transpose, "Swaps two dimensions."},
             {"t(input)", t, "Transposes a tensor of at most two dimensions."},
             {"movedim|moveaxis(input, source, destination)", movedim, "Moves a dimension."},
             {"broadcast_to(input, size)", expand, "A view broadcast to a shape."},
             {"narrow(input, dim, start, length)", narrow, "A view of a range of one dimension."},
             {"select(input, dim, index)", select, "A view of one index, without that dimension."},
             {"diagonal(input, offset=0, dim1=0, dim2=1)", diagonal,
              "Drops two dimensions and appends their diagonal."},
             {"split_with_sizes(input, split_sizes, dim=0)" TENSEL_TENSORS, split_with_sizes,
              "Views of the given sizes along `dim`."},
             {"chunk(input, chunks, dim=0)" TENSEL_TENSORS, chunk,
              "At most `chunks` views of one size; the last may be smaller."},
             {"unbind(input, dim=0)" TENSEL_TENSORS, unbind, "A view of each index of `dim`."},
             {"reshape(input, *shape)", reshape,
              "The same elements in another shape, copied only if necessary. One size may be -1."},
             {"permute(input, *dims)", permute, "A view with the dimensions in another order."},
         });
  define(
      kMethod,
      {
          {"view(input, *size)", view,
           "`reshape` for callers who rely on shared memory. A copy, if needed, is read-only."},
          {"expand(input, *size)", expand, "A view broadcast to a shape, where -1 keeps a size."},
          {"split(input, split_size: _int | Sequence[_int], dim=0)" TENSEL_TENSORS, split_by,
           kSplit},
          {"unsqueeze_(input, dim)",
           [](const Tensor& x, int64_t dim) { return adopt_view(x, unsqueeze(x, dim)); },
           "`unsqueeze` in place, for a tensor that needs no gradient."},
          {"squeeze_(input, dim=None)",
           [](const Tensor& x, const Axes& dims) { return adopt_view(x, squeeze(x, dims)); },
           "`squeeze` in place, for a tensor that needs no gradient."},
          {"view_as(input, other)",
           [](const Tensor& x, const Tensor& other) { return view(x, other.shape()); },
           "`view` in the shape of `other`."},
          {"reshape_as(input, other)",
           [](const Tensor& x, const Tensor& other) { return reshape(x, other.shape()); },
           "`reshape` to the shape of `other`."},
          {"expand_as(input, other)",
           [](const Tensor& x, const Tensor& other) { return expand(x, other.shape()); },
           "`expand` to the shape of `other`."},
      });
  define(kFunction,
         {
             {"split(tensor, split_size_or_sections: _int | Sequence[_int], dim=0)" TENSEL_TENSORS,
              split_by, kSplit},
             {"broadcast_tensors(*tensors: Tensor)" TENSEL_TENSORS,
              [](std::vector<Tensor> tensors) {
                const Shape shape = common_shape(tensors);
                for (Tensor& tensor : tensors) tensor = expand(tensor, shape);
                return tensors;
              },
              "Views of the tensors in their common shape."},
             {"meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str='ij')" TENSEL_TENSORS,
              [](const std::vector<Tensor>& vectors, const std::string& indexing) {
                const size_t choice = to_choice(to_python(indexing), "indexing", {"ij", "xy"});
                return meshgrid(vectors, static_cast<MeshIndexing>(choice));
              },
              "Views of the vectors, each broadcast along the others."},
         });
  define(kInternal, {{"broadcast_shapes(a, b) -> tuple[_int, ...]", broadcast_shapes}});
}

void define_copies() {
  define(
      kFunction,
      {
          {"cat|concat|concatenate(tensors, dim=0)", concatenate, "Joins along a dimension."},
          {"stack(tensors, dim=0)", stack, "Joins along a new dimension."},
          {"vstack(tensors)",
           [](const std::vector<Tensor>& tensors) { return cat(with_rank_at_least(tensors, 2)); },
           "Joins as rows."},
          {"hstack(tensors)",
           [](const std::vector<Tensor>& tensors) {
             const bool vectors = tensors.empty() || tensors[0].dim() <= 1;
             return cat(with_rank_at_least(tensors, 1), vectors ? 0 : 1);
           },
           "Joins along dimension 1, or vectors end to end."},
      });
  define(kFunction | kMethod,
         {
             {"flip(input, *dims)", flip, "A copy with the given dimensions reversed."},
             {"roll(input, shifts, dims=None)",
              [](const Tensor& x, const IntList& shifts, const Axes& dims) {
                return roll(x, shifts, dims);
              },
              "Shifts elements round in a circle; those of the flattened tensor with no `dims`."},
             {"diag(input, diagonal=0)", diag,
              "The matrix with a vector on that diagonal, or that diagonal of a matrix."},
             {"trace(input)", trace, "The sum of a matrix's diagonal."},
             {"tile(input, *dims)", tile, "`repeat` that reads missing leading counts as 1."},
             {"repeat_interleave(input, repeats, dim=None)",
              [](const Tensor& x, const Tensor& repeats, OptionalInt dim) {
                return repeat_interleave(x, repeats, dim);
              },
              "Repeats each slice by its own count. It cannot be compiled."},
             {"repeat_interleave(input, repeats, dim=None)",
              [](const Tensor& x, int64_t repeats, OptionalInt dim) {
                return repeat_interleave(x, repeats, dim);
              },
              "Repeats each slice of `dim` where it stands; each element with no `dim`."},
         });
  define(kFunction | kMethod | kInPlace,
         {
             {"tril(input, diagonal=0)", tril, "Zeroes what lies above a diagonal."},
             {"triu(input, diagonal=0)", triu, "Zeroes what lies below a diagonal."},
         });
  define(kMethod,
         {{"repeat(input, *repeats)", repeat, "Lays copies side by side along each dimension."}});
}

}  // namespace

void bind_shapes() {
  define_views();
  define_copies();
}

}  // namespace tensel::python
