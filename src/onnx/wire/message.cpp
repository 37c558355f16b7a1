#include "onnx/wire/message.h"

#include <cstring>

#include "core/check.h"
#include "onnx/wire/fields.h"

namespace tensel::onnx::wire {
namespace {

using WireType = protozero::pbf_wire_type;

[[noreturn]] void throw_broken(const protozero::exception& error) {
  if (dynamic_cast<const protozero::end_of_buffer_exception*>(&error) != nullptr)
    fail<FileError>("it is cut short, or is not an ONNX model");
  fail<FileError>("it is damaged, or is not an ONNX model ({})", error.what());
}

}  // namespace

bool Message::next() {
  try {
    const char* start = reader_.data().data();
    if (!reader_.next()) return false;
    number_ = reader_.tag();
    type_ = reader_.wire_type();
    if (has_bytes()) {
      const protozero::data_view view = reader_.get_view();
      content_ = {view.data(), view.size()};
    } else if (type_ == WireType::varint) {
      integer_ = reader_.get_int64();
    } else {
      const char* content = reader_.data().data();
      reader_.skip();
      content_ = {content, reader_.data().data()};
    }
    field_ = {start, reader_.data().data()};
    return true;
  } catch (const protozero::exception& error) {
    throw_broken(error);
  }
}

void Message::require_type(bool is_right) const {
  require<FileError>(
      is_right, "it is damaged, or is not an ONNX model (field {} has the wrong type)", number_);
}

int64_t Message::integer() const {
  require_type(type_ == WireType::varint);
  return integer_;
}

float Message::real() const {
  require_type(type_ == WireType::fixed32);
  float value = 0;
  std::memcpy(&value, content_.data(), sizeof value);
  return value;
}

std::string_view Message::bytes() const {
  require_type(has_bytes());
  return content_;
}

void Message::append_to(std::vector<int64_t>& integers) const {
  if (!has_bytes()) return integers.push_back(integer());
  const char* const end = content_.data() + content_.size();
  try {
    for (const char* position = content_.data(); position != end;)
      integers.push_back(static_cast<int64_t>(protozero::decode_varint(&position, end)));
  } catch (const protozero::exception& error) {
    throw_broken(error);
  }
}

std::string_view Message::fixed(size_t element_size) const {
  require_type(type_ != WireType::varint && content_.size() % element_size == 0);
  return content_;
}

std::pair<std::string_view, std::string_view> read_entry(std::string_view message) {
  std::pair<std::string_view, std::string_view> entry;
  for (Message m(message); m.next();) {
    if (m.number() == field::entry::kKey) entry.first = m.bytes();
    if (m.number() == field::entry::kValue) entry.second = m.bytes();
  }
  return entry;
}

}  // namespace tensel::onnx::wire
