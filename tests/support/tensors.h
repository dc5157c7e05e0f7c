#pragma once

#include <gmock/gmock.h>
#include <torch/types.h>

#include <cmath>
#include <cstdint>
#include <format>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "kernels/cpu/isa.h"
#include "kernels/trace.h"
#include "mezzo/core/autocast.h"
#include "mezzo/core/errors.h"
#include "ops/backend.h"

namespace mezzo::test {

// The largest relative error of one rounding.
inline double unit_roundoff(Precision precision) {
  if (precision == Precision::fp32) return 0x1p-24;
  return precision == Precision::fp16 ? 0x1p-11 : 0x1p-8;
}

// The relative error to allow a result with this many operand roundings behind it. They are
// independent, so they add in quadrature; the factor 3 is for the layers amplifying them. In fp32
// the sums and exponentials round as coarsely as the operands, about 16 times for each.
inline double tolerance(Precision precision, int64_t roundings) {
  const int64_t count = precision == Precision::fp32 ? 16 * roundings : roundings;
  return 3 * unit_roundoff(precision) * std::sqrt(static_cast<double>(count));
}

// |actual - expected| / |expected| in the 2-norm. NaN if either has one.
inline double relative_error(const at::Tensor& actual, const at::Tensor& expected) {
  EXPECT_EQ(actual.sizes(), expected.sizes());
  const at::Tensor exact = expected.to(at::kCPU, at::kDouble);
  return ((actual.to(at::kCPU, at::kDouble) - exact).norm() / exact.norm()).item<double>();
}

// Matches a callable that throws an InputError whose message has every one of the parts.
template <class... Parts>
auto rejects(const Parts&... parts) {
  return testing::ThrowsMessage<InputError>(testing::AllOf(testing::HasSubstr(parts)...));
}

// One way to run an op.
struct Path {
  Precision precision;
  std::optional<kernels::Isa> isa;  // Empty for the reference.

  std::string name() const {
    return std::format("{}_{}", to_string(precision), isa ? to_string(*isa) : "reference");
  }
};

inline void PrintTo(const Path& path, std::ostream* out) {
  *out << path.name();
}

inline std::vector<Path> all_paths() {
  std::vector<Path> paths;
  for (const Precision precision : {Precision::fp32, Precision::fp16, Precision::bf16}) {
    paths.push_back({precision});
    for (const kernels::Isa isa : kernels::supported_isas()) paths.push_back({precision, isa});
  }
  return paths;
}

// Runs each test on a Path, and fails it if any other ran.
class OnEveryPath : public testing::TestWithParam<Path> {
 public:
  OnEveryPath() {
    torch::manual_seed(0);
    kernels::force_isa(GetParam().isa);
    if (!GetParam().isa) reference_.emplace();
  }
  ~OnEveryPath() override { kernels::force_isa(std::nullopt); }

 protected:
  void TearDown() override {
    if (const auto isa = GetParam().isa) {
      EXPECT_THAT(trace_.kernels(),
                  testing::Contains(testing::EndsWith(std::string(to_string(*isa)))));
    } else {
      EXPECT_THAT(trace_.kernels(), testing::IsEmpty());
    }
  }

  static Precision precision() { return GetParam().precision; }
  const kernels::Trace& trace() const { return trace_; }

 private:
  std::optional<ops::ForceReference> reference_;
  kernels::Trace trace_;
};

}  // namespace mezzo::test

#define MEZZO_ON_EVERY_PATH(Suite)                                                      \
  INSTANTIATE_TEST_SUITE_P(Paths, Suite, testing::ValuesIn(::mezzo::test::all_paths()), \
                           testing::PrintToStringParamName())
