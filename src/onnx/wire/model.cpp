#include "onnx/wire/model.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace tensel::onnx::wire {
namespace {

/// In the order of DType.
constexpr std::array<int32_t, 13> kDataTypes{9, 2, 4, 12, 13, 3, 5, 6, 7, 10, 16, 1, 11};

constexpr std::pair<int32_t, std::string_view> kOtherTypes[] = {
    {0, "undefined"},     {8, "string"},          {14, "complex64"},  {15, "complex128"},
    {17, "float8e4m3fn"}, {18, "float8e4m3fnuz"}, {19, "float8e5m2"}, {20, "float8e5m2fnuz"},
    {21, "uint4"},        {22, "int4"},           {23, "float4e2m1"}, {24, "float8e8m0"},
    {25, "uint2"},        {26, "int2"},           {27, "float6e2m3"}, {28, "float6e3m2"}};

}  // namespace

int32_t to_data_type(DType dtype) { return kDataTypes[static_cast<size_t>(dtype)]; }

std::optional<DType> to_dtype(int64_t data_type) {
  const auto* found = std::ranges::find(kDataTypes, data_type);
  if (found == kDataTypes.end()) return {};
  return static_cast<DType>(found - kDataTypes.begin());
}

std::string data_type_name(int64_t data_type) {
  if (const auto dtype = to_dtype(data_type)) return std::string(to_string(*dtype));
  for (const auto& [number, name] : kOtherTypes) {
    if (number == data_type) return std::string(name);
  }
  return "number " + std::to_string(data_type);
}

}  // namespace tensel::onnx::wire
