#include "tensel/formats/checkpoint.h"

#include <algorithm>
#include <charconv>
#include <unordered_set>

#include "formats/file.h"
#include "tensel/formats/safetensors.h"
#include "tensel/ops/random.h"

namespace tensel::checkpoint {
namespace {

constexpr const char* kVersionKey = "tensel_checkpoint_version";
/// With no dot, so that no part can have this key.
constexpr const char* kRandomKey = "rng_state";

void require_names(std::string_view operation, const Parts& parts) {
  std::unordered_set<std::string_view> names;
  for (const Part& part : parts) {
    require<ValueError>(!part.name().empty() && !part.name().contains('.'),
                        "{}: a part's name must not be empty or hold a dot, got '{}'", operation,
                        part.name());
    require<ValueError>(names.insert(part.name()).second,
                        "{}: the parts' names must differ, got '{}' twice", operation, part.name());
  }
}

void require_checkpoint(const safetensors::Contents& file) {
  const auto entry = std::ranges::find_if(
      file.metadata, [](const auto& pair) { return pair.first == kVersionKey; });
  require<FileError>(
      entry != file.metadata.end(),
      "it has no checkpoint version; for plain weights, use safetensors::load and load_state_dict");
  const std::string& text = entry->second;
  int64_t version = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), version);
  require<FileError>(version >= 1 && parsed.ptr == text.data() + text.size(),
                     "the checkpoint version must be a positive integer, got '{}'", text);
  require<FileError>(
      version <= kVersion,
      "it has checkpoint version {}, and this Tensel reads up to {}; use a newer Tensel", version,
      kVersion);
  const Tensor random = file.tensors.find(kRandomKey);
  const Tensor current = get_rng_state();
  require<FileError>(
      random.defined() && random.dtype() == current.dtype() && random.shape() == current.shape(),
      "it must have an entry '{}', {} of shape {}", kRandomKey, current.dtype(), current.shape());
}

StateDict entries_under(const std::string& prefix, const StateDict& all) {
  StateDict entries;
  for (const auto& [key, tensor] : all) {
    if (key.starts_with(prefix)) entries.insert(key.substr(prefix.size()), tensor);
  }
  return entries;
}

}  // namespace

Part::Part(std::string name, const Stateful& object) : name_(std::move(name)), object_(&object) {}

Part::Part(std::string name, const Tensor& tensor) : name_(std::move(name)), tensor_(tensor) {}

StateDict Part::state_dict() const {
  return object_ != nullptr ? object_->state_dict() : StateDict{{"value", tensor_}};
}

std::function<void()> Part::prepare_load(const StateDict& state) const {
  return object_ != nullptr ? object_->prepare_load(state) : prepare_copy(state_dict(), state);
}

void save(const Parts& parts, const std::string& path) {
  require_names("checkpoint::save", parts);
  StateDict all{{kRandomKey, get_rng_state()}};
  for (const Part& part : parts) {
    for (const auto& [key, tensor] : part.state_dict()) all.insert(part.name() + '.' + key, tensor);
  }
  safetensors::save(all, path, {{kVersionKey, std::to_string(kVersion)}});
}

void load(const Parts& parts, const std::string& path) {
  require_names("checkpoint::load", parts);
  const safetensors::Contents file = safetensors::load_with_metadata(path);
  naming_file("checkpoint::load", path, [&] { require_checkpoint(file); });
  std::vector<std::function<void()>> loads;
  std::string faults;
  for (const Part& part : parts) {
    try {
      loads.push_back(part.prepare_load(entries_under(part.name() + '.', file.tensors)));
    } catch (const ValueError& error) {
      faults += fmt::format("\npart '{}': {}", part.name(), error.what());
    }
  }
  require<ValueError>(faults.empty(),
                      "checkpoint::load: '{}' does not fit, so nothing was loaded:{}", path,
                      faults);
  set_rng_state(file.tensors.at(kRandomKey));
  for (const auto& load_part : loads) load_part();
}

}  // namespace tensel::checkpoint
