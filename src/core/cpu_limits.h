#pragma once

#include <optional>
#include <string>

namespace tensel {

/// How many CPUs' worth of time the process's control groups and their ancestors allow, in version
/// 1 or 2. Empty if none sets a quota. /proc and the mounts that it names are read under `root`.
std::optional<double> cpu_quota(const std::string& root = "");

/// How many threads can run all the time: the CPUs of the affinity mask, or the whole CPUs of the
/// quota if those are fewer. At least 1.
int usable_cpus(const std::string& root = "");

}  // namespace tensel
