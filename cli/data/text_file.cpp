#include "cli/data/text_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "cli/common/failure.h"
#include "cli/common/text.h"

namespace tensel::cli {

TextFile::TextFile(std::string path, const std::string& encoding)
    : path_(std::move(path)),
      file_(path_ == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path_.c_str(), "rb"),
            gzclose) {
  if (!file_) fail("cannot open {}: {}", path_, std::strerror(errno));
  read_bytes();
  if (undecoded_.starts_with("PK\3\4") || undecoded_.starts_with("\xd0\xcf\x11\xe0"))
    fail("{} is a workbook or an archive, not text; save the table as CSV", path_);
  const bool is_utf16 = undecoded_.starts_with("\xff\xfe") || undecoded_.starts_with("\xfe\xff");
  if (undecoded_.starts_with("\xef\xbb\xbf")) {
    undecoded_.erase(0, 3);
  } else if (is_utf16 || !encoding.empty()) {
    const iconv_t decoder = iconv_open("UTF-8", is_utf16 ? "UTF-16" : encoding.c_str());
    if (reinterpret_cast<intptr_t>(decoder) == -1)
      fail<kBadUsage>("there is no encoding {}; `iconv -l` lists them", quote(encoding));
    decoder_.reset(decoder);
  }
}

bool TextFile::read_bytes() {
  constexpr unsigned kChunk = 1 << 16;
  const size_t kept = undecoded_.size();
  undecoded_.resize(kept + kChunk);
  const int count = gzread(file_.get(), undecoded_.data() + kept, kChunk);
  int status = Z_OK;
  const char* reason = gzerror(file_.get(), &status);
  if (status != Z_OK) fail("cannot read {}", reason);
  undecoded_.resize(kept + count);
  return count > 0;
}

std::string TextFile::decode() {
  if (!decoder_) return std::exchange(undecoded_, {});
  std::string text(4 * undecoded_.size(), '\0');
  char* from = undecoded_.data();
  char* to = text.data();
  size_t unread = undecoded_.size();
  size_t room = text.size();
  // EINVAL is a character whose other bytes are still to come.
  if (iconv(decoder_.get(), &from, &unread, &to, &room) == SIZE_MAX && errno != EINVAL)
    fail("{} has bytes that its encoding lacks; name the right one with --encoding", path_);
  undecoded_.erase(0, undecoded_.size() - unread);
  text.resize(text.size() - room);
  return text;
}

bool TextFile::read(std::string& text) {
  read_bytes();
  const std::string chunk = decode();
  if (chunk.empty()) {
    if (!undecoded_.empty()) fail("{} ends in the middle of a character", path_);
    const bool lacks_line_end = last_byte_ != '\n' && last_byte_ != '\r';
    if (lacks_line_end) text += last_byte_ = '\n';
    return lacks_line_end;
  }
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    if ((start > 0 || last_byte_ == '\r') && chunk[start] == '\n') ++start;
    end = chunk.find('\r', start);
    text.append(chunk, start, end - start);
    if (end != std::string::npos) text += '\n';
  }
  last_byte_ = chunk.back();
  return true;
}

}  // namespace tensel::cli
