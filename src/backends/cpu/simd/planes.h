#pragma once

#include <cstddef>
#include <cstdint>

namespace tensel::cpu {

/// Moves `length` pixels between a few planes, `plane_step` bytes apart, and their elements side by
/// side, as for an image's colours.
using PlaneLoop = void (*)(const std::byte* from, std::byte* to, int64_t plane_step,
                           int64_t length);

/// Null unless there are 2 to 4 planes, of elements of 1 or 4 bytes.
PlaneLoop find_plane_loop(bool joins, int64_t planes, int64_t element_bytes);

}  // namespace tensel::cpu
