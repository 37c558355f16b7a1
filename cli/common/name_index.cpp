#include "cli/common/name_index.h"

#include "cli/common/text.h"

namespace tensel::cli {

NameIndex::NameIndex(std::span<const std::string> names) {
  for (size_t position = 0; position < names.size(); ++position) {
    exact_[names[position]].push_back(position);
    alike_[folded(names[position])].push_back(position);
  }
}

std::span<const size_t> NameIndex::find(const std::string& name) const {
  if (const auto exact = exact_.find(name); exact != exact_.end()) return exact->second;
  if (const auto alike = alike_.find(folded(name)); alike != alike_.end()) return alike->second;
  return {};
}

}  // namespace tensel::cli
