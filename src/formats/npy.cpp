#include <charconv>

#include "formats/array_bytes.h"
#include "tensel/formats/arrays.h"

namespace tensel::npy {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
/// The magic string and the two bytes of the version.
constexpr size_t kPrefixSize = kMagic.size() + 2;
constexpr size_t kAlignment = 64;

constexpr DTypeCode<std::string_view> kDTypes[] = {
    {bool_, "b1"},  {uint8, "u1"},   {uint16, "u2"},  {uint32, "u4"},
    {uint64, "u8"}, {int8, "i1"},    {int16, "i2"},   {int32, "i4"},
    {int64, "i8"},  {float16, "f2"}, {float32, "f4"}, {float64, "f8"}};

struct Header {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

/// Reads the Python dictionary that describes the array.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    sequence("{", "}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        require<FileError>(!accept("["), "arrays of records are not supported");
        header.descr = string();
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!*header.fortran_order) expect("False");
      } else {
        require<FileError>(key == "shape", "the header has an unknown key '{}'", key);
        Shape& shape = header.shape.emplace();
        sequence("(", ")", [&] { shape.push_back(integer()); });
      }
    });
    skip_space();
    require<FileError>(rest_.empty() && header.descr && header.fortran_order && header.shape,
                       "the header must hold descr, fortran_order and shape, and nothing else");
    return header;
  }

 private:
  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    require<FileError>(accept(token), "the header is malformed: expected '{}'", token);
  }

  void sequence(std::string_view open, std::string_view close, FunctionRef<void()> item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  /// Only short, printable strings have a meaning here, and only those are fit for a message.
  std::string_view string() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = rest_.substr(0, std::min<size_t>(rest_.find(quote), 32));
    require<FileError>(std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }),
                       "the header is malformed: a string holds bytes that are not text");
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  int64_t integer() {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    require<FileError>(error == std::errc(), "the header is malformed: expected a size");
    rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
    accept("L");  // Python 2 wrote this.
    return value;
  }

  std::string_view rest_;
};

Tensor read(std::span<char> bytes) {
  const auto take = [&](uint64_t size) {
    require<FileError>(size <= bytes.size(), "the header is cut short");
    return std::exchange(bytes, bytes.subspan(size)).first(size);
  };
  require<FileError>(std::string_view(bytes.data(), bytes.size()).starts_with(kMagic),
                     "it does not begin as a .npy file does");
  const std::span<char> prefix = take(kPrefixSize);
  const int major = static_cast<uint8_t>(prefix[kMagic.size()]);
  const int minor = static_cast<uint8_t>(prefix[kMagic.size() + 1]);
  require<FileError>(major >= 1 && major <= 3 && minor == 0,
                     "the version must be 1.0, 2.0 or 3.0, got {}.{}", major, minor);
  const std::span<char> text = take(read_integer(take(major == 1 ? 2 : 4), std::endian::little));
  const Header header = HeaderParser({text.data(), text.size()}).parse();

  std::string_view code = *header.descr;
  const std::endian order = code.starts_with('>') ? std::endian::big : std::endian::little;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const std::optional<DType> dtype = dtype_for(kDTypes, code);
  require<FileError>(dtype.has_value(), "the dtype '{}' is not supported", *header.descr);

  Shape shape = *header.shape;
  if (!*header.fortran_order) return copy_array(bytes, shape, *dtype, order);
  require_byte_count(shape, *dtype, bytes.size());
  std::ranges::reverse(shape);
  Dims reversed;
  for (size_t i = shape.size(); i-- > 0;) reversed.push_back(static_cast<int64_t>(i));
  return copy_array(bytes, shape, *dtype, order).permute(reversed);
}

}  // namespace

Tensor load(const std::string& path) {
  return naming_file("npy::load", path, [&] { return read(map_file(path).bytes); });
}

void save(const Tensor& tensor, const std::string& path) {
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   element_size(tensor.dtype()) == 1 ? '|' : '<',
                                   code_for("npy::save", kDTypes, tensor.dtype()),
                                   comma_separated(tensor.shape()), tensor.dim() == 1 ? "," : "");
  header.append(kAlignment - 1 - (kPrefixSize + 2 + header.size()) % kAlignment, ' ') += '\n';
  naming_file("npy::save", path, [&] {
    replace_file(path, [&](WriteBytes write) {
      write(std::string(kMagic) + '\1' + '\0' +
            integer_bytes(header.size(), 2, std::endian::little) + header);
      write_array(write, tensor);
    });
  });
}

}  // namespace tensel::npy
