#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tensel::onnx::wire {

/// Steps through the fields of a protobuf message. Broken bytes, and a field that is read as the
/// wrong type, are FileErrors.
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  /// Moves to the next field. False at the end.
  bool next();
  uint32_t number() const { return number_; }
  /// The field with its key and length.
  std::string_view field() const { return field_; }
  bool has_bytes() const { return type_ == protozero::pbf_wire_type::length_delimited; }

  int64_t integer() const;
  float real() const;
  std::string_view bytes() const;
  std::string text() const { return std::string(bytes()); }
  /// For a repeated field, packed or not.
  void append_to(std::vector<int64_t>& integers) const;
  /// The bytes of a repeated field of floats or doubles, packed or not.
  std::string_view fixed(size_t element_size) const;

 private:
  void require_type(bool is_right) const;

  protozero::pbf_reader reader_;
  uint32_t number_ = 0;
  protozero::pbf_wire_type type_ = protozero::pbf_wire_type::unknown;
  std::string_view field_;
  std::string_view content_;
  int64_t integer_ = 0;
};

/// The key and value of a StringStringEntryProto.
std::pair<std::string_view, std::string_view> read_entry(std::string_view message);

}  // namespace tensel::onnx::wire
