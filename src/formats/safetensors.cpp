#include "tensel/formats/safetensors.h"

#include <nlohmann/json.hpp>
#include <set>
#include <unordered_set>

#include "formats/array_bytes.h"

// The header's size in 8 bytes, the header in JSON, and the tensors' bytes with no gaps.

namespace tensel::safetensors {
namespace {

using Json = nlohmann::json;

constexpr size_t kPrefixSize = 8;
/// The format's own limit.
constexpr size_t kMaxHeaderSize = 100'000'000;
constexpr std::string_view kMetadataKey = "__metadata__";

constexpr DTypeCode<std::string_view> kDTypes[] = {
    {bool_, "BOOL"},    {uint8, "U8"},    {uint16, "U16"}, {uint32, "U32"}, {uint64, "U64"},
    {int8, "I8"},       {int16, "I16"},   {int32, "I32"},  {int64, "I64"},  {float16, "F16"},
    {bfloat16, "BF16"}, {float32, "F32"}, {float64, "F64"}};

struct Record {
  std::string name;
  std::optional<DType> dtype = {};
  std::optional<Shape> shape = {};
  Dims offsets = {};
};

/// Takes the JSON parser's events. It refuses whatever the format has no place for as soon as it
/// comes, so no header can make it build a large tree.
class HeaderReader final : public Json::json_sax_t {
 public:
  std::vector<Record> records;
  Metadata metadata;

  bool start_object(size_t /*size*/) override {
    expect(depth_ < 2);
    if (++depth_ == 2 && !in_metadata()) records.push_back({entry_});
    return true;
  }

  bool key(std::string& text) override {
    if (depth_ == 1) fields_.clear();
    require<FileError>((depth_ == 1 ? entries_ : fields_).insert(text).second,
                       "the header has the key '{}' twice", text);
    (depth_ == 1 ? entry_ : field_) = text;
    return true;
  }

  bool string(std::string& text) override {
    expect(depth_ == 2 && (in_metadata() || field_ == "dtype"));
    if (in_metadata()) {
      metadata.emplace_back(field_, text);
      return true;
    }
    records.back().dtype = dtype_for(kDTypes, text);
    require<FileError>(records.back().dtype.has_value(), "'{}' has the unsupported dtype '{}'",
                       entry_, text);
    return true;
  }

  bool start_array(size_t /*size*/) override {
    expect(depth_ == 2 && !in_metadata() && (field_ == "shape" || field_ == "data_offsets"));
    numbers_ = field_ == "shape" ? &records.back().shape.emplace() : &records.back().offsets;
    ++depth_;
    return true;
  }

  bool number_unsigned(uint64_t value) override {
    expect(depth_ == 3 && value <= INT64_MAX);
    numbers_->push_back(static_cast<int64_t>(value));
    return true;
  }

  bool end_array() override { return end_object(); }
  bool end_object() override {
    if (depth_ == 2 && !in_metadata()) {
      const Record& record = records.back();
      require<FileError>(record.dtype && record.shape && record.offsets.size() == 2 &&
                             record.offsets[0] <= record.offsets[1],
                         "'{}' must have a dtype, a shape and two rising data_offsets",
                         record.name);
    }
    --depth_;
    return true;
  }

  bool null() override { return expect(depth_ == 1 && in_metadata()); }
  bool boolean(bool /*value*/) override { return expect(false); }
  bool number_integer(int64_t /*value*/) override { return expect(false); }
  bool number_float(double /*value*/, const std::string& /*text*/) override {
    return expect(false);
  }
  bool binary(Json::binary_t& /*value*/) override { return expect(false); }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    fail<FileError>("the header is not valid JSON, at its byte {}", position);
  }

 private:
  bool in_metadata() const { return entry_ == kMetadataKey; }

  bool expect(bool holds) const {
    if (holds) return true;
    require<FileError>(depth_ > 0, "the header must be a JSON object");
    fail<FileError>("the header has an unexpected value for '{}'{}", entry_,
                    depth_ > 1 ? ", in '" + field_ + "'" : "");
  }

  int depth_ = 0;
  std::string entry_;
  std::string field_;
  // Not hash sets, which take as long to clear as they once were large.
  std::set<std::string> entries_;
  std::set<std::string> fields_;
  Dims* numbers_ = nullptr;
};

Tensor tensor_at(const MappedFile& file, std::span<char> bytes, const Shape& shape, DType dtype) {
  require_byte_count(shape, dtype, bytes.size());
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % element_size(dtype) == 0;
  if (!aligned || dtype == bool_ || bytes.empty())
    return copy_array(bytes, shape, dtype, std::endian::little);
  return from_blob(bytes.data(), shape, dtype, {.owner = file.owner});
}

Contents read(const MappedFile& file) {
  require<FileError>(file.bytes.size() >= kPrefixSize, "it is cut short: it has {} bytes",
                     file.bytes.size());
  const uint64_t header_size = read_integer(file.bytes.first(kPrefixSize), std::endian::little);
  require<FileError>(header_size <= kMaxHeaderSize,
                     "it is not a safetensors file: a header has at most {} bytes, got {}",
                     kMaxHeaderSize, header_size);
  const std::span<char> rest = file.bytes.subspan(kPrefixSize);
  require<FileError>(header_size <= rest.size(),
                     "the header is cut short: it takes {} bytes, got {}", header_size,
                     rest.size());
  HeaderReader header;
  Json::sax_parse(rest.data(), rest.data() + header_size, &header);

  std::vector<const Record*> by_offset;
  for (const Record& record : header.records) by_offset.push_back(&record);
  std::ranges::sort(by_offset, {}, [](const Record* record) {
    return std::pair(record->offsets[0], record->offsets[1]);
  });
  int64_t end = 0;
  for (const Record* record : by_offset) {
    require<FileError>(record->offsets[0] == end,
                       "tensors must not overlap or leave gaps: '{}' starts at {}, not {}",
                       record->name, record->offsets[0], end);
    end = record->offsets[1];
  }
  const std::span<char> data = rest.subspan(header_size);
  require<FileError>(static_cast<size_t>(end) == data.size(), "{}the tensors take {} bytes, got {}",
                     static_cast<size_t>(end) > data.size() ? "the data is cut short: " : "", end,
                     data.size());

  Contents contents{{}, std::move(header.metadata)};
  for (const Record& record : header.records) {
    const auto bytes = data.first(static_cast<size_t>(record.offsets[1]))
                           .subspan(static_cast<size_t>(record.offsets[0]));
    contents.tensors.insert(record.name, naming_file("tensor", record.name, [&] {
                              return tensor_at(file, bytes, *record.shape, *record.dtype);
                            }));
  }
  return contents;
}

std::string quote(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    fail<ValueError>("safetensors::save: names and metadata must be UTF-8, got {}",
                     Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
  }
}

void append_member(std::string& members, const std::string& key, const std::string& value) {
  members += fmt::format("{}{}:{}", members.empty() ? "" : ",", quote(key), value);
}

std::string metadata_object(const Metadata& metadata) {
  std::unordered_set<std::string_view> keys;
  std::string members;
  for (const auto& [key, value] : metadata) {
    require<ValueError>(keys.insert(key).second,
                        "safetensors::save: metadata keys must differ, got '{}' twice", key);
    append_member(members, key, quote(value));
  }
  return '{' + members + '}';
}

}  // namespace

Contents load_with_metadata(const std::string& path) {
  return naming_file("safetensors::load", path, [&] { return read(map_file(path)); });
}

StateDict load(const std::string& path) { return load_with_metadata(path).tensors; }

void save(const StateDict& tensors, const std::string& path, const Metadata& metadata) {
  require<ValueError>(!tensors.contains(kMetadataKey),
                      "safetensors::save: the name '{}' is reserved", kMetadataKey);
  // The header keeps the caller's order. The data has the widest dtypes first, which aligns all.
  std::vector<Tensor> in_data_order;
  std::vector<size_t> offsets(tensors.size());
  size_t end = 0;
  for (const size_t width : {8U, 4U, 2U, 1U}) {
    auto offset = offsets.begin();
    for (const auto& [name, tensor] : tensors) {
      if (element_size(tensor.dtype()) == width) {
        *offset = std::exchange(end, end + byte_count(tensor.shape(), tensor.dtype()));
        in_data_order.push_back(tensor);
      }
      ++offset;
    }
  }

  std::string members;
  if (!metadata.empty())
    append_member(members, std::string(kMetadataKey), metadata_object(metadata));
  auto offset = offsets.begin();
  for (const auto& [name, tensor] : tensors) {
    append_member(
        members, name,
        fmt::format(R"({{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})",
                    code_for("safetensors::save", kDTypes, tensor.dtype()), tensor.shape(), *offset,
                    *offset + byte_count(tensor.shape(), tensor.dtype())));
    ++offset;
  }
  std::string header = '{' + members + '}';
  constexpr size_t kAlignment = 64;
  header.append(kAlignment - 1 - (kPrefixSize + header.size() - 1) % kAlignment, ' ');
  require<ValueError>(header.size() <= kMaxHeaderSize,
                      "safetensors::save: a header has at most {} bytes, got {}", kMaxHeaderSize,
                      header.size());

  naming_file("safetensors::save", path, [&] {
    replace_file(path, [&](WriteBytes write) {
      write(integer_bytes(header.size(), kPrefixSize, std::endian::little) + header);
      for (const Tensor& tensor : in_data_order) write_array(write, tensor);
    });
  });
}

}  // namespace tensel::safetensors
