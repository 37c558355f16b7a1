#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What the command line says. An option that is left empty is chosen from the data.

namespace tensel::cli {

enum class Task : uint8_t { Classification, Regression };

struct CommonOptions {
  bool json = false;
  bool quiet = false;
  std::optional<int> threads;
  std::string device = "cpu";
};

struct TableOptions {
  std::string encoding;
  std::optional<char> decimal;
};

struct DataOptions {
  std::string path;
  /// A column of a table, or the file of an array's targets.
  std::string target;
  std::optional<Task> task;
  std::vector<std::string> categorical;
  std::vector<std::string> ignored;
  TableOptions table;
};

struct TrainOptions {
  DataOptions data;
  std::string out = "model.onnx";
  bool is_out_given = false;
  std::string report;
  std::string model = "mlp";
  std::vector<int64_t> hidden;
  std::optional<double> dropout;
  std::optional<int64_t> epochs;
  std::optional<int64_t> patience;
  std::optional<int64_t> batch_size;
  std::optional<double> lr;
  std::optional<double> weight_decay;
  std::optional<double> label_smoothing;
  std::optional<double> validation;
  uint64_t seed = 0;
  double checkpoint_seconds = 60;
  bool resume = false;
  bool restart = false;
};

struct PredictOptions {
  std::string model;
  std::string data;
  std::string out;
  TableOptions table;
};

/// A model and what to run it on.
struct CallOptions {
  std::string model;
  /// Each is NAME=FILE.
  std::vector<std::string> inputs;
  /// Each is NAME=SIZExSIZE...
  std::vector<std::string> shapes;
};

struct RunOptions {
  CallOptions call;
  std::string out;
};

struct InspectOptions {
  CallOptions call;
  bool dot = false;
  bool fused = false;
};

struct BenchOptions {
  CallOptions call;
  double seconds = 1;
};

}  // namespace tensel::cli
