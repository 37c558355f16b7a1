#include "formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

namespace tensel {
namespace {

/// zlib's largest window, with a gzip header and checksum.
constexpr int kGzipWindow = MAX_WBITS + 16;
constexpr int kDefaultMemoryLevel = 8;
/// Deflate spends at least 2 bits on 258 bytes.
constexpr size_t kMaxRatio = 1032;
/// zlib counts in 32 bits, so it gets its work in pieces.
constexpr size_t kPiece = size_t{1} << 20;

/// Runs `process` on the start of `input`, drops what it used, and shrinks `output` to the rest.
int advance(z_stream& stream, std::string_view& input, std::span<char>& output,
            FunctionRef<int()> process) {
  const size_t offered = std::min(input.size(), kPiece);
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(offered);
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = static_cast<uInt>(output.size());
  const int status = process();
  input.remove_prefix(offered - stream.avail_in);
  output = output.last(stream.avail_out);
  return status;
}

std::shared_ptr<z_stream> new_stream(int (*end)(z_stream*)) {
  return {new z_stream{}, [end](z_stream* stream) {
            end(stream);
            delete stream;
          }};
}

}  // namespace

GzipReader::GzipReader(std::string_view input) : input_(input), max_output_(input.size()) {
  if (!input.starts_with("\x1f\x8b")) return;
  max_output_ *= kMaxRatio;
  stream_ = new_stream(inflateEnd);
  require<MemoryError>(inflateInit2(stream_.get(), kGzipWindow) == Z_OK, "gzip: out of memory");
}

size_t GzipReader::inflate_into(std::span<char> output) {
  const size_t size = output.size();
  while (!output.empty() && !finished_) {
    const int status =
        advance(*stream_, input_, output, [&] { return inflate(stream_.get(), Z_NO_FLUSH); });
    require<FileError>(status != Z_BUF_ERROR, "the compressed data is cut short");
    require<FileError>(status == Z_OK || status == Z_STREAM_END,
                       "the compressed data is damaged: {}",
                       stream_->msg != nullptr ? stream_->msg : zError(status));
    if (status == Z_STREAM_END) {
      // Another member may follow.
      finished_ = input_.empty();
      inflateReset(stream_.get());
    }
  }
  return size - output.size();
}

std::string GzipReader::read(size_t count) {
  std::string bytes;
  if (!stream_) {
    bytes = input_.substr(0, count);
    input_.remove_prefix(bytes.size());
    return bytes;
  }
  while (bytes.size() < count && !finished_) {
    const size_t filled = bytes.size();
    bytes.resize(filled + std::min(count - filled, kPiece));
    bytes.resize(filled + inflate_into(std::span(bytes).subspan(filled)));
  }
  return bytes;
}

void write_gzipped(WriteBytes write, std::string_view bytes) {
  const std::shared_ptr<z_stream> stream = new_stream(deflateEnd);
  require<MemoryError>(deflateInit2(stream.get(), Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow,
                                    kDefaultMemoryLevel, Z_DEFAULT_STRATEGY) == Z_OK,
                       "gzip: out of memory");
  std::string buffer(kPiece, '\0');
  for (int status = Z_OK; status != Z_STREAM_END;) {
    std::span<char> unused(buffer);
    const int flush = bytes.size() <= kPiece ? Z_FINISH : Z_NO_FLUSH;
    status = advance(*stream, bytes, unused, [&] { return deflate(stream.get(), flush); });
    require<FileError>(status == Z_OK || status == Z_STREAM_END, "cannot compress: {}",
                       zError(status));
    write({buffer.data(), buffer.size() - unused.size()});
  }
}

}  // namespace tensel
