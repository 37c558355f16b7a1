#include "core/cpu_limits.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string_view>
#include <thread>
#include <vector>

namespace tensel {
namespace {

/// Empty if the file cannot be read.
std::string read_text(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "re"));
  std::string text;
  char block[4096];
  while (const size_t count = file ? std::fread(block, 1, sizeof block, file.get()) : 0)
    text.append(block, count);
  return text;
}

/// The last of `most` parts takes the rest.
std::vector<std::string_view> split_at(char separator, std::string_view text,
                                       size_t most = SIZE_MAX) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; parts.size() + 1 < most && (end = text.find(separator)) != text.npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

bool lists_cpu(std::string_view controllers) {
  return std::ranges::contains(split_at(',', controllers), "cpu");
}

/// The table of mounts writes a space as \040.
std::string unescaped(std::string_view field) {
  std::string path;
  for (size_t i = 0; i < field.size(); ++i) {
    unsigned code = static_cast<unsigned char>(field[i]);
    if (field[i] == '\\' && i + 3 < field.size()) {
      std::from_chars(&field[i + 1], &field[i + 1] + 3, code, 8);
      i += 3;
    }
    path.push_back(static_cast<char>(code));
  }
  return path;
}

/// 0 unless the text starts with a number.
double leading_number(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return static_cast<double>(number);
}

/// "No quota" is written as "max" in version 2, and as -1 in version 1.
std::optional<double> quota_of(const std::string& group, bool is_version_2) {
  const std::string limit = read_text(group + (is_version_2 ? "/cpu.max" : "/cpu.cfs_quota_us"));
  const double time = leading_number(limit);
  if (time <= 0) return {};
  const double period = leading_number(is_version_2 ? limit.substr(limit.find(' ') + 1)
                                                    : read_text(group + "/cpu.cfs_period_us"));
  return period > 0 ? std::optional(time / period) : std::nullopt;
}

/// The path of the process's group in one hierarchy, from lines of "id:controllers:path".
std::optional<std::string_view> own_group(std::string_view memberships, bool is_version_2) {
  for (const std::string_view line : split_at('\n', memberships)) {
    const std::vector<std::string_view> fields = split_at(':', line, 3);
    if (fields.size() == 3 && (is_version_2 ? fields[1].empty() : lists_cpu(fields[1])))
      return fields[2];
  }
  return {};
}

int cpus_in_affinity_mask() {
#ifdef __linux__
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0) return CPU_COUNT(&cpus);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

std::optional<double> cpu_quota(const std::string& root) {
  const std::string memberships = read_text(root + "/proc/self/cgroup");
  const std::string mounts = read_text(root + "/proc/self/mountinfo");
  std::optional<double> least;
  for (const std::string_view line : split_at('\n', mounts)) {
    // "id parent device subtree mount-point options [tags...] - type source type-options"
    if (!line.contains(" - cgroup")) continue;
    const std::vector<std::string_view> fields = split_at(' ', line);
    if (fields.size() < 10) continue;
    const bool is_version_2 = fields[fields.size() - 3] == "cgroup2";
    const std::optional<std::string_view> group = own_group(memberships, is_version_2);
    if (!group || !(is_version_2 || lists_cpu(fields.back()))) continue;

    // A container often mounts only the subtree that holds its own group.
    const std::string subtree = fields[3] == "/" ? "" : unescaped(fields[3]);
    if (!(std::string(*group) + '/').starts_with(subtree + '/')) continue;
    std::string folder = root + unescaped(fields[4]);
    for (const std::string_view name : split_at('/', group->substr(subtree.size()))) {
      (folder += '/') += name;
      if (const auto quota = quota_of(folder, is_version_2))
        least = std::min(*quota, least.value_or(*quota));
    }
  }
  return least;
}

int usable_cpus(const std::string& root) {
  const double cpus = cpus_in_affinity_mask();
  return static_cast<int>(std::max(1.0, std::min(cpus, cpu_quota(root).value_or(cpus))));
}

}  // namespace tensel
