#pragma once

#include <array>
#include <cstdint>

namespace tensel::cpu {

/// Numbers come in blocks of this many, so that a stream does not depend on the vector width.
inline constexpr int64_t kRandomBlock = 128;

using RandomKey = std::array<uint32_t, 2>;

/// Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").
/// Writes the first words of kRandomBlock / 2 consecutive counters, then their second words.
using RandomLoop = void (*)(RandomKey key, uint64_t first_counter, uint32_t* words);

RandomLoop find_random_loop();

}  // namespace tensel::cpu
