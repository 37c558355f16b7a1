#pragma once

#include <algorithm>
#include <numeric>
#include <random>

#include "backends/backend.h"

namespace tensel::test {

/// An accelerator made of the CPU's kernels. Its replays take the steps in a random order that
/// respects the stated dependencies, so that a missing one gives a wrong result.
class ShufflingBackend final : public Backend {
 public:
  std::string_view name() const override { return "shuffling"; }
  std::shared_ptr<Allocator> allocator() const override { return system_allocator(); }
  void upload(const void* host, std::byte* device, size_t bytes) const override {
    cpu_backend().upload(host, device, bytes);
  }
  void download(const std::byte* device, void* host, size_t bytes) const override {
    cpu_backend().download(device, host, bytes);
  }
  void synchronize() const override {}

  bool supports(const Primitive& primitive, std::span<const Layout> inputs) const override {
    return cpu_backend().supports(primitive, inputs);
  }
  std::unique_ptr<Kernel> prepare(const KernelRequest& request) const override {
    return cpu_backend().prepare({request.primitive, request.inputs, request.outputs});
  }

  bool is_accelerator() const override { return true; }
  std::unique_ptr<Replay> make_replay(std::span<const ReplayStep> steps) const override {
    return std::make_unique<Shuffled>(steps);
  }

 private:
  class Shuffled final : public Replay {
   public:
    explicit Shuffled(std::span<const ReplayStep> steps) : steps_(steps) {}

    void run() override {
      std::vector<size_t> order(steps_.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::shuffle(order, engine_);
      is_done_.assign(steps_.size(), false);
      for (const size_t index : order) finish(index);
    }

   private:
    void finish(size_t index) {
      if (is_done_[index]) return;
      is_done_[index] = true;
      for (const size_t earlier : steps_[index].after) finish(earlier);
      steps_[index].kernel->run(steps_[index].launch);
    }

    std::span<const ReplayStep> steps_;
    std::vector<bool> is_done_;
    std::mt19937 engine_{1};
  };
};

inline Device shuffling_device() {
  static auto* const backend = new ShufflingBackend;
  return Device(*backend);
}

}  // namespace tensel::test
