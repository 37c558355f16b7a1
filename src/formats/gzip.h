#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "formats/file.h"

struct z_stream_s;

namespace tensel {

/// Reads bytes in order, and decompresses them if they are gzipped.
class GzipReader {
 public:
  explicit GzipReader(std::string_view input);

  /// No input of this size can give more.
  size_t max_output() const { return max_output_; }
  /// Fewer than `count` bytes only at the end. Memory grows with the bytes that really come.
  std::string read(size_t count);

 private:
  size_t inflate_into(std::span<char> output);

  std::string_view input_;
  size_t max_output_;
  /// Null for plain input.
  std::shared_ptr<z_stream_s> stream_;
  bool finished_ = false;
};

void write_gzipped(WriteBytes write, std::string_view bytes);

}  // namespace tensel
