#include "support.h"
#include "tensel/formats/arrays.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tensel;
  fuzz::allowing<FileError, MemoryError>(
      [&] { fuzz::read_all(npy::load(fuzz::as_file({data, size}))); });
  return 0;
}
