#include "tensel/cancel.h"

#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "onnx/wire/writer.h"
#include "support/expect.h"
#include "tensel/onnx/model.h"
#include "tensel/ops.h"

namespace tensel::onnx {
namespace {

/// Runs `nodes`, which make "next" from "x", as many times as the input "count" says.
Model loop_of(std::vector<wire::Node> nodes) {
  const wire::Graph body{
      .nodes = std::move(nodes), .inputs = {{"i"}, {"go"}, {"x"}}, .outputs = {{"go"}, {"next"}}};
  return from_bytes(wire::serialize(
      {.opsets = {{"", 18}},
       .graph = {.nodes = {{"Loop", {"count", "", "start"}, {"y"}, {{"body", body}}}},
                 .inputs = {{"count"}, {"start"}},
                 .outputs = {{"y"}}}}));
}

Model doubling() { return loop_of({{"Add", {"x", "x"}, {"next"}}}); }

StateDict loop_inputs(int64_t count) { return {{"count", full({}, count)}, {"start", ones({1})}}; }

TEST(Cancel, AnotherThreadStopsAnEndlessLoopAndTheModelStaysUsable) {
  const Model model = doubling();
  std::atomic<bool> has_begun = false;
  std::atomic<bool> stop = false;
  std::thread runner([&] {
    const CancelScope scope([&] {
      has_begun = true;
      return stop.load();
    });
    EXPECT_THROW(model.run(loop_inputs(INT64_MAX)), CancelledError);
  });
  while (!has_begun) std::this_thread::yield();
  stop = true;
  runner.join();
  EXPECT_TRUE(test::has_values(model.run(loop_inputs(3))[0], {8}));
}

TEST(Cancel, StopsEveryKindOfCallAtAnyPointEvenInALoopWithNoNodes) {
  for (const Model& model : {doubling(), loop_of({{"Identity", {"x"}, {"next"}}})}) {
    for (int checks = 0; checks < 12; ++checks) {
      int left = 0;
      const CancelScope scope([&] { return left-- == 0; });
      left = checks;
      EXPECT_THROW(model.run(loop_inputs(INT64_MAX)), CancelledError);
      left = checks;
      EXPECT_THROW(model(full({}, INT64_MAX), ones({1})), CancelledError);
    }
  }
}

TEST(Cancel, ScopesNestAndBelongToTheirThread) {
  {
    const CancelScope outer([] { return true; });
    const CancelScope inner([] { return false; });
    EXPECT_THROW(throw_if_cancelled(), CancelledError);
    std::thread([] { EXPECT_NO_THROW(throw_if_cancelled()); }).join();
  }
  EXPECT_NO_THROW(throw_if_cancelled());
  EXPECT_THROW(CancelScope(nullptr), ValueError);
}

TEST(Cancel, TheFunctionMayRunAModel) {
  const Model model = doubling();
  const CancelScope scope([&] { return model.run(loop_inputs(1))[0].item<float>() == 2; });
  EXPECT_THROW(model.run(loop_inputs(INT64_MAX)), CancelledError);
}

}  // namespace
}  // namespace tensel::onnx
