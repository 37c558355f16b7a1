#include "cli/train/fine_tuning.h"

#include <algorithm>
#include <filesystem>
#include <unordered_set>

#include "cli/common/failure.h"
#include "cli/common/text.h"
#include "cli/data/row_adapter.h"
#include "tensel/autodiff.h"
#include "tensel/onnx.h"
#include "tensel/ops.h"

namespace tensel::cli {
namespace {

/// The value before a final softmax, whose loss keeps its gradient however wrong the model is.
std::string find_scores(const onnx::Summary& file) {
  std::string name = file.outputs[0].name;
  for (auto node = file.nodes.rbegin(); node != file.nodes.rend(); ++node) {
    if (node->outputs != std::vector{name} || node->inputs.empty()) continue;
    if (node->op_type == "Softmax") return node->inputs[0];
    if (node->op_type != "Identity") break;
    name = node->inputs[0];
  }
  return file.outputs[0].name;
}

/// What can be told of a model from elsewhere before its data is read.
Schema guess_schema(const onnx::Summary& file, std::optional<Task> task) {
  const auto& shape = file.outputs[0].shape;
  const bool gives_one_value = shape && (shape->size() < 2 || shape->back().size == 1);
  return {.task = task.value_or(gives_one_value ? Task::Regression : Task::Classification),
          .takes_missing = false};
}

/// Whole numbers name the outputs by position. Words are taken in their sorted order.
std::vector<std::string> guess_labels(const std::vector<std::string>& found, int64_t outputs) {
  std::vector<std::string> positions;
  for (int64_t i = 0; i < outputs; ++i) positions.push_back(std::to_string(i));
  const std::unordered_set<std::string> known(positions.begin(), positions.end());
  if (std::ssize(found) != outputs ||
      std::ranges::all_of(found, [&](const std::string& label) { return known.contains(label); }))
    return positions;
  warn("the model does not name its classes, so its outputs are taken to be {}", quote_all(found));
  return found;
}

}  // namespace

std::pair<Network, Dataset> load_for_tuning(const std::string& path, const DataOptions& options) {
  if (!std::filesystem::exists(path))
    fail("--model must be mlp, cnn or an ONNX file, and there is no file {}", path);
  const onnx::Summary file = onnx::summarize(path);
  if (file.outputs.empty()) fail("{} has no output", path);
  const std::optional<Schema> stored = find_schema(file.metadata, path);
  Schema known = stored ? *stored : guess_schema(file, options.task);
  if (options.task.value_or(known.task) != known.task)
    fail<kBadUsage>("{} is for {}, which --task cannot change", path, known.task_name());

  const std::string scores = known.classifies() ? find_scores(file) : file.outputs[0].name;
  const onnx::Model model = onnx::load(path, {.outputs = {scores}});
  // Only a model that this program made takes missing values. Its scaling must stay as it is.
  for (const auto& [name, parameter] : model.named_parameters()) {
    if (known.takes_missing && !name.ends_with("weight") && !name.ends_with("bias"))
      parameter.requires_grad_(false);
  }
  Dataset dataset = load_dataset(options, &known);
  const auto forward = [model, adapter = RowAdapter(model, path, dataset.inputs)](const Tensor& x) {
    return adapter.apply(model, x);
  };

  const int64_t outputs = no_grad([&] { return forward(dataset.inputs.narrow(0, 0, 1)); }).size(1);
  if (known.classifies() == (outputs == 1)) {
    fail("{} gives {} for a row, and {} needs {}", path, counted(outputs, "value"),
         known.task_name(), known.classifies() ? "one for each class" : "one");
  }
  if (known.classifies())
    adopt_labels(dataset, stored ? known.labels : guess_labels(dataset.schema.labels, outputs),
                 path);
  if (!stored && dataset.inputs.dtype() == uint8)
    warn("{} gets the bytes as they are; scale them first if it expects less than 0 to 255", path);
  dataset.schema.gives_logits = known.classifies() && scores == file.outputs[0].name;
  dataset.schema.takes_missing = known.takes_missing;

  const onnx::WriteOptions added{.metadata = stored ? Metadata() : to_metadata(dataset.schema)};
  const Network network{model, forward,
                        [model, added](const std::string& out) { model.save(out, added); }};
  if (network.trainable().empty()) fail("{} has no weights to train", path);
  return {network, std::move(dataset)};
}

}  // namespace tensel::cli
