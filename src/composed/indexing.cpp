#include <algorithm>
#include <utility>

#include "composed/common.h"
#include "ops/apply.h"
#include "ops/movement.h"
#include "ops/tensor_impl.h"
#include "tensel/tracing.h"

namespace tensel {

using namespace composed;

namespace {

/// The indices themselves, once a kernel has made sure that each is in [0, size). The check is a
/// look-up in a broadcast zero, so it costs no memory and also runs inside a plan.
Tensor checked_indices(const Tensor& indices, int64_t size) {
  const Tensor nothing = zeros({1}, options_of(indices)).expand({size});
  const Tensor flat = indices.reshape({indices.numel()});
  return indices + index_select(nothing, 0, flat).reshape(indices.shape());
}

/// A tensor item, and the first dimension of the view that it applies to.
struct TensorItem {
  Tensor tensor;
  int64_t dim;

  bool is_mask() const { return tensor.dtype() == bool_; }
};

struct Selection {
  /// What the items that are not tensors select.
  Tensor view;
  std::vector<TensorItem> tensors;
};

int64_t dims_taken(const IndexItem& item) {
  if (const auto* tensor = std::get_if<Tensor>(&item)) {
    return tensor->dtype() == bool_ ? tensor->dim() : 1;
  }
  return std::holds_alternative<int64_t>(item) || std::holds_alternative<Slice>(item) ? 1 : 0;
}

/// Records a tensor item at `dim`, and returns how many dimensions of the view it covers.
int64_t add_tensor_item(std::string_view operation, Selection& selection, Tensor item,
                        int64_t dim) {
  int64_t covered = 1;
  if (item.dtype() == bool_) {
    if (item.dim() == 0) {
      selection.view = selection.view.unsqueeze(dim);
      item = item.unsqueeze(0);
    }
    covered = item.dim();
    const Shape sizes = selection.view.shape().slice(dim, dim + covered);
    require<IndexError>(item.shape() == sizes, "{}: the mask must have shape {}, got {}", operation,
                        sizes, item.shape());
  } else {
    require<TypeError>(is_integer(item.dtype()) && is_signed(item.dtype()),
                       "{}: an index tensor must hold signed integers or bool, got {}", operation,
                       item.dtype());
  }
  selection.tensors.push_back({std::move(item), dim});
  return covered;
}

bool is_single_index(const Tensor& item) {
  return item.dim() == 0 && is_integer(item.dtype()) && is_signed(item.dtype());
}

/// The item as an integer, if it is one, or is a tensor that holds one and can be read.
std::optional<int64_t> known_position(const IndexItem& item) {
  if (const auto* position = std::get_if<int64_t>(&item)) return *position;
  const auto* tensor = std::get_if<Tensor>(&item);
  if (tensor == nullptr || !is_single_index(*tensor) || is_tracing()) return {};
  return tensor->item<int64_t>();
}

Selection select_views(std::string_view operation, const Tensor& x,
                       const std::vector<IndexItem>& items) {
  int64_t taken = 0;
  int64_t ellipses = 0;
  for (const IndexItem& item : items) {
    taken += dims_taken(item);
    ellipses += std::holds_alternative<Ellipsis>(item) ? 1 : 0;
  }
  require<IndexError>(taken <= x.dim(), "{}: {} indices are too many for shape {}", operation,
                      taken, x.shape());
  require<IndexError>(ellipses <= 1, "{}: at most one ellipsis is allowed, got {}", operation,
                      ellipses);

  Selection selection{x, {}};
  Tensor& view = selection.view;
  int64_t dim = 0;
  for (const IndexItem& item : items) {
    if (const std::optional<int64_t> position = known_position(item)) {
      view = view.select(dim, *position);
    } else if (const auto* range = std::get_if<Slice>(&item)) {
      if (range->start || range->end || range->step != 1) {
        view = view.slice(dim, range->start, range->end, range->step);
      }
      ++dim;
    } else if (const auto* tensor = std::get_if<Tensor>(&item)) {
      dim += add_tensor_item(operation, selection, *tensor, dim);
    } else if (std::holds_alternative<NewAxis>(item)) {
      view = view.unsqueeze(dim++);
    } else {
      dim += x.dim() - taken;
    }
  }
  return selection;
}

/// Indexing by tensors as one look-up along one dimension.
struct Lookup {
  /// The view, permuted so that the `count` indexed dimensions lie together from `dim` on. That is
  /// also where the shape of the indices appears in the result.
  Tensor source;
  int64_t dim = 0;
  int64_t count = 0;
  /// A vector of places in the indexed dimensions, flattened. Negative ones count from the end.
  Tensor offsets;
  Shape result_shape;

  Tensor flat_source() const { return source.flatten(dim, dim + count - 1); }
};

std::vector<TensorItem> with_masks_as_coordinates(const std::vector<TensorItem>& items) {
  std::vector<TensorItem> result;
  for (const TensorItem& item : items) {
    if (!item.is_mask()) {
      result.push_back(item);
      continue;
    }
    int64_t dim = item.dim;
    for (const Tensor& column : unbind(nonzero(item.tensor), 1)) result.push_back({column, dim++});
  }
  return result;
}

/// The indices replace their dimensions if no other lies between them, and otherwise go first.
/// Those of rank 0 act as integers, and have no say.
int64_t result_dim(const std::vector<TensorItem>& items) {
  std::optional<int64_t> found;
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i].tensor.dim() == 0) continue;
    const int64_t whole_dims_before = items[i].dim - static_cast<int64_t>(i);
    if (found && *found != whole_dims_before) return 0;
    found = whole_dims_before;
  }
  return found.value_or(items[0].dim);
}

/// `x` with `count` dimensions from `dim` on as one, whose index is the offset in memory.
Tensor as_addresses(const Tensor& x, int64_t dim, int64_t count) {
  prim::Restride view{x.shape(), x.strides(), 0};
  int64_t last = 0;
  for (int64_t merged = 0; merged < count; ++merged) {
    last += (view.shape[dim] - 1) * view.strides[dim];
    view.shape.erase(dim);
    view.strides.erase(dim);
  }
  view.shape.insert(dim, last + 1);
  view.strides.insert(dim, 1);
  return call(view, x);
}

/// True if several indices can be made one that counts elements of memory. Flattening their
/// dimensions could copy all of the tensor, but has a gradient and an ONNX form.
bool may_address_memory(const Selection& selection) {
  const Tensor& view = selection.view;
  return selection.tensors.size() > 1 && view.numel() > 0 && !view.requires_grad() &&
         current_observer() == nullptr && std::ranges::min(view.strides()) >= 0;
}

/// One index for several, which are checked and may count from the end.
Tensor merged_indices(const Tensors& places, const Shape& sizes, const Dims& pitches) {
  Tensor merged;
  for (size_t i = 0; i < places.size(); ++i) {
    const Tensor checked = checked_indices(wrapped_indices(places[i], sizes[i]), sizes[i]);
    merged = addcmul(i == 0 ? TensorOrScalar(0) : merged, checked, pitches[i]);
  }
  return merged;
}

Lookup make_lookup(std::string_view operation, const Selection& selection,
                   bool addresses_memory = false) {
  std::vector<TensorItem> items = selection.tensors;
  // A lone mask gives its places in the flattened dimensions at once.
  const int64_t merged = items.size() == 1 && items[0].is_mask() ? items[0].tensor.dim() - 1 : 0;
  if (merged > 0) items[0].tensor = items[0].tensor.flatten();
  items = with_masks_as_coordinates(items);
  const Tensor& view = selection.view;
  Lookup lookup;
  lookup.dim = result_dim(items);
  lookup.count = std::ssize(items) + merged;

  Dims indexed;
  Shape index_shape;
  Tensors places;
  Shape sizes;
  Dims pitches;
  for (const auto& [tensor, dim] : items) {
    indexed.push_back(dim);
    index_shape = broadcast_shapes(operation, index_shape, tensor.shape());
    places.push_back(tensor.to(int64).to(view.device()));
    sizes.push_back(view.size(dim));
    pitches.push_back(view.stride(dim));
  }
  if (!addresses_memory) pitches = contiguous_layout(int64, sizes).strides;
  lookup.offsets =
      items.size() == 1
          ? places[0]
          : planned([](const auto&... arguments) { return merged_indices(arguments...); }, places,
                    sizes, pitches);
  while (std::ssize(indexed) < lookup.count) indexed.push_back(indexed.back() + 1);
  lookup.offsets = lookup.offsets.reshape({index_shape.product()});

  Dims order;
  for (int64_t dim = 0; dim < view.dim(); ++dim) {
    if (indexed.contains(dim)) continue;
    order.push_back(dim);
    lookup.result_shape.push_back(view.size(dim));
  }
  for (size_t i = 0; i < indexed.size(); ++i) order.insert(lookup.dim + i, indexed[i]);
  for (size_t i = 0; i < index_shape.size(); ++i) {
    lookup.result_shape.insert(lookup.dim + i, index_shape[i]);
  }
  lookup.source = view.permute(order);
  if (addresses_memory)
    lookup.source = as_addresses(lookup.source, lookup.dim, std::exchange(lookup.count, 1));
  return lookup;
}

/// `values` with exactly `rank` dimensions, if adding or dropping leading 1s can give that.
Tensor with_rank(Tensor values, int64_t rank) {
  while (values.dim() > rank && values.size(0) == 1) values = values.squeeze(0);
  return values.reshape(padded_to_rank(values.shape(), rank));
}

Tensor broadcast_values(const Tensor& values, const Shape& shape) {
  const Tensor aligned = with_rank(values, static_cast<int64_t>(shape.size()));
  require_broadcasts("index_put_", "the values", aligned, shape);
  return aligned.expand(shape);
}

/// Writes through a lone mask without finding its coordinates, if the values allow that.
bool put_through_mask(const Selection& selection, const Tensor& values, bool accumulate) {
  if (selection.tensors.size() != 1 || !selection.tensors[0].is_mask()) return false;
  const Tensor& view = selection.view;
  const auto& [mask, dim] = selection.tensors[0];
  const int64_t result_rank = view.dim() - mask.dim() + 1;
  Tensor source = with_rank(values, result_rank);
  if (source.dim() != result_rank || source.size(dim) != 1) return false;
  while (source.dim() < view.dim()) source = source.unsqueeze(dim);
  require_broadcasts("index_put_", "the values", source, view.shape());
  Tensor condition = mask;
  while (condition.dim() < view.dim() - dim) condition = condition.unsqueeze(-1);
  view.copy_(where(condition, accumulate ? view + source : source, view));
  return true;
}

/// Checks the arguments of an operation that sends each slice of `source` to a slice of `x`, and
/// returns the index of each element, as `scatter` takes it.
Tensor slice_destinations(std::string_view operation, const Tensor& x, int64_t dim,
                          const Tensor& index, const Tensor& source) {
  require<ShapeError>(x.dim() > 0 && index.dim() <= 1,
                      "{}: needs a tensor with dimensions and a vector of indices, got {} and {}",
                      operation, x.shape(), index.shape());
  require<TypeError>(index.dtype() == int64 || index.dtype() == int32,
                     "{}: indices must be int64 or int32, got {}", operation, index.dtype());
  require<TypeError>(source.dtype() == x.dtype(), "{}: the source must be {}, got {}", operation,
                     x.dtype(), source.dtype());
  Shape shape = x.shape();
  shape[dim] = index.numel();
  require_shape(operation, "the source", source, shape);
  return along(index, dim, x.dim()).expand(shape);
}

/// Copies each run of consecutive indices through a view, unless that would cost more than
/// rewriting all of `x`, or an index is out of range.
bool copy_runs(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  constexpr int64_t kElementsPerCall = 2048;
  const int64_t affordable_runs = std::max<int64_t>(x.numel() / kElementsPerCall, 1);
  const std::vector<int64_t> places = index.to_vector<int64_t>();
  std::vector<int64_t> lengths;
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i] < 0 || places[i] >= x.size(dim)) return false;
    if (i == 0 || places[i] != places[i - 1] + 1) lengths.push_back(0);
    ++lengths.back();
  }
  if (lengths.empty() || std::cmp_greater(lengths.size(), affordable_runs)) return false;
  // An earlier run may overwrite what a later one reads.
  const Tensor stable = lengths.size() == 1 ? source : source.clone();
  int64_t first = 0;
  for (const int64_t length : lengths) {
    x.narrow(dim, places[first], length).copy_(stable.narrow(dim, first, length));
    first += length;
  }
  return true;
}

}  // namespace

Tensor index(const Tensor& x, const std::vector<IndexItem>& items) {
  const Selection selection = select_views("index", x, items);
  if (selection.tensors.empty()) {
    return selection.view.is_same(x) ? x.view(x.shape()) : selection.view;
  }
  if (const auto& [places, dim] = selection.tensors[0];
      selection.tensors.size() == 1 && places.dim() == 1 && places.dtype() == int64) {
    return index_select_wrapping(selection.view, dim, places.to(x.device()));
  }
  const Lookup lookup = make_lookup("index", selection, may_address_memory(selection));
  Tensor result = index_select_wrapping(lookup.flat_source(), lookup.dim, lookup.offsets)
                      .reshape(lookup.result_shape);
  // Outside a trace this would be a view, so a write to the copy would be lost.
  if (std::ranges::all_of(selection.tensors, is_single_index, &TensorItem::tensor)) {
    impl_of(result).storage->is_read_only = true;
  }
  return result;
}

const Tensor& index_put_(const Tensor& x, const std::vector<IndexItem>& items,
                         const TensorOrScalar& values, bool accumulate) {
  const Selection selection = select_views("index_put_", x, items);
  const Tensor source = values.tensor() != nullptr ? values.tensor()->to(x.dtype()).to(x.device())
                                                   : full({}, values.scalar(), options_of(x));
  if (selection.tensors.empty()) {
    const Tensor whole = broadcast_values(source, selection.view.shape());
    accumulate ? selection.view.add_(whole) : selection.view.copy_(whole);
    return x;
  }
  if (put_through_mask(selection, source, accumulate)) return x;

  Lookup lookup = make_lookup("index_put_", selection);
  const bool flattens_to_view = lookup.count == 1 || lookup.source.is_contiguous();
  const Tensor flat = lookup.flat_source();
  if (lookup.count == 1) {
    lookup.offsets =
        planned([](const Tensor& places, int64_t size) { return wrapped_indices(places, size); },
                lookup.offsets, flat.size(lookup.dim));
  }
  Shape slices_shape = flat.shape();
  slices_shape[lookup.dim] = lookup.offsets.numel();
  const Tensor slices = broadcast_values(source, lookup.result_shape).reshape(slices_shape);
  if (flattens_to_view && !accumulate) {
    index_copy_(flat, lookup.dim, lookup.offsets, slices);
    return x;
  }
  const Tensor places = slice_destinations("index_put_", flat, lookup.dim, lookup.offsets, slices);
  const Tensor updated = accumulate ? scatter_add(flat, lookup.dim, places, slices)
                                    : scatter(flat, lookup.dim, places, slices);
  lookup.source.copy_(updated.reshape(lookup.source.shape()));
  return x;
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, const TensorOrScalar& value) {
  require<TypeError>(mask.dtype() == bool_, "masked_fill: the mask must be bool, got {}",
                     mask.dtype());
  broadcast_shapes("masked_fill", x.shape(), mask.shape());
  if (value.tensor() == nullptr) {
    require_fits("masked_fill", value.scalar(), x.dtype());
    return where(mask, literal_like(value.scalar(), x), x);
  }
  require_rank("masked_fill", "the value", *value.tensor(), 0);
  return where(mask, value.tensor()->to(x.dtype()), x);
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  require<TypeError>(mask.dtype() == bool_, "masked_select: the mask must be bool, got {}",
                     mask.dtype());
  const Shape shape = broadcast_shapes("masked_select", x.shape(), mask.shape());
  return index_select(x.expand(shape).flatten(), 0,
                      nonzero(mask.expand(shape).flatten()).squeeze(1));
}

Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                 Scalar alpha) {
  dim = normalize_dim("index_add", dim, x.dim());
  const Tensor places = slice_destinations("index_add", x, dim, index, source);
  return scatter_add(x, dim, places, alpha.to<double>() == 1 ? source : source * alpha);
}

const Tensor& index_copy_(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  dim = normalize_dim("index_copy_", dim, x.dim());
  const Tensor places = slice_destinations("index_copy_", x, dim, index, source);
  // A trace cannot read the indices, and each recorded write to a view costs a pass in backward.
  const bool recorded = is_grad_enabled() && (x.requires_grad() || source.requires_grad());
  if (!is_tracing() && !recorded && copy_runs(x, dim, index, source)) return x;
  return x.copy_(scatter(x, dim, places, source));
}

Tensor take_along_dim(const Tensor& x, const Tensor& indices, std::optional<int64_t> dim) {
  if (!dim) return gather(x.flatten(), 0, indices.flatten());
  require_rank("take_along_dim", "the indices", indices, x.dim());
  const int64_t axis = normalize_dim("take_along_dim", *dim, x.dim());
  const auto expanded = [&](const Tensor& tensor, Shape other) {
    if (!other.empty()) other[axis] = tensor.size(axis);
    return tensor.expand(broadcast_shapes("take_along_dim", tensor.shape(), other));
  };
  return gather(expanded(x, indices.shape()), axis, expanded(indices, x.shape()));
}

Tensor embedding(const Tensor& indices, const Tensor& weight, std::optional<int64_t> padding_idx) {
  require_rank("embedding", "the weight", weight, 2);
  const int64_t count = weight.size(0);
  const Tensor flat = indices.reshape({indices.numel()});
  Tensor rows = index_select(weight, 0, flat);
  if (padding_idx) {
    require<IndexError>(*padding_idx >= -count && *padding_idx < count,
                        "embedding: padding_idx must be in [{}, {}), got {}", -count, count,
                        *padding_idx);
    if (rows.requires_grad()) {
      const Tensor is_padding = flat == (*padding_idx + count) % count;
      rows = where(is_padding.unsqueeze(1), rows.detach(), rows);
    }
  }
  Shape shape = indices.shape();
  shape.push_back(weight.size(1));
  return announced(rows.reshape(shape), "embedding", weight, indices);
}

Tensor one_hot(const Tensor& indices, int64_t num_classes) {
  require<TypeError>(is_integer(indices.dtype()), "one_hot: indices must be integers, got {}",
                     indices.dtype());
  if (num_classes == -1) {
    require<ValueError>(indices.numel() > 0, "one_hot: an empty tensor needs num_classes");
    num_classes = std::clamp<int64_t>(indices.max().item<int64_t>(), 0, INT64_MAX - 1) + 1;
  }
  require<ValueError>(num_classes > 0, "one_hot: num_classes must be positive or -1, got {}",
                      num_classes);
  const Tensor classes = checked_indices(indices.to(int64), num_classes);
  return (classes.unsqueeze(-1) == arange(num_classes, indices.device())).to(int64);
}

}  // namespace tensel
