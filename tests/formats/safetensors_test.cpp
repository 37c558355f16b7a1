#include "formats/files.h"

namespace tensel {
namespace {

using namespace std::string_literals;

class Safetensors : public FileTest {
 protected:
  static std::string file(const std::string& header, const std::string& data) {
    const uint64_t size = header.size();
    return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
  }
  static std::string entry(const char* name, const char* dtype, const char* shape,
                           const char* offsets) {
    return "\""s + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape +
           R"(],"data_offsets":[)" + offsets + "]}";
  }
  void refuses(const std::string& members, const std::string& data, const char* reason) const {
    expect_refusal(safetensors::load, file('{' + members + '}', data), reason);
  }
};

TEST_F(Safetensors, ReadsBackWhatItWritesInOrder) {
  StateDict tensors;
  for (const DType dtype : kAllDTypes) {
    for (const Tensor& sample : samples(dtype))
      tensors.insert("\"ü\n" + std::to_string(tensors.size()), sample);
  }
  const safetensors::Metadata metadata{{"z", "line\n\"quoted\""}, {"dtype", ""}};
  safetensors::save(tensors, path, metadata);
  const safetensors::Contents loaded = safetensors::load_with_metadata(path);
  EXPECT_EQ(loaded.metadata, metadata);
  ASSERT_EQ(loaded.tensors.size(), tensors.size());
  auto expected = tensors.begin();
  for (const auto& [name, tensor] : loaded.tensors) {
    EXPECT_EQ(name, expected->first);
    expect_same(tensor, (expected++)->second);
  }
  safetensors::save({}, path);
  EXPECT_TRUE(safetensors::load(path).empty());
}

TEST_F(Safetensors, TensorsAreWritableAndOutliveTheirFile) {
  safetensors::save({{"a", arange(5000)}}, path);
  const std::string before = content();
  const Tensor loaded = safetensors::load(path).at("a");
  loaded[0].fill_(7);
  EXPECT_EQ(content(), before);
  safetensors::save({{"b", loaded}}, path);
  EXPECT_EQ(safetensors::load(path).at("b").get<int>({0}), 7);
  std::filesystem::remove(path);
  EXPECT_EQ(loaded.get<int>({4999}), 4999);
}

TEST_F(Safetensors, ReadsUnalignedAndUnorderedData) {
  for (const char* padding : {"", " ", "  ", "   "}) {
    write(file(R"({"__metadata__":null,)" + entry("f", "F32", "", "1,5") + ',' +
                   entry("b", "BOOL", "1", "0,1") + '}' + padding,
               "\2\0\0\xC0\x3F"s));
    const StateDict loaded = safetensors::load(path);
    expect_same(loaded.at("f"), full({}, 1.5));
    expect_same(loaded.at("b").sum(), full({}, 1));
  }
}

TEST_F(Safetensors, RefusesInconsistentFiles) {
  const std::string a = entry("a", "U8", "2", "0,2");
  refuses(a + ',' + a, "12", "twice");
  refuses(a + ',' + entry("b", "U8", "2", "1,3"), "123", "overlap");
  refuses(entry("a", "U8", "1", "1,2"), "12", "gaps");
  refuses(entry("a", "U8", "0", "2,0"), "", "rising");
  refuses(entry("a", "F32", "2", "0,4"), "1234", "takes 8 bytes");
  refuses(entry("a", "F8_E4M3", "1", "0,1"), "1", "F8_E4M3");
  refuses(entry("a", "U8", "-1", "0,1"), "1", "'shape'");
  refuses(entry("a", "U8", "1.0", "0,1"), "1", "'shape'");
  refuses(entry("a", "U8", "[1]", "0,1"), "1", "'shape'");
  refuses(entry("a", "U8", "4294967296,4294967296", "0,0"), "", "4294967296");
  refuses(entry("a", "U8", "1", "0,18446744073709551615"), "1", "'data_offsets'");
  refuses(R"("a":{"dtype":"U8"})", "", "must have");
  refuses(R"("__metadata__":{"k":1})", "", "'k'");
  expect_refusal(safetensors::load, file("[]", ""), "object");
  expect_refusal(safetensors::load, file("{} x", ""), "JSON");
  expect_refusal(safetensors::load, "version https://git-lfs", "not a safetensors file");
  expect_damage_is_caught(safetensors::load, file(R"({"__metadata__":{"k":"v"},)" + a + '}', "12"));
}

TEST_F(Safetensors, RefusesToWriteWhatCouldNotBeRead) {
  EXPECT_THROW(safetensors::save({{"__metadata__", ones({})}}, path), ValueError);
  EXPECT_THROW(safetensors::save({{"\xFF", ones({})}}, path), ValueError);
  EXPECT_THROW(safetensors::save({}, path, {{"k", "1"}, {"k", "2"}}), ValueError);
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

}  // namespace
}  // namespace tensel
