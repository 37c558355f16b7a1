#pragma once

#include <fmt/format.h>

#include <concepts>
#include <cstdint>
#include <string_view>

#include "tensel/dims.h"
#include "tensel/dtype.h"
#include "tensel/error.h"

template <class T>
  requires std::derived_from<T, tensel::Dims> || std::same_as<T, tensel::DType>
struct fmt::formatter<T, char> {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", tensel::to_string(value));
  }
};

namespace tensel {

/// Throws an `E`. Messages read "operation: rule, got actual values".
template <class E, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<const Args&...> message,
                                                 const Args&... args) {
  throw E(fmt::format(message, args...));
}

/// Throws an `E` unless `condition` holds. The arguments are evaluated either way.
template <class E, class... Args>
void require(bool condition, fmt::format_string<const Args&...> message, const Args&... args) {
  if (!condition) [[unlikely]] {
    fail<E, Args...>(message, args...);
  }
}

/// `dim` as an index in [0, rank). Rank 0 accepts 0 and -1, as PyTorch does.
int64_t normalize_dim(std::string_view operation, int64_t dim, int64_t rank);

/// The dimensions normalised and sorted, or all of them for an empty list. Repeats are an error.
Dims normalize_dims(std::string_view operation, const Dims& dims, int64_t rank);

/// The number of elements. Throws a ShapeError for a negative size, or if the bytes of a tensor of
/// this shape, with each 0 read as 1, could overflow.
int64_t checked_numel(std::string_view operation, const Shape& shape);

/// `broadcast_shapes` with the operation's name in its error.
Shape broadcast_shapes(std::string_view operation, const Shape& a, const Shape& b);

}  // namespace tensel
