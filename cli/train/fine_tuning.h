#pragma once

#include <string>
#include <utility>

#include "cli/train/network.h"

namespace tensel::cli {

/// Loads a model to go on training, and the data in the terms of that model.
std::pair<Network, Dataset> load_for_tuning(const std::string& path, const DataOptions& options);

}  // namespace tensel::cli
