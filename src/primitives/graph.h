#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/storage.h"
#include "primitives/primitive.h"

namespace tensel {

using BufferId = int32_t;

/// A block of memory that nodes read and write.
struct Buffer {
  enum class Kind : uint8_t {
    /// Lives in the arena, for part of one run.
    Temporary,
    /// Never changes.
    Constant,
    /// An argument or a captured tensor.
    External,
    /// New memory that outlives the run.
    Result,
    /// Computed from stable buffers alone, and kept until one of them changes.
    Derived,
  };

  Kind kind;
  size_t bytes;
  /// Rarely changes between runs, and its version counter tells when it does.
  bool is_stable = false;
  std::shared_ptr<Storage> constant = nullptr;
};

/// A strided view of a buffer. Views are no nodes of the graph: they only shape these.
struct Access {
  BufferId buffer;
  /// In bytes.
  int64_t offset;
  Layout layout;

  ByteRange bytes() const { return extent(layout).shifted(offset); }
  bool same_elements(const Access& other) const {
    return buffer == other.buffer && offset == other.offset && same_placement(layout, other.layout);
  }
  bool may_overlap(const Access& other) const {
    return buffer == other.buffer && bytes().intersects(other.bytes());
  }
  bool operator==(const Access&) const = default;
};

/// One run of a kernel.
struct Node {
  Primitive primitive;
  std::vector<Access> inputs;
  std::vector<Access> outputs;
};

/// Nodes in an order in which running them is right. A buffer may be written many times, as
/// in-place operations do, so a pass that moves a node checks what it moves past.
struct Graph {
  Backend* backend = nullptr;
  std::vector<Buffer> buffers;
  std::vector<Node> nodes;

  bool is(BufferId buffer, Buffer::Kind kind) const { return buffers[buffer].kind == kind; }
  bool derives(const Node& node) const { return is(node.outputs[0].buffer, Buffer::Kind::Derived); }
  /// True if the access is to all of its buffer.
  bool covers(const Access& access) const;
  /// For each buffer, how many outputs write to it.
  std::vector<int32_t> write_counts() const;
};

std::vector<Layout> layouts_of(const std::vector<Access>& accesses);

void mix_hash(uint64_t& hash, const Node& node);

}  // namespace tensel
