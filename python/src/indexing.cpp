#include <tensel/ops.h>

#include <algorithm>

#include "bindings.h"

namespace tensel::python {
namespace {

OptionalInt to_bound_of_slice(nb::handle bound) {
  if (bound.is_none()) return std::nullopt;
  // With no exception given, a value that is too large is clamped.
  const Py_ssize_t value = PyNumber_AsSsize_t(bound.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return std::max(value, -PY_SSIZE_T_MAX);
}

IndexItem to_index_item(nb::handle item) {
  if (is_tensor(item)) return to_tensor(item);
  if (is_int(item)) return *to_bound_of_slice(item);
  if (item.is_none()) return NewAxis{};
  if (item.is(Py_Ellipsis)) return Ellipsis{};
  if (PySlice_Check(item.ptr())) {
    const auto* slice = reinterpret_cast<PySliceObject*>(item.ptr());
    return Slice{to_bound_of_slice(slice->start), to_bound_of_slice(slice->stop),
                 to_bound_of_slice(slice->step).value_or(1)};
  }
  if (!is_bool(item) && (PySequence_Check(item.ptr()) == 0 || is_str(item))) {
    throw IndexError(
        "index: an index must be an integer, a slice, None, ..., or integers or bools in a tensor, "
        "array or list, got " +
        class_name(item));
  }
  const Tensor indices = tensor_from_data(item);
  return indices.numel() == 0 && is_floating_point(indices.dtype()) ? indices.to(int64) : indices;
}

std::vector<IndexItem> to_index_items(nb::handle key) {
  // PyTorch reads such a list as a tuple, and NumPy as an array.
  if (PyList_Check(key.ptr()) && !all_items(key, is_number)) {
    throw IndexError("index: a list of more than numbers is ambiguous; pass a tuple or a tensor");
  }
  if (!PyTuple_Check(key.ptr())) return {to_index_item(key)};
  std::vector<IndexItem> items;
  items.reserve(nb::len(key));
  for (const nb::handle item : nb::borrow<nb::tuple>(key)) items.push_back(to_index_item(item));
  return items;
}

void set_item(const Tensor& x, nb::handle key, nb::handle value) {
  const Operand values =
      is_operand(value) ? to_operand(value) : Operand{tensor_from_data(value, x.dtype()), {}};
  index_put_(x, to_index_items(key), values);
}

Tensor put(const Tensor& x, const std::vector<Tensor>& indices, const Tensor& values,
           bool accumulate) {
  return index_put_(x, {indices.begin(), indices.end()}, values, accumulate);
}

std::vector<Tensor> coordinates(const Tensor& x) {
  return unbind(nonzero(x.dim() == 0 ? x.unsqueeze(0) : x), 1);
}

}  // namespace

void bind_indexing() {
  define(kMethod,
         {
             {"__getitem__(input, index)",
              [](const Tensor& x, nb::handle key) { return index(x, to_index_items(key)); }},
             {"__setitem__(input, index, value) -> None", set_item},
             {"index_put_(input, indices, values, accumulate=False)", put,
              "`self[indices] = values`, or with `accumulate` adds every value."},
             {"index_copy_(input, dim, index, source)",
              [](const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
                return index_copy_(x, dim, index, source);
              },
              "Writes slice i of `source` to slice `index[i]` of `dim`."},
         });
  define(
      kFunction | kMethod,
      {
          {"index_put(input, indices, values, accumulate=False)",
           [](const Tensor& x, const std::vector<Tensor>& indices, const Tensor& values,
              bool accumulate) { return put(x.clone(), indices, values, accumulate); },
           "`index_put_` on a copy."},
          {"index_copy(input, dim, index, source)",
           [](const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) -> Tensor {
             return index_copy_(x.clone(), dim, index, source);
           },
           "`index_copy_` on a copy."},
          {"gather(input, dim, index)", gather,
           "result[i][j] = input[i][index[i][j]] for `dim` 1, and likewise for others."},
          {"index_select(input, dim, index)", index_select,
           "The slices of `dim` that a vector of indices names."},
          {"take_along_dim(input, indices, dim=None)", take_along_dim,
           "`gather` that broadcasts the other dimensions."},
          {"masked_select(input, mask)", masked_select,
           "The elements where `mask` holds. It cannot be compiled."},
          {"argwhere|nonzero(input)", nonzero,
           "A row of coordinates for each element that is not zero. It cannot be compiled."},
          {"nonzero(input, *, as_tuple) -> Any",
           [](const Tensor& x, bool as_tuple) {
             return as_tuple ? to_python(coordinates(x)) : to_python(nonzero(x));
           },
           "With `as_tuple`, a vector of coordinates for each dimension."},
      });
  define(kFunction | kMethod | kInPlace,
         {
             {"scatter(input, dim, index, src)", scatter,
              "Sets result[i][index[i][j]] = src[i][j] for `dim` 1, and likewise for others."},
             {"scatter(input, dim, index, *, value)", scatter, "The same with one value."},
             {"scatter_add(input, dim, index, src)", scatter_add, "`scatter` that adds."},
             {"index_add(input, dim, index, source, *, alpha=1)", index_add,
              "Adds `alpha` times slice i of `source` to slice `index[i]` of `dim`."},
             {"masked_fill(input, mask, value)", masked_fill, "Puts `value` where `mask` holds."},
         });
  define(kFunction, {{"where(condition) -> tuple[Tensor, ...]", coordinates,
                      "`nonzero(condition, as_tuple=True)`."}});
}

}  // namespace tensel::python
