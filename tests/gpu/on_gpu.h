#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <string>

#include "kernels/trace.h"
#include "ops/accelerator.h"
#include "support/log_capture.h"
#include "support/tensors.h"

namespace mezzo::test {

// Tests for the first GPU in a build with CUDA, and for the emulator in any other. One fails if a
// kernel fell back to plain LibTorch. MEZZO_TEST_ON_CPU puts the CPU's kernels in the card's place,
// to try the tests at real sizes without one.
class OnGpu : public testing::Test {
 public:
  static const ops::Accelerator& backend() { return *ops::accelerator(); }
  static bool on_cpu() { return std::getenv("MEZZO_TEST_ON_CPU") != nullptr; }
  static at::Device device() { return on_cpu() ? at::kCPU : backend().gpus().front().device; }

  static at::Tensor moved(const at::Tensor& x) { return x.defined() ? x.to(device()) : x; }
  static Scaled moved(const Scaled& x) { return {moved(x.data), moved(x.scale)}; }

  LogCapture log;
  kernels::Trace trace;

 protected:
  void SetUp() override {
    if (!on_cpu() && backend().gpus().empty()) GTEST_SKIP() << "no GPU is visible";
    torch::manual_seed(0);
  }
  void TearDown() override { EXPECT_THAT(trace.fallbacks(), testing::IsEmpty()); }
};

class InEachPrecision : public OnGpu, public testing::WithParamInterface<Precision> {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    if (IsSkipped() || on_cpu()) return;
    if (GetParam() == Precision::bf16 && !backend().gpus().front().has_bf16()) {
      GTEST_SKIP() << "this GPU has no bf16";
    }
  }
};

}  // namespace mezzo::test

#define MEZZO_IN_EACH_PRECISION(Suite)                                                         \
  INSTANTIATE_TEST_SUITE_P(, Suite,                                                            \
                           testing::Values(Precision::fp32, Precision::fp16, Precision::bf16), \
                           [](const auto& run) { return std::string(to_string(run.param)); })
