#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <string>

#include "mezzo/testing/checks.h"

/// Assertions for EXPECT_TRUE, in the CMake target mezzo::testing. They are inline, so that they
/// work with your own GoogleTest. mezzo/testing/checks.h describes each in full.
namespace mezzo::test {

/// Fails with the finding of one of the `find_` functions, if there is one.
inline ::testing::AssertionResult nothing_found(const std::optional<std::string>& finding) {
  return finding ? ::testing::AssertionFailure() << *finding : ::testing::AssertionSuccess();
}

/// For a result that was computed in `precision`, with so many rounded operands behind it.
inline ::testing::AssertionResult close_to(const at::Tensor& actual, const at::Tensor& expected,
                                           Precision precision, int64_t roundings = 1) {
  return nothing_found(find_difference(actual, expected, precision, roundings));
}

/// The same, in the coarser of the two dtypes, and at most in fp32. Mezzo's layers return fp32
/// whatever they multiply in, so name the precision for those.
inline ::testing::AssertionResult close_to(const at::Tensor& actual, const at::Tensor& expected,
                                           int64_t roundings = 1) {
  const auto has = [&](at::ScalarType dtype) {
    return actual.scalar_type() == dtype || expected.scalar_type() == dtype;
  };
  if (has(at::kBFloat16)) return close_to(actual, expected, Precision::bf16, roundings);
  return close_to(actual, expected, has(at::kHalf) ? Precision::fp16 : Precision::fp32, roundings);
}

/// Whether each layer's 16-bit output and gradient agree with fp32. Names the first to drift.
inline ::testing::AssertionResult agrees_with_fp32(torch::nn::Module& module,
                                                   const Forward& forward,
                                                   const AgreementOptions& options = {}) {
  return nothing_found(find_drift(module, forward, options));
}

/// Whether the gradients of an fp64 module's parameters match finite differences.
inline ::testing::AssertionResult gradients_are_right(torch::nn::Module& module,
                                                      const Forward& forward) {
  return nothing_found(find_wrong_gradient(module, forward));
}

/// The same for any fp64 tensors, such as a function's inputs.
inline ::testing::AssertionResult gradients_are_right(const NamedTensors& tensors,
                                                      const Forward& forward) {
  return nothing_found(find_wrong_gradient(tensors, forward));
}

}  // namespace mezzo::test
