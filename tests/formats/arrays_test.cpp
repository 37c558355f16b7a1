#include "formats/files.h"

namespace tensel {
namespace {

using namespace std::string_literals;

class Npy : public FileTest {
 protected:
  static std::string file(const std::string& header, const std::string& data, char version = 1) {
    return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
           std::string(version == 1 ? 1 : 3, '\0') + header + data;
  }
  static std::string header(const std::string& descr, const std::string& shape) {
    return "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", }";
  }
};

TEST_F(Npy, ReadsBackWhatItWrites) {
  for (const DType dtype : kAllDTypes) {
    if (dtype == bfloat16) continue;
    for (const Tensor& sample : samples(dtype)) {
      npy::save(sample, path);
      expect_same(npy::load(path), sample);
    }
  }
  EXPECT_THROW(npy::save(zeros({1}, bfloat16), path), TypeError);
}

TEST_F(Npy, WritesTheBytesThatNumPyWrites) {
  npy::save(tensor({1, 258}, int16), path);
  EXPECT_EQ(content(), file(header("'<i2'", "(2,)") + std::string(60, ' ') + '\n', "\1\0\2\1"s));
}

TEST_F(Npy, ReadsEveryVersionByteOrderAndLayout) {
  for (const char version : {'\1', '\2', '\3'}) {
    write(file(R"({"shape":(2L,3L),"fortran_order":True,"descr":">i2"})",
               "\0\1\0\2\0\3\0\4\0\5\1\0"s, version));
    expect_same(npy::load(path), tensor({{1, 3, 5}, {2, 4, 256}}, int16));
  }
  write(file(header("'|b1'", "(3,)"), "\0\1\7"s));
  expect_same(npy::load(path).sum(), full({}, 2));
}

TEST_F(Npy, RefusesWhatItCannotRead) {
  expect_refusal(npy::load, "PK\3\4 a zip file", "does not begin");
  expect_refusal(npy::load, file(header("'<f4'", "()"), "1234", 4), "version");
  expect_refusal(npy::load, file(header("'|O'", "()"), ""), "'|O' is not supported");
  expect_refusal(npy::load, file(header("[('a', '<f4')]", "()"), "1234"), "records");
  expect_refusal(npy::load, file(header("'<f4'", "(-1,)"), ""), "-1");
  expect_refusal(npy::load, file(header("'<f4'", "(1000000, 1000000)"), "1234"), "cut short");
  expect_refusal(npy::load, file(header("'<f4'", "(4294967296, 4294967296)"), ""), "4294967296");
  expect_refusal(npy::load, file("{'descr': '<f4'}", "1234"), "must hold");
  expect_damage_is_caught(npy::load, file(header("'>f4'", "(2, 1)"), "12345678"));
}

using Idx = FileTest;

TEST_F(Idx, ReadsBackWhatItWrites) {
  for (const std::string& name : {path, path + ".gz"}) {
    for (const DType dtype : {uint8, int8, int16, int32, float32, float64}) {
      for (const Tensor& sample : samples(dtype)) {
        idx::save(sample, name);
        expect_same(idx::load(name), sample);
      }
    }
  }
  const Tensor large = randint(0, 256, {2'200'000}).to(uint8);
  idx::save(large, path + ".gz");
  EXPECT_TRUE(equal(idx::load(path + ".gz"), large));
  EXPECT_THROW(idx::save(arange(2), path), TypeError);
}

TEST_F(Idx, IsBigEndian) {
  const std::string bytes = "\0\0\x0B\2\0\0\0\1\0\0\0\2\1\2\xFF\xFE"s;
  write(bytes);
  expect_same(idx::load(path), tensor({258, -2}, int16).reshape({1, 2}));
  idx::save(idx::load(path), path);
  EXPECT_EQ(content(), bytes);
  expect_damage_is_caught(idx::load, bytes);
}

// The gzipped bytes in these tests are from Python's gzip.compress.

TEST_F(Idx, ReadsGzipOfSeveralMembersAndVerifiesIt) {
  const std::string bytes =
      "\37\213\10\0\0\0\0\0\2\3\143\140\340\140\144\140\140\140\146\7\0\14\117\363\253\11\0\0\0"s
      "\37\213\10\0\0\0\0\0\2\3\343\340\4\0\123\40\334\360\2\0\0\0"s;
  write(bytes);
  expect_same(idx::load(path), tensor({7, 8, 9}, uint8));
  expect_damage_is_caught(idx::load, bytes);
  expect_refusal(idx::load, std::string(bytes).replace(bytes.size() - 6, 1, "?"), "damaged");
}

TEST_F(Idx, RefusesSizesThatTheFileCannotBack) {
  expect_refusal(idx::load, "\0\0\x08\2\0\x10\0\0\0\x10\0\0"s, "more than the file can hold");
  expect_refusal(
      idx::load,
      "\37\213\10\0\0\0\0\0\2\3\143\140\340\140\142\20\140\140\0\141\0\243\221\14\75\14\0\0\0"s,
      "more than the file can hold");
  expect_refusal(idx::load, "\0\0\x0E\3"s + std::string(12, '\xFF'), "4294967295");
  expect_refusal(idx::load, "\0\0\x08\xFF"s + std::string(1020, '\0'), "12");
  expect_refusal(idx::load, "<html>", "0x3c68746d");
}

}  // namespace
}  // namespace tensel
