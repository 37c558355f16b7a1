#include "compiler/profiler.h"

#include <algorithm>
#include <list>
#include <ostream>

#include "compiler/describe.h"
#include "compiler/executable.h"
#include "core/check.h"
#include "primitives/shape_rules.h"
#include "tensel/compile.h"

namespace tensel {

struct Profiler::State {
  std::shared_ptr<std::list<Timings>> timings = std::make_shared<std::list<Timings>>();
};

namespace {

/// This thread's profilers, innermost last. Weak, since they may end in any order, on any thread.
std::vector<std::weak_ptr<std::list<Timings>>>& profilers() {
  thread_local std::vector<std::weak_ptr<std::list<Timings>>> stack;
  return stack;
}

constinit thread_local bool may_be_profiling = false;

}  // namespace

Timings* timings_for(const Executable& executable) {
  if (!may_be_profiling) return nullptr;
  std::erase_if(profilers(), [](const auto& profiler) { return profiler.expired(); });
  may_be_profiling = !profilers().empty();
  if (!may_be_profiling) return nullptr;
  std::list<Timings>& all = *profilers().back().lock();
  const auto found = std::ranges::find(
      all, &executable, [](const Timings& timings) { return timings.executable.get(); });
  if (found != all.end()) return &*found;
  return &all.emplace_back(Timings{executable.shared_from_this(), 0,
                                   std::vector<double>(executable.graph().nodes.size())});
}

Profiler::Profiler() : state_(std::make_unique<State>()) {
  profilers().push_back(state_->timings);
  may_be_profiling = true;
}

Profiler::~Profiler() = default;

std::vector<Profiler::Row> Profiler::rows() const {
  std::vector<Row> rows;
  for (const Timings& timings : *state_->timings) {
    const auto calls = static_cast<double>(timings.calls);
    for (size_t index = 0; index < timings.seconds.size(); ++index) {
      const Node& node = timings.executable->graph().nodes[index];
      if (timings.executable->graph().derives(node)) continue;
      const std::vector<Layout> inputs = layouts_of(node.inputs);
      rows.push_back({describe_kernel(node), timings.calls, timings.seconds[index],
                      calls * count_flops(node.primitive, inputs),
                      calls * operand_bytes({node.primitive, inputs, layouts_of(node.outputs)})});
    }
  }
  return rows;
}

std::string Profiler::to_string() const {
  const std::vector<Row> all = rows();
  double total = 0;
  for (const Row& row : all) total += row.seconds;
  std::string text = fmt::format("{:>10} {:>6} {:>8} {:>7} {:>7}  kernel\n", "us/call", "share",
                                 "GFLOP/s", "GB/s", "calls");
  for (const Row& row : all) {
    const std::string rate =
        row.flops > 0 ? fmt::format("{:.1f}", row.flops / row.seconds * 1e-9) : "";
    text +=
        fmt::format("{:10.2f} {:5.1f}% {:>8} {:7.1f} {:7}  {}\n",
                    row.seconds / static_cast<double>(row.calls) * 1e6, 100 * row.seconds / total,
                    rate, row.bytes / row.seconds * 1e-9, row.calls, row.kernel);
  }
  return text;
}

std::ostream& operator<<(std::ostream& stream, const Profiler& profiler) {
  return stream << profiler.to_string();
}

}  // namespace tensel
