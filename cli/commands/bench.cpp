#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/commands/model_inputs.h"
#include "cli/common/stopwatch.h"
#include "cli/common/text.h"
#include "tensel/runtime.h"

namespace tensel::cli {
namespace {

/// Returns a function that runs the model in the fastest way that its inputs allow, and waits.
std::function<void()> bind_call(const onnx::Model& model, const onnx::NamedValues& inputs) {
  const auto wait_for = [](const Tensor& output) {
    if (output.defined() && output.device() != Device()) output.to(Device());
  };
  std::vector<Tensor> in_order;
  for (const onnx::ValueInfo& input : model.inputs()) {
    for (const auto& [name, value] : inputs) {
      if (name == input.name && !input.is_sequence) in_order.push_back(std::get<Tensor>(value));
    }
  }
  if (in_order.size() == inputs.size() && in_order.size() == model.inputs().size() &&
      std::ranges::none_of(model.outputs(), &onnx::ValueInfo::is_sequence)) {
    return [&model, wait_for, in_order, outputs = std::vector<Tensor>()]() mutable {
      model.run(in_order, outputs);
      std::ranges::for_each(outputs, wait_for);
    };
  }
  return [&model, &inputs, wait_for] {
    for (const onnx::Value& value : model.run_values(inputs)) {
      if (const auto* tensor = std::get_if<Tensor>(&value)) wait_for(*tensor);
    }
  };
}

/// The time of each call, sorted.
std::vector<double> time_calls(const std::function<void()>& call, double seconds) {
  constexpr size_t kMostCalls = 10'000'000;
  std::vector<double> times;
  for (const Stopwatch all;
       times.empty() || (all.seconds() < seconds && times.size() < kMostCalls);) {
    const Stopwatch one;
    call();
    times.push_back(one.seconds());
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace

void bench(const BenchOptions& options, const CommonOptions& common) {
  const Device device;
  const Stopwatch loading;
  const onnx::Model model = onnx::load(options.call.model);
  model.to(device);
  const double load_seconds = loading.seconds();
  const onnx::NamedValues inputs = complete_inputs(model, options.call, device);
  const std::function<void()> call = bind_call(model, inputs);
  const double first_seconds = time_calls(call, 0)[0];
  time_calls(call, options.seconds / 10);
  const std::vector<double> times = time_calls(call, options.seconds);
  // Timing each kernel slows a call, so it has calls of its own.
  const Profiler profiler;
  const auto profiled_calls = static_cast<double>(time_calls(call, options.seconds / 4).size());

  Json latency;
  std::string latency_text;
  for (const auto& [name, share] :
       {std::pair{"min", 0.0}, {"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"max", 1.0}}) {
    const auto rank = static_cast<size_t>(share * static_cast<double>(times.size()));
    const double seconds = times[std::min(rank, times.size() - 1)];
    latency[name] = seconds;
    latency_text += fmt::format("{} {}, ", name, duration_text(seconds));
  }
  if (!common.json) {
    const std::string hardware =
        device == Device()
            ? fmt::format("{}, {}", counted(get_num_threads(), "thread"), simd_target())
            : std::string(device.name());
    return print_result(fmt::format(
        "inputs        {}\n"
        "running on    {}\n"
        "load          {}\n"
        "first result  {}\n"
        "latency       {}of {}\n\n{}",
        shapes_text(inputs), hardware, duration_text(load_seconds), duration_text(first_seconds),
        latency_text, counted(std::ssize(times), "call"), profiler.to_string()));
  }
  Json kernels = Json::array();
  for (const Profiler::Row& row : profiler.rows()) {
    kernels.push_back({{"kernel", row.kernel},
                       {"seconds", row.seconds / profiled_calls},
                       {"flops", row.flops / profiled_calls},
                       {"bytes", row.bytes / profiled_calls}});
  }
  print_json({{"inputs", shapes_json(inputs)},
              {"device", device.name()},
              {"threads", get_num_threads()},
              {"load_seconds", load_seconds},
              {"first_result_seconds", first_seconds},
              {"calls", times.size()},
              {"latency_seconds", latency},
              {"kernels", kernels}});
}

}  // namespace tensel::cli
