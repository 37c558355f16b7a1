#include <tensel/autodiff.h>
#include <tensel/ops.h>

#include <algorithm>

#include "bindings.h"

namespace tensel::python {
namespace {

bool is_array(nb::handle data) {
  return is_instance(data, known.numpy_array_type) || nb::hasattr(data, "__dlpack__");
}

/// The tensor that `data` is or can be viewed as; undefined for numbers and sequences.
Tensor view_of(nb::handle data) {
  if (is_tensor(data)) return to_tensor(data);
  if (is_instance(data, known.numpy_scalar_type)) {
    return import_or_copy_array(known.numpy_asarray(data));
  }
  return !is_sequence(data) && !is_number(data) && is_array(data) ? import_or_copy_array(data)
                                                                  : Tensor();
}

/// Reads nested sequences into a shape and row-major values.
class NestedReader {
 public:
  explicit NestedReader(nb::handle data) { read(data, 0); }

  Tensor to_tensor(OptionalDType requested) const {
    const DType dtype = requested.value_or(dtype_.value_or(float32));
    if (!is_integer(dtype)) return copy_as<double>(dtype);
    check_range(dtype);
    return dtype == uint64 ? copy_as<uint64_t>(dtype) : copy_as<int64_t>(dtype);
  }

 private:
  void read(nb::handle data, size_t depth) {
    if (PyFloat_CheckExact(data.ptr()) || PyLong_Check(data.ptr()) || is_bool(data)) {
      return read_number(data, depth);
    }
    if (const Tensor array = view_of(data); array.defined()) return read_array(array, depth);
    if (is_number(data)) return read_number(data, depth);
    if (is_str(data) || PySequence_Check(data.ptr()) == 0) {
      throw TypeError("tensor: the data must be numbers, arrays or sequences of them, got " +
                      class_name(data));
    }
    const nb::tuple items(data);
    expect_size(depth, static_cast<int64_t>(items.size()));
    if (items.size() == 0) expect_rank(depth + 1);
    for (const nb::handle item : items) read(item, depth + 1);
  }

  void read_number(nb::handle number, size_t depth) {
    expect_rank(depth);
    values_.push_back(to_scalar(number));
    promote(values_.back().dtype() == float64 ? float32 : values_.back().dtype());
  }

  void read_array(const Tensor& array, size_t depth) {
    for (const int64_t size : array.shape()) expect_size(depth++, size);
    expect_rank(depth);
    promote(array.dtype());
    const auto append = [&](const auto& more) { values_.append_range(more); };
    if (is_floating_point(array.dtype())) return append(array.to_vector<double>());
    if (array.dtype() == uint64) return append(array.to_vector<uint64_t>());
    append(array.to_vector<int64_t>());
  }

  void expect_size(size_t depth, int64_t size) {
    if (depth == shape_.size() && !rank_known_) return shape_.push_back(size);
    if (depth >= shape_.size()) throw_ragged(depth, "a number", "a sequence");
    if (shape_[depth] != size) {
      throw_ragged(depth, "length " + std::to_string(shape_[depth]), std::to_string(size));
    }
  }

  void expect_rank(size_t rank) {
    if (rank != shape_.size()) throw_ragged(rank, "a sequence", "a number");
    rank_known_ = true;
  }

  [[noreturn]] static void throw_ragged(size_t depth, const std::string& expected,
                                        const std::string& found) {
    throw ShapeError("tensor: the data must be rectangular, expected " + expected +
                     " at dimension " + std::to_string(depth) + ", got " + found);
  }

  void promote(DType dtype) {
    // Python integers past the range of int64 make the others unsigned too.
    const bool widens =
        (dtype == uint64 && dtype_ == int64) || (dtype == int64 && dtype_ == uint64);
    dtype_ = widens ? uint64 : promote_types(dtype_.value_or(dtype), dtype);
  }

  void check_range(DType dtype) const {
    const size_t bits = 8 * element_size(dtype) - (is_signed(dtype) ? 1 : 0);
    const uint64_t highest = UINT64_MAX >> (64 - bits);
    const int64_t lowest = is_signed(dtype) ? -static_cast<int64_t>(highest) - 1 : 0;
    for (const Scalar& value : values_) {
      const auto real = value.to<double>();
      const bool fits =
          real >= -0x1p63 && (value.dtype() != float64 || real < 0x1p64) &&
          (real < 0 ? value.to<int64_t>() >= lowest : value.to<uint64_t>() <= highest);
      if (!fits) {
        throw ValueError("tensor: " + std::string(to_string(dtype)) + " cannot hold " +
                         to_str(nb::repr(to_python(value))));
      }
    }
  }

  template <class T>
  Tensor copy_as(DType dtype) const {
    std::vector<T> values(values_.size());
    std::ranges::transform(values_, values.begin(), &Scalar::to<T>);
    return tensor(values, shape_, dtype);
  }

  Shape shape_;
  bool rank_known_ = false;
  OptionalDType dtype_;
  std::vector<Scalar> values_;
};

template <Tensor (*make)(const Shape&, const TensorOptions&)>
Tensor sized(const Shape& shape, OptionalDType dtype, Cpu, bool requires_grad) {
  return as_leaf(make(shape, options_for(dtype)), requires_grad);
}

template <Tensor (*make)(const Shape&, const TensorOptions&)>
Tensor sized_as(const Tensor& x, const Shape& shape, OptionalDType dtype, Cpu, bool requires_grad) {
  return as_leaf(make(shape, dtype.value_or(x.dtype())), requires_grad);
}

template <Tensor (*make)(const Tensor&, const TensorOptions&)>
Tensor like(const Tensor& x, OptionalDType dtype, Cpu, bool requires_grad) {
  return as_leaf(make(x, options_for(dtype)), requires_grad);
}

Tensor as_tensor(nb::handle data, OptionalDType dtype, Cpu) {
  const Tensor view = view_of(data);
  return view.defined() ? converted(view, dtype) : tensor_from_data(data, dtype);
}

}  // namespace

Tensor tensor_from_data(nb::handle data, OptionalDType dtype) {
  const Tensor view = view_of(data);
  if (!view.defined()) return NestedReader(data).to_tensor(dtype);
  return empty(view.shape(), dtype.value_or(view.dtype())).copy_(view.detach());
}

void bind_creation() {
  define(
      kFunction,
      {
          {"tensor(data, *, " TENSEL_FACTORY_KEYWORDS,
           [](nb::handle data, OptionalDType dtype, Cpu, bool requires_grad) {
             return as_leaf(tensor_from_data(data, dtype), requires_grad);
           },
           "Copies a number, an array or nested sequences. Python floats give float32."},
          {"as_tensor|asarray(data, dtype=None, device=None)", as_tensor,
           "Like `tensor`, but shares the memory of a tensor or array where it can."},
          {"is_tensor(obj) -> TypeGuard[Tensor]", is_tensor, "Whether `obj` is a Tensor."},
          {"empty(*size, " TENSEL_FACTORY_KEYWORDS, sized<empty>, "Unspecified values."},
          {"zeros(*size, " TENSEL_FACTORY_KEYWORDS, sized<zeros>, "A tensor of zeros."},
          {"ones(*size, " TENSEL_FACTORY_KEYWORDS, sized<ones>, "A tensor of ones."},
          {"full(size, fill_value, *, " TENSEL_FACTORY_KEYWORDS,
           [](const Shape& shape, Scalar value, OptionalDType dtype, Cpu, bool requires_grad) {
             return as_leaf(full(shape, value, options_for(dtype)), requires_grad);
           },
           "A tensor filled with one value, by default bool, int64 or float32 by its kind."},
          {"empty_like(input, *, " TENSEL_FACTORY_KEYWORDS, like<empty_like>,
           "Unspecified values in the shape and dtype of `input`."},
          {"zeros_like(input, *, " TENSEL_FACTORY_KEYWORDS, like<zeros_like>,
           "Zeros in the shape and dtype of `input`."},
          {"ones_like(input, *, " TENSEL_FACTORY_KEYWORDS, like<ones_like>,
           "Ones in the shape and dtype of `input`."},
          {"full_like(input, fill_value, *, " TENSEL_FACTORY_KEYWORDS,
           [](const Tensor& x, Scalar value, OptionalDType dtype, Cpu, bool requires_grad) {
             return as_leaf(full_like(x, value, options_for(dtype)), requires_grad);
           },
           "One value in the shape and dtype of `input`."},
          {"arange(end, *, " TENSEL_FACTORY_KEYWORDS,
           [](Scalar end, OptionalDType dtype, Cpu, bool requires_grad) {
             return as_leaf(arange(end, options_for(dtype)), requires_grad);
           },
           "From 0 up to, and not including, `end`."},
          {"arange(start, end, step=1, *, " TENSEL_FACTORY_KEYWORDS,
           [](Scalar start, Scalar end, Scalar step, OptionalDType dtype, Cpu, bool requires_grad) {
             return as_leaf(arange(start, end, step, options_for(dtype)), requires_grad);
           },
           "From `start` up to, and not including, `end`. Integers give int64."},
          {"linspace(start, end, steps, *, " TENSEL_FACTORY_KEYWORDS,
           [](double start, double end, int64_t steps, OptionalDType dtype, Cpu,
              bool requires_grad) {
             return as_leaf(linspace(start, end, steps, options_for(dtype)), requires_grad);
           },
           "`steps` evenly spaced values from `start` to `end`."},
          {"eye(n, m=None, *, " TENSEL_FACTORY_KEYWORDS,
           [](int64_t rows, OptionalInt columns, OptionalDType dtype, Cpu, bool requires_grad) {
             return as_leaf(eye(rows, columns.value_or(rows), options_for(dtype)), requires_grad);
           },
           "A matrix with ones on its diagonal."},
          {"promote_types(type1, type2) -> _dtype", promote_types,
           "The dtype of an operation on tensors of both."},
          {"result_type(tensor1, tensor2) -> _dtype", result_type,
           "The dtype that an operation on both computes in."},
      });
  define(kMethod,
         {
             {"new_empty(input, *size, " TENSEL_FACTORY_KEYWORDS, sized_as<empty>,
              "Unspecified values of this tensor's dtype."},
             {"new_zeros(input, *size, " TENSEL_FACTORY_KEYWORDS, sized_as<zeros>,
              "Zeros of this tensor's dtype."},
             {"new_ones(input, *size, " TENSEL_FACTORY_KEYWORDS, sized_as<ones>,
              "Ones of this tensor's dtype."},
             {"new_full(input, size, fill_value, *, " TENSEL_FACTORY_KEYWORDS,
              [](const Tensor& x, const Shape& shape, Scalar value, OptionalDType dtype, Cpu,
                 bool requires_grad) {
                return as_leaf(full(shape, value, dtype.value_or(x.dtype())), requires_grad);
              },
              "One value, of this tensor's dtype."},
             {"new_tensor(input, data, *, " TENSEL_FACTORY_KEYWORDS,
              [](const Tensor& x, nb::handle data, OptionalDType dtype, Cpu, bool requires_grad) {
                return as_leaf(tensor_from_data(data, dtype.value_or(x.dtype())), requires_grad);
              },
              "A copy of `data` of this tensor's dtype."},
         });
}

}  // namespace tensel::python
