#include "tensel/device.h"

#include "support/expect.h"
#include "tensel/cuda.h"
#include "tensel/ops.h"

namespace tensel::test {
namespace {

TEST(Devices, HaveNames) {
  EXPECT_EQ(Device("cpu"), Device());
  EXPECT_EQ(ones({2}).to("cpu").device().name(), "cpu");
  EXPECT_TRUE(throws<ValueError>([] { Device{"gpu"}; }, "'cpu' or 'cuda', got 'gpu'"));
}

TEST(Devices, AMissingGpuIsAnErrorEachTime) {
  if (cuda::is_available()) GTEST_SKIP() << "there is a GPU";
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_TRUE(throws<DeviceError>([] { ones({2}).to("cuda"); }, "cuda: "));
}

}  // namespace
}  // namespace tensel::test
