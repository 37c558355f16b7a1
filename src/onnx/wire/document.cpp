#include "onnx/wire/document.h"

#include <deque>
#include <filesystem>
#include <protozero/pbf_writer.hpp>

#include "formats/array_bytes.h"
#include "onnx/wire/fields.h"
#include "onnx/wire/message.h"

namespace tensel::onnx::wire {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxMessageBytes = INT32_MAX;
/// Smaller tensors stay in the model, where shape inference looks for them.
constexpr size_t kMinExternalBytes = 1024;
/// Lets readers map each external tensor.
constexpr size_t kExternalAlignment = 4096;

/// What comes before the content of a length-delimited field.
std::string field_header(uint32_t number, size_t size) {
  std::string header;
  protozero::add_varint_to_buffer(&header, number << 3U | 2U);
  protozero::add_varint_to_buffer(&header, size);
  return header;
}

std::string external_fields(const std::string& location, size_t offset, size_t length) {
  std::string fields;
  protozero::pbf_writer tensor(fields);
  for (const auto& [key, value] :
       {std::pair{"location", location}, std::pair{"offset", std::to_string(offset)},
        std::pair{"length", std::to_string(length)}}) {
    protozero::pbf_writer entry(tensor, field::tensor::kExternal);
    entry.add_string(field::entry::kKey, key);
    entry.add_string(field::entry::kValue, value);
  }
  return fields;
}

std::string external_flag() {
  std::string fields;
  protozero::pbf_writer(fields).add_int32(field::tensor::kLocation, 1);
  return fields;
}

/// Bytes and tensors in the order of a file.
struct Stream {
  std::deque<std::variant<std::string, Tensor>> chunks;
  size_t size = 0;

  void add(std::string bytes) {
    size += bytes.size();
    chunks.emplace_back(std::move(bytes));
  }
  void add(const Tensor& tensor) {
    size += byte_count(tensor.shape(), tensor.dtype());
    chunks.emplace_back(tensor);
  }
  void require_within_limit() const {
    require<FileError>(size <= kMaxMessageBytes,
                       "a model without external data may take at most 2 GB, got {} bytes", size);
  }
  void operator()(WriteBytes write) const {
    for (const auto& chunk : chunks) {
      if (const auto* bytes = std::get_if<std::string>(&chunk)) {
        write(*bytes);
      } else {
        write_array(write, std::get<Tensor>(chunk));
      }
    }
  }
};

/// "model.onnx.data", then "model.onnx.1.data" and so on.
std::string data_path(const std::string& path, int attempt) {
  return attempt == 0 ? path + ".data" : fmt::format("{}.{}.data", path, attempt);
}

bool exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

/// The files of those names that the model now at `path` keeps its data in.
std::vector<std::string> data_files_of(const std::string& path, int attempts) {
  std::vector<std::string> files;
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return files;
  const MappedFile model = map_file(path);
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const std::string name = fs::path(data_path(path, attempt)).filename();
    const std::string reference = field_header(field::entry::kValue, name.size()) + name;
    if (std::string_view(model.bytes.data(), model.bytes.size()).find(reference) !=
        std::string::npos)
      files.push_back(data_path(path, attempt));
  }
  return files;
}

}  // namespace

struct Document::Output {
  Substitute substitute;
  /// The name of the external file. Empty keeps every tensor in the model.
  std::string location;
  Stream model;
  Stream external;

  /// Returns whether they went to the external file.
  bool add_elements(uint32_t number, const TensorData& data) {
    require<FileError>(data.values.defined(), "tensor '{}' has the unsupported type {}", data.name,
                       data_type_name(data.data_type));
    const Tensor values = substitute(data.values);
    require<FileError>(values.shape() == data.values.shape(),
                       "'{}' must keep the shape {} that the graph gives it, got {}", data.name,
                       data.values.shape(), values.shape());
    const Tensor converted = values.detach().to(data.values.dtype());
    const size_t size = byte_count(converted.shape(), converted.dtype());
    if (location.empty() || size < kMinExternalBytes) {
      model.add(field_header(number, size));
      model.add(converted);
      return false;
    }
    external.add(std::string(-external.size % kExternalAlignment, '\0'));
    model.add(external_fields(location, external.size, size));
    external.add(converted);
    return true;
  }
};

void Document::add_bytes(std::string_view fields) {
  if (parts_.empty() || parts_.back().number != 0) parts_.emplace_back();
  parts_.back().bytes += fields;
}

void Document::add_message(uint32_t number, Document content) {
  add_bytes({});
  parts_.back().number = number;
  parts_.back().message = std::move(content);
}

void Document::add_tensor(uint32_t number, std::string_view message, const TensorData& data) {
  namespace f = field::tensor;
  Document tensor;
  bool has_elements = false;
  const auto add_elements = [&](uint32_t elements_number) {
    if (std::exchange(has_elements, true)) return;
    tensor.add_bytes({});
    tensor.parts_.back().number = elements_number;
    tensor.parts_.back().elements = data;
  };
  const DType dtype = data.values.defined() ? data.values.dtype() : bool_;
  for (Message m(message); m.next();) {
    switch (m.number()) {
      // Packed floats are the same bytes as raw ones, so they stay in their field.
      case f::kFloats: add_elements(dtype == float32 ? f::kFloats : f::kRaw); break;
      case f::kDoubles: add_elements(dtype == float64 ? f::kDoubles : f::kRaw); break;
      case f::kRaw:
      case f::kInt32s:
      case f::kInt64s:
      case f::kUInt64s:
      case f::kExternal: add_elements(f::kRaw); break;
      default:
        if (m.number() != f::kLocation || m.integer() == 0) tensor.add_bytes(m.field());
    }
  }
  add_elements(f::kRaw);
  add_message(number, std::move(tensor));
}

void Document::flatten(Output& output) const {
  bool is_external = false;
  for (const Part& part : parts_) {
    output.model.add(part.bytes);
    if (part.elements) {
      is_external = output.add_elements(part.number, *part.elements);
    } else if (part.number != 0) {
      auto& header = std::get<std::string>(output.model.chunks.emplace_back());
      const size_t start = output.model.size;
      part.message.flatten(output);
      header = field_header(part.number, output.model.size - start);
      output.model.size += header.size();
    }
  }
  // It comes last, because the tensor's own bytes may say the opposite.
  if (is_external) output.model.add(external_flag());
}

std::string Document::serialize(Substitute substitute) const {
  Output output{substitute};
  flatten(output);
  output.model.require_within_limit();
  std::string bytes;
  bytes.reserve(output.model.size);
  output.model([&](std::string_view more) { bytes += more; });
  return bytes;
}

void Document::save(const std::string& path, Substitute substitute, bool external_data) const {
  if (!external_data) {
    Output whole{substitute};
    flatten(whole);
    if (whole.model.size <= kMaxMessageBytes) return replace_file(path, whole.model);
  }
  // Two files cannot be replaced at once, so the data takes an unused name, and the earlier model
  // stays whole until the new one is in its place.
  int attempt = 0;
  while (exists(data_path(path, attempt))) ++attempt;
  const std::string data = data_path(path, attempt);
  const std::vector<std::string> superseded = data_files_of(path, attempt + 2);
  Output output{substitute, fs::path(data).filename()};
  flatten(output);
  output.model.require_within_limit();
  if (output.external.size > 0) replace_file(data, output.external);
  std::error_code ignored;
  try {
    replace_file(path, output.model);
  } catch (...) {
    fs::remove(data, ignored);
    throw;
  }
  for (const std::string& file : superseded) {
    if (file != data) fs::remove(file, ignored);
  }
}

}  // namespace tensel::onnx::wire
