#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace tensel::cli {

/// Finds columns, categories and classes as people spell them.
class NameIndex {
 public:
  explicit NameIndex(std::span<const std::string> names);

  /// The positions of `name` or, if it has none, of the names that fold as it does.
  std::span<const size_t> find(const std::string& name) const;

 private:
  std::unordered_map<std::string, std::vector<size_t>> exact_;
  std::unordered_map<std::string, std::vector<size_t>> alike_;
};

}  // namespace tensel::cli
