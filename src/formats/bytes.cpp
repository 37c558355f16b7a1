#include "tensel/formats/bytes.h"

#include "formats/file.h"

namespace tensel {

void save_bytes(std::string_view bytes, const std::string& path) {
  naming_file("save", path, [&] { replace_file(path, [&](WriteBytes write) { write(bytes); }); });
}

}  // namespace tensel
