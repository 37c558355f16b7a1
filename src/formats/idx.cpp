#include "formats/array_bytes.h"
#include "formats/gzip.h"
#include "tensel/formats/arrays.h"

// Two zero bytes, the dtype, the rank, a 32-bit size for each dimension, and the elements. All
// numbers are big-endian.

namespace tensel::idx {
namespace {

constexpr DTypeCode<char> kDTypes[] = {{uint8, 0x08}, {int8, 0x09},    {int16, 0x0B},
                                       {int32, 0x0C}, {float32, 0x0D}, {float64, 0x0E}};

Tensor read(GzipReader& reader) {
  const auto next_word = [&] {
    std::string word = reader.read(4);
    require<FileError>(word.size() == 4, "the header is cut short");
    return word;
  };
  const std::string magic = next_word();
  const std::optional<DType> dtype = dtype_for(kDTypes, magic[2]);
  require<FileError>(magic[0] == 0 && magic[1] == 0 && dtype,
                     "it is not an IDX file: the magic number is {:#010x}",
                     read_integer(magic, std::endian::big));
  Shape shape;
  for (int i = 0; i < static_cast<uint8_t>(magic[3]); ++i) {
    shape.push_back(static_cast<int64_t>(read_integer(next_word(), std::endian::big)));
  }
  const size_t size = byte_count(shape, *dtype);
  require<FileError>(
      size <= reader.max_output(),
      "the data is cut short: {} of shape {} takes {} bytes, more than the file can hold", *dtype,
      shape, size);
  std::string bytes = reader.read(size);
  // Reading to the end also verifies a gzipped file's checksum.
  require<FileError>(reader.read(1).empty(), "there is more data than {} of shape {} takes", *dtype,
                     shape);
  return copy_array(bytes, shape, *dtype, std::endian::big);
}

}  // namespace

Tensor load(const std::string& path) {
  return naming_file("idx::load", path, [&] {
    const MappedFile file = map_file(path);
    GzipReader reader({file.bytes.data(), file.bytes.size()});
    return read(reader);
  });
}

void save(const Tensor& tensor, const std::string& path) {
  std::string bytes{0, 0, code_for("idx::save", kDTypes, tensor.dtype()),
                    static_cast<char>(tensor.dim())};
  for (const int64_t size : tensor.shape()) {
    require<ShapeError>(size <= UINT32_MAX, "idx::save: each size must fit in 32 bits, got {}",
                        tensor.shape());
    bytes += integer_bytes(static_cast<uint64_t>(size), 4, std::endian::big);
  }
  const size_t header_size = bytes.size();
  write_array([&](std::string_view elements) { bytes += elements; }, tensor);
  swap_byte_order(std::span(bytes).subspan(header_size), tensor.dtype());
  naming_file("idx::save", path, [&] {
    replace_file(path, [&](WriteBytes write) {
      path.ends_with(".gz") ? write_gzipped(write, bytes) : write(bytes);
    });
  });
}

}  // namespace tensel::idx
