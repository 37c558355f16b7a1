#include "backends/cuda/replay.h"

#include <algorithm>
#include <mutex>

#include "backends/cuda/faults.h"
#include "backends/cuda/gpu.h"
#include "backends/cuda/stages.h"

namespace tensel::cuda {
namespace {

struct GraphDeleter {
  void operator()(CUgraph graph) const { driver().cuGraphDestroy(graph); }
  void operator()(CUgraphExec graph) const { driver().cuGraphExecDestroy(graph); }
};
using GraphHandle = std::unique_ptr<CUgraph_st, GraphDeleter>;

/// The graph of what the call starts. A stream of its own keeps other threads' work out of it.
GraphHandle capture(const LibraryCall& call, const Launch& launch) {
  static std::mutex mutex;
  static CUstream stream = nullptr;
  const std::lock_guard lock(mutex);
  if (stream == nullptr) check(driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CUgraph graph = nullptr;
  check(driver().cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  try {
    call(launch, stream);
  } catch (...) {
    driver().cuStreamEndCapture(stream, &graph);
    const GraphHandle unfinished(graph);
    throw;
  }
  check(driver().cuStreamEndCapture(stream, &graph));
  return GraphHandle(graph);
}

/// Describes a stage, with a launch's addresses, as a node.
class NodeParameters {
 public:
  /// Valid until the next call.
  CUgraphNodeParams* of(const Stages::Stage& stage, const Launch& launch) {
    parameters_ = {};
    if (const auto* call = std::get_if<LibraryCall>(&stage)) {
      captured_ = capture(*call, launch);
      parameters_.type = CU_GRAPH_NODE_TYPE_GRAPH;
      parameters_.graph.graph = captured_.get();
      return &parameters_;
    }
    const auto& routine = std::get<Routine>(stage);
    const Grid& grid = routine.grid;
    parameters_.type = CU_GRAPH_NODE_TYPE_KERNEL;
    parameters_.kernel = {routine.bind(launch, words_),
                          static_cast<unsigned>(grid.blocks),
                          static_cast<unsigned>(grid.splits),
                          1,
                          static_cast<unsigned>(grid.threads),
                          1,
                          1,
                          static_cast<unsigned>(grid.shared_bytes),
                          &arguments_};
    arguments_ = words_.data();
    return &parameters_;
  }

 private:
  CUgraphNodeParams parameters_{};
  GraphHandle captured_;
  std::vector<uint64_t> words_;
  void* arguments_ = nullptr;
};

/// The steps from `first` on, up to the next that runs on the host.
class StepGraph {
 public:
  StepGraph(std::span<const ReplayStep> steps, size_t first) : first_(first) {
    for (const ReplayStep& step : steps.subspan(first)) {
      const auto* stages = dynamic_cast<const Stages*>(step.kernel);
      if (stages == nullptr) break;
      can_fault_ = can_fault_ || stages->can_fault();
      steps_.push_back({step, *stages});
    }
  }

  size_t end() const { return first_ + steps_.size(); }

  void launch() {
    if (steps_.empty()) return;
    const ContextScope scope;
    // It is out of date if either of these throws.
    auto runnable = std::move(runnable_);
    if (runnable == nullptr || !update(runnable.get())) runnable.reset(build());
    record_ = fault_record();
    runnable_ = std::move(runnable);
    check(driver().cuGraphLaunch(runnable_.get(), gpu().stream));
    if (can_fault_) expect_faults();
  }

 private:
  struct Step {
    const ReplayStep& given;
    const Stages& stages;
    /// One for each stage.
    std::vector<CUgraphNode> nodes = {};
    /// The inputs and outputs that the nodes have.
    std::vector<const std::byte*> addresses = {};

    /// True if they have changed.
    bool refresh_addresses() {
      const Launch& launch = given.launch;
      addresses.resize(launch.inputs.size() + launch.outputs.size());
      bool has_changed = false;
      auto place = addresses.begin();
      for (const std::byte* input : launch.inputs)
        has_changed |= std::exchange(*place++, input) != input;
      for (const std::byte* output : launch.outputs)
        has_changed |= std::exchange(*place++, output) != output;
      return has_changed;
    }
  };

  struct Dependencies {
    std::vector<CUgraphNode> nodes;
    std::vector<CUgraphEdgeData> edges;

    /// Our own kernels wait by themselves, so each may be launched while the one before runs.
    void add(const Step& earlier, size_t stage, const Stages::Stage& next) {
      const bool overlaps = gpu().architecture >= 90 && std::holds_alternative<Routine>(next) &&
                            std::holds_alternative<Routine>(earlier.stages.stages()[stage]);
      nodes.push_back(earlier.nodes[stage]);
      edges.push_back(overlaps ? CUgraphEdgeData{CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0,
                                                 CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC}
                               : CUgraphEdgeData{});
    }
  };

  CUgraphExec build() {
    CUgraph made = nullptr;
    check(driver().cuGraphCreate(&made, 0));
    graph_.reset(made);
    for (Step& step : steps_) {
      step.refresh_addresses();
      step.nodes.clear();
      for (const Stages::Stage& stage : step.stages.stages()) {
        Dependencies after;
        if (!step.nodes.empty()) after.add(step, step.nodes.size() - 1, stage);
        for (const size_t earlier : step.given.after) {
          if (!step.nodes.empty() || earlier < first_) continue;
          const Step& other = steps_[earlier - first_];
          after.add(other, other.nodes.size() - 1, stage);
        }
        check(driver().cuGraphAddNode(&step.nodes.emplace_back(), made, after.nodes.data(),
                                      after.edges.data(), after.nodes.size(),
                                      parameters_.of(stage, step.given.launch)));
      }
    }
    CUgraphExec runnable = nullptr;
    check(driver().cuGraphInstantiate(&runnable, made, 0));
    return runnable;
  }

  /// False if the driver refuses, as when a library picks other kernels for the new addresses.
  bool update(CUgraphExec runnable) {
    const bool is_other_thread = record_ != fault_record();
    for (Step& step : steps_) {
      if (!step.refresh_addresses() && !is_other_thread) continue;
      for (size_t i = 0; i < step.nodes.size(); ++i) {
        CUgraphNodeParams* parameters = parameters_.of(step.stages.stages()[i], step.given.launch);
        if (driver().cuGraphExecNodeSetParams(runnable, step.nodes[i], parameters) != CUDA_SUCCESS)
          return false;
      }
    }
    return true;
  }

  size_t first_;
  std::vector<Step> steps_;
  bool can_fault_ = false;
  uint64_t record_ = 0;
  NodeParameters parameters_;
  GraphHandle graph_;
  std::unique_ptr<CUgraphExec_st, GraphDeleter> runnable_;
};

class GraphReplay final : public Replay {
 public:
  explicit GraphReplay(std::span<const ReplayStep> steps) : steps_(steps) {
    for (size_t first = 0; first < steps.size(); first = graphs_.back().end() + 1)
      graphs_.emplace_back(steps, first);
  }

  void run() override {
    for (StepGraph& graph : graphs_) {
      graph.launch();
      if (graph.end() < steps_.size()) steps_[graph.end()].kernel->run(steps_[graph.end()].launch);
    }
  }

 private:
  std::span<const ReplayStep> steps_;
  std::vector<StepGraph> graphs_;
};

}  // namespace

std::unique_ptr<Replay> make_graph_replay(std::span<const ReplayStep> steps) {
  return std::make_unique<GraphReplay>(steps);
}

}  // namespace tensel::cuda
