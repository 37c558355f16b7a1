#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/commands/commands.h"
#include "cli/common/failure.h"
#include "cli/common/json.h"
#include "cli/common/paths.h"
#include "cli/common/text.h"
#include "cli/data/dataset.h"
#include "cli/data/row_adapter.h"
#include "tensel/formats/bytes.h"
#include "tensel/ops.h"

namespace tensel::cli {
namespace {

/// Formats the predictions as CSV, or as a JSON array with an object for each row.
class PredictionWriter {
 public:
  PredictionWriter(const Schema& schema, bool is_json) : is_json_(is_json) {
    text = is_json ? "[" : "prediction";
    for (const std::string& label : schema.labels) {
      labels_.push_back(is_json ? json_text(label) : csv_cell(label));
      if (!is_json) text += ',' + csv_cell("probability_" + label);
    }
  }

  /// Takes the probabilities of the labels, or the one value of a regression.
  void add(std::span<const float> values) {
    if (is_json_) text += std::exchange(is_first_, false) ? "" : ",";
    text += is_json_ ? "\n{\"prediction\": " : "\n";
    if (labels_.empty()) {
      append(values[0]);
    } else {
      text += labels_[std::ranges::max_element(values) - values.begin()];
      for (size_t i = 0; i < values.size(); ++i) {
        text += is_json_ ? (i == 0 ? ", \"probabilities\": {" : ", ") + labels_[i] + ": " : ",";
        append(values[i]);
      }
      if (is_json_) text += '}';
    }
    if (is_json_) text += '}';
  }

  void finish() { text += is_json_ ? "\n]\n" : "\n"; }

  std::string text;

 private:
  void append(float value) { fmt::format_to(std::back_inserter(text), "{}", value); }

  bool is_json_;
  bool is_first_ = true;
  std::vector<std::string> labels_;
};

}  // namespace

void predict(const PredictOptions& options, const CommonOptions& common) {
  const Device device;
  if (!options.out.empty()) require_output(options.out, {options.model, options.data});
  const onnx::Model model = onnx::load(options.model);
  const std::optional<Schema> schema = find_schema(model.metadata(), options.model);
  if (!schema) {
    fail(
        "{} does not say what its inputs and outputs mean, as a model from `tensel train` does; "
        "use `tensel run`",
        options.model);
  }
  const Tensor inputs = load_inputs(options.data, options.table, *schema);
  const RowAdapter adapter(model, options.model, inputs);
  model.to(device);
  const auto infer = [&](const Tensor& x) { return model.run({{model.inputs()[0].name, x}})[0]; };

  const size_t width = std::max<size_t>(schema->labels.size(), 1);
  const int64_t batch = std::clamp<int64_t>((1 << 18) * inputs.size(0) / inputs.numel(), 1, 1024);
  PredictionWriter writer(*schema, common.json);
  int64_t row = 0;
  for (const Tensor& rows : split(inputs, batch)) {
    const Tensor outputs = adapter.apply(infer, rows.to(device));
    if (std::cmp_not_equal(outputs.size(1), width))
      fail("{} gives {} for a row, and its metadata says {}", options.model, outputs.size(1),
           width);
    const std::vector<float> values =
        (schema->gives_logits ? softmax(outputs, 1) : outputs).to_vector<float>();
    for (std::span rest(values); !rest.empty(); rest = rest.subspan(width), ++row) {
      if (!std::ranges::all_of(rest.first(width), [](float value) { return std::isfinite(value); }))
        fail("{}: the prediction for row {} is not finite; look for extreme values", options.data,
             row + 1);
      writer.add(rest.first(width));
    }
    if (options.out.empty()) print_result(std::exchange(writer.text, {}));
  }
  writer.finish();
  options.out.empty() ? print_result(writer.text) : save_bytes(writer.text, options.out);
}

}  // namespace tensel::cli
