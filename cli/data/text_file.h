#pragma once

#include <iconv.h>
#include <zlib.h>

#include <memory>
#include <string>

namespace tensel::cli {

/// Streams a file or a pipe, which may be gzipped, as UTF-8 in which every line ends in "\n".
class TextFile {
 public:
  /// "-" is standard input. With no `encoding`, it is UTF-8 or what a byte-order mark says.
  TextFile(std::string path, const std::string& encoding);

  /// Appends some more of the text. False if there was none left.
  bool read(std::string& text);

 private:
  bool read_bytes();
  std::string decode();

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::unique_ptr<void, int (*)(iconv_t)> decoder_{nullptr, iconv_close};
  std::string undecoded_;
  /// Of the decoded text, before its line ends were changed.
  char last_byte_ = '\n';
};

}  // namespace tensel::cli
