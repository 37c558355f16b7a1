#pragma once

#include <nlohmann/json.hpp>

#include "cli/common/console.h"

namespace tensel::cli {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, which a path or a model's names may hold, become U+FFFD.
inline std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

inline void print_json(const Json& json) { print_result(json_text(json, 2) + '\n'); }

}  // namespace tensel::cli
