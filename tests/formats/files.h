#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tensel/tensel.h"

namespace tensel {

inline constexpr DType kAllDTypes[] = {bool_, uint8, uint16,  uint32,   uint64,  int8,   int16,
                                       int32, int64, float16, bfloat16, float32, float64};

/// Gives each test an empty folder.
class FileTest : public testing::Test {
 protected:
  FileTest() {
    if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make " + folder);
    path = folder + "/file";
  }
  ~FileTest() override { std::filesystem::remove_all(folder); }

  void write(const std::string& bytes) const {
    std::filesystem::remove(path);
    std::ofstream(path, std::ios::binary) << bytes;
  }

  std::string content() const {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  /// Loading `bytes` must give a FileError with the path and `reason`.
  template <class Load>
  void expect_refusal(Load load, const std::string& bytes, const std::string& reason) const {
    write(bytes);
    EXPECT_THAT([&] { load(path); }, testing::ThrowsMessage<FileError>(testing::AllOf(
                                         testing::HasSubstr(path), testing::HasSubstr(reason))));
  }

  /// Every cut of a good file is refused, and no changed byte does worse than that.
  template <class Load>
  void expect_damage_is_caught(Load load, const std::string& good) const {
    for (size_t i = 0; i < good.size(); ++i) {
      expect_refusal(load, good.substr(0, i), "");
      for (const char byte : {'\0', '9', '\xff'}) {
        write(std::string(good).replace(i, 1, 1, byte));
        try {
          load(path);
        } catch (const FileError& error) {
          EXPECT_THAT(error.what(), testing::HasSubstr(path));
        }
      }
    }
    expect_refusal(load, good + 'x', "");
  }

  std::string folder = testing::TempDir() + "tensel-XXXXXX";
  std::string path;
};

/// A scalar, an empty tensor, a vector and a view with odd strides.
inline std::vector<Tensor> samples(DType dtype) {
  const Tensor values = (arange(24) % 5).to(dtype);
  return {values[3], empty({2, 0}, dtype), values,
          values.reshape({2, 3, 4}).permute({2, 0, 1}).slice(0, {}, {}, -2)};
}

inline void expect_same(const Tensor& actual, const Tensor& expected) {
  EXPECT_EQ(actual.dtype(), expected.dtype());
  EXPECT_EQ(actual.shape(), expected.shape());
  EXPECT_EQ(actual.to_vector<double>(), expected.to_vector<double>());
}

}  // namespace tensel
