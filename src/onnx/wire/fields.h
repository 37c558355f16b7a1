#pragma once

#include <cstdint>

// The field numbers of onnx.proto.

namespace tensel::onnx::wire::field {

namespace model {
inline constexpr uint32_t kIrVersion = 1, kProducerName = 2, kProducerVersion = 3, kGraph = 7,
                          kOpset = 8, kMetadata = 14, kFunction = 25;
}
namespace opset {
inline constexpr uint32_t kDomain = 1, kVersion = 2;
}
namespace entry {
inline constexpr uint32_t kKey = 1, kValue = 2;
}
namespace function {
inline constexpr uint32_t kName = 1, kInput = 4, kOutput = 5, kAttributeName = 6, kNode = 7,
                          kOpset = 9, kDomain = 10, kAttribute = 11, kOverload = 13;
}
namespace graph {
inline constexpr uint32_t kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12,
                          kValueInfo = 13, kSparseInitializer = 15;
}
namespace node {
inline constexpr uint32_t kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5,
                          kDomain = 7, kOverload = 8;
}
namespace attribute {
inline constexpr uint32_t kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kGraph = 6,
                          kFloats = 7, kInts = 8, kStrings = 9, kTypeProto = 14, kKind = 20,
                          kReference = 21, kSparseTensor = 22;
}
namespace value_info {
inline constexpr uint32_t kName = 1, kType = 2, kMetadata = 4;
}
namespace type {
inline constexpr uint32_t kTensor = 1, kSequence = 4, kDenotation = 6, kOptional = 9;
/// Inside those.
inline constexpr uint32_t kElement = 1, kShape = 2;
}  // namespace type
namespace shape {
inline constexpr uint32_t kDimension = 1;
/// Inside a dimension.
inline constexpr uint32_t kSize = 1, kName = 2;
}  // namespace shape
namespace tensor {
inline constexpr uint32_t kDims = 1, kDataType = 2, kSegment = 3, kFloats = 4, kInt32s = 5,
                          kInt64s = 7, kName = 8, kRaw = 9, kDoubles = 10, kUInt64s = 11,
                          kExternal = 13, kLocation = 14;
}
namespace sparse {
inline constexpr uint32_t kValues = 1, kIndices = 2, kDims = 3;
}

/// The values of AttributeProto.AttributeType.
namespace kind {
inline constexpr int32_t kFloat = 1, kInt = 2, kString = 3, kTensor = 4, kGraph = 5, kFloats = 6,
                         kInts = 7, kStrings = 8, kTypeProto = 13;
}

}  // namespace tensel::onnx::wire::field
