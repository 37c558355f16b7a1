#include "cli/data/schema.h"

#include <algorithm>

#include "cli/common/failure.h"
#include "cli/common/json.h"

namespace tensel::cli {
namespace {

constexpr int kSchemaVersion = 1;

}  // namespace

Metadata to_metadata(const Schema& schema) {
  Json columns = Json::array();
  for (const Column& column : schema.columns) {
    columns.push_back({{"name", column.name}});
    if (!column.categories.empty()) columns.back()["categories"] = column.categories;
  }
  return {{kSchemaKey, json_text({{"version", kSchemaVersion},
                                  {"task", schema.task_name()},
                                  {"target", schema.target},
                                  {"labels", schema.labels},
                                  {"columns", columns},
                                  {"gives_logits", schema.gives_logits},
                                  {"takes_missing", schema.takes_missing}})}};
}

std::optional<Schema> find_schema(const Metadata& metadata, const std::string& path) {
  const auto entry = std::ranges::find(metadata, kSchemaKey, &Metadata::value_type::first);
  if (entry == metadata.end()) return {};
  try {
    const Json json = Json::parse(entry->second);
    if (json.at("version").get<int>() > kSchemaVersion)
      fail("{} was written by a newer tensel, and needs one", path);
    Schema schema{
        .task = json.at("task") == "classification" ? Task::Classification : Task::Regression,
        .target = json.at("target"),
        .labels = json.at("labels"),
        .gives_logits = json.at("gives_logits"),
        .takes_missing = json.at("takes_missing")};
    for (const Json& column : json.at("columns"))
      schema.columns.push_back(
          {column.at("name"), column.value("categories", Column().categories)});
    return schema;
  } catch (const Json::exception& error) {
    fail("{}: its metadata '{}' is damaged: {}", path, kSchemaKey, error.what());
  }
}

}  // namespace tensel::cli
