#include "onnx/wire/tensor_reader.h"

#include <charconv>
#include <filesystem>

#include "formats/array_bytes.h"
#include "onnx/wire/fields.h"
#include "onnx/wire/message.h"
#include "ops/tensor_impl.h"
#include "tensel/ops/movement.h"

namespace tensel::onnx::wire {
namespace {

namespace fs = std::filesystem;

/// What all of a model's sparse tensors may take once they are dense.
constexpr size_t kMaxSparseBytes = size_t{1} << 30;
/// Tensors may share external data, but each gets a copy of it.
constexpr size_t kMaxExternalCopies = 32;

Tensor copy_bytes(std::string_view bytes, const Shape& shape, DType dtype) {
  // In the machine's byte order they are only read.
  return copy_array({const_cast<char*>(bytes.data()), bytes.size()}, shape, dtype,
                    std::endian::little);
}

size_t parse_size(std::string_view key, std::string_view text) {
  size_t value = 0;
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  require<FileError>(result.ec == std::errc() && result.ptr == end,
                     "the {} of external data must be a number, got '{}'", key, text);
  return value;
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// Links may lead to the folder that the model's own link leads to, as in a download cache.
fs::path resolve_beside(const fs::path& model, const fs::path& location) {
  constexpr std::string_view kOutside = "it lies outside the model's folder";
  require<FileError>(!location.native().contains('\0'), "its name holds a null character");
  require<FileError>(location.is_relative() && !std::ranges::contains(location, ".."), kOutside);
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model, error).parent_path(), error);
  const fs::path file = fs::canonical(folder / location, error);
  require<FileError>(!error, "cannot open it: {}", error.message());
  require<FileError>(
      lies_in(file, folder) || lies_in(file, fs::canonical(model, error).parent_path()), kOutside);
  return file;
}

}  // namespace

struct TensorReader::Fields {
  std::vector<int64_t> dims;
  std::optional<std::string_view> raw;
  std::string reals;
  std::vector<int64_t> integers;
  /// The number of the field that filled one of those two.
  uint32_t typed_field = 0;
  bool is_external = false;
  std::map<std::string_view, std::string_view> external;
};

const MappedFile& TensorReader::external_file(const std::string& location) {
  const std::string path = resolve_beside(path_.value_or(""), location);
  auto found = files_.find(path);
  if (found == files_.end()) {
    found = files_.emplace(path, map_file(path)).first;
    external_file_bytes_ += found->second.bytes.size();
  }
  return found->second;
}

std::string_view TensorReader::external_bytes(const Fields& fields, size_t expected) {
  std::string location;
  size_t offset = 0;
  size_t length = expected;
  for (const auto& [key, value] : fields.external) {
    if (key == "location") location = value;
    if (key == "offset") offset = parse_size(key, value);
    if (key == "length") length = parse_size(key, value);
  }
  require<FileError>(path_.has_value(),
                     "its data is in the file '{}', so the model must be loaded by its path",
                     location);
  const std::span<const char> bytes =
      naming_file("external data", location, [&] { return external_file(location).bytes; });
  require<FileError>(offset <= bytes.size() && length <= bytes.size() - offset,
                     "external data: '{}' is cut short: it has {} bytes, not {} from offset {}",
                     location, bytes.size(), length, offset);
  external_bytes_read_ += length;
  require<FileError>(external_bytes_read_ <= kMaxExternalCopies * external_file_bytes_,
                     "external data: tensors may take at most {} times the {} bytes of its files",
                     kMaxExternalCopies, external_file_bytes_);
  return {bytes.data() + offset, length};
}

Tensor TensorReader::decode(const Fields& fields, DType dtype) {
  namespace f = field::tensor;
  const Shape shape = fields.dims;
  const size_t size = byte_count(shape, dtype);
  if (fields.is_external) return copy_bytes(external_bytes(fields, size), shape, dtype);
  if (fields.raw) return copy_bytes(*fields.raw, shape, dtype);

  uint32_t expected = f::kInt32s;
  if (dtype == float32) expected = f::kFloats;
  if (dtype == float64) expected = f::kDoubles;
  if (dtype == int64) expected = f::kInt64s;
  if (dtype == uint32 || dtype == uint64) expected = f::kUInt64s;
  require<FileError>(fields.typed_field == 0 || fields.typed_field == expected,
                     "its elements are not of its type {}", dtype);
  std::string bytes = fields.reals;
  for (const int64_t& value : fields.integers)
    bytes.append(reinterpret_cast<const char*>(&value), element_size(dtype));
  return copy_bytes(bytes, shape, dtype);
}

TensorData TensorReader::read(std::string_view message) {
  namespace f = field::tensor;
  TensorData data;
  Fields fields;
  for (Message m(message); m.next();) {
    switch (m.number()) {
      case f::kDims: m.append_to(fields.dims); break;
      case f::kDataType: data.data_type = static_cast<int32_t>(m.integer()); break;
      case f::kName: data.name = m.text(); break;
      case f::kRaw: fields.raw = m.bytes(); break;
      case f::kLocation: fields.is_external = m.integer() == 1; break;
      case f::kSegment: fail<FileError>("tensors in segments are not supported");
      case f::kFloats:
      case f::kDoubles:
        fields.typed_field = m.number();
        fields.reals += m.fixed(m.number() == f::kFloats ? 4 : 8);
        break;
      case f::kInt32s:
      case f::kInt64s:
      case f::kUInt64s:
        fields.typed_field = m.number();
        m.append_to(fields.integers);
        break;
      case f::kExternal: fields.external.insert(read_entry(m.bytes())); break;
      default: break;
    }
  }
  if (const std::optional<DType> dtype = to_dtype(data.data_type))
    data.values = naming_file("tensor", data.name, [&] { return decode(fields, *dtype); });
  const bool is_kept_twice = data.values.defined() && data.values.numel() > 0 &&
                             (fields.raw || is_floating_point(data.values.dtype()));
  if (fields.is_external || is_kept_twice) stored_.push_back({message, data});
  return data;
}

TensorData TensorReader::read_sparse(std::string_view message) {
  TensorData data;
  Tensor indices;
  std::vector<int64_t> dims;
  for (Message m(message); m.next();) {
    if (m.number() == field::sparse::kValues) data = read(m.bytes());
    if (m.number() == field::sparse::kIndices) indices = read(m.bytes()).values;
    if (m.number() == field::sparse::kDims) m.append_to(dims);
  }
  if (!data.values.defined()) return data;
  data.values = naming_file("sparse tensor", data.name, [&] {
    const Shape shape = dims;
    const int64_t count = data.values.numel();
    sparse_bytes_ += byte_count(shape, data.values.dtype());
    require<FileError>(sparse_bytes_ <= kMaxSparseBytes,
                       "sparse tensors may take at most {} bytes as dense ones", kMaxSparseBytes);
    const bool is_linear = indices.defined() && indices.shape() == Shape{count};
    require<FileError>(
        is_linear || (indices.defined() && indices.shape() == Shape{count, std::ssize(dims)}),
        "its indices do not match its {} values", count);
    const Shape bounds = is_linear ? Shape{shape.product()} : shape;
    const std::vector<int64_t> coordinates = indices.to_vector<int64_t>();
    std::vector<int64_t> positions(count);
    for (size_t i = 0; i < coordinates.size(); ++i) {
      const int64_t bound = bounds[i % bounds.size()];
      require<FileError>(coordinates[i] >= 0 && coordinates[i] < bound,
                         "index {} is outside shape {}", coordinates[i], shape);
      int64_t& position = positions[i / bounds.size()];
      position = position * bound + coordinates[i];
    }
    return scatter(zeros({shape.product()}, data.values.dtype()), 0, tensor(positions),
                   data.values.flatten())
        .reshape(shape);
  });
  impl_of(data.values).storage->is_constant = true;
  return data;
}

}  // namespace tensel::onnx::wire
