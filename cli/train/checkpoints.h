#pragma once

#include <functional>
#include <string>

#include "cli/common/json.h"
#include "cli/train/history.h"
#include "tensel/formats/checkpoint.h"

namespace tensel::cli {

/// Saves and restores a run.
class Checkpoints {
 public:
  /// `identify` gives what must be the same in a run that resumes: the data and the settings.
  Checkpoints(std::string path, std::function<Json()> identify)
      : path_(std::move(path)), identify_(std::move(identify)) {}

  const std::string& path() const { return path_; }
  void save(checkpoint::Parts parts, const History& history) const;
  History load(const checkpoint::Parts& parts) const;

 private:
  std::string path_;
  std::function<Json()> identify_;
};

}  // namespace tensel::cli
