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
#include "mezzo/testing.h"
#include "ops/backend.h"

namespace mezzo::test {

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
  for (const Precision precision :
       {Precision::fp32, Precision::fp16, Precision::bf16, Precision::int16}) {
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
      if (runs_vector_kernels_) {
        EXPECT_THAT(trace_.kernels(),
                    testing::Contains(testing::EndsWith(std::string(to_string(*isa)))));
      }
      if (precision() != Precision::int16) {
        EXPECT_THAT(trace_.kernels(), testing::Not(testing::Contains(testing::HasSubstr("int16"))));
      }
    } else {
      EXPECT_THAT(trace_.kernels(), testing::IsEmpty());
    }
  }

  static Precision precision() { return GetParam().precision; }
  static std::string stored_dtype() {
    return stores_fp16(precision()) ? "fp16" : std::string(to_string(precision()));
  }
  const kernels::Trace& trace() const { return trace_; }

  // For a test whose only vector kernel may be the one that rounds, which fp32 does not need.
  void expect_kernels_only_in_16_bits() { runs_vector_kernels_ = precision() != Precision::fp32; }

 private:
  std::optional<ops::ForceReference> reference_;
  kernels::Trace trace_;
  bool runs_vector_kernels_ = true;
};

}  // namespace mezzo::test

#define MEZZO_ON_EVERY_PATH(Suite)                                                      \
  INSTANTIATE_TEST_SUITE_P(Paths, Suite, testing::ValuesIn(::mezzo::test::all_paths()), \
                           testing::PrintToStringParamName())
