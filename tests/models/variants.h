#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "support/tensors.h"

// The fixtures of each family, with their tolerances.
namespace mezzo::test {

struct Variant {
  const char* name;
  int64_t products;  // Of two rounded operands each, in one forward pass.
  bool relu = false;

  double output_limit(Precision precision) const { return tolerance(precision, 2 * products); }

  // The way back to any one gradient has as many roundings again. An error of e in the activations
  // also flips about that share of a ReLU's gates, each a whole term of the gradient: an error of
  // sqrt(e). In fp32 a model this small has no flips.
  double gradient_limit(Precision precision) const {
    const bool flips = relu && precision != Precision::fp32;
    return std::hypot(tolerance(precision, 4 * products),
                      flips ? std::sqrt(output_limit(precision)) : 0);
  }
};

inline constexpr Variant kBertGelu{"bert_gelu", 2 * 8};

// A layer has 6 products for attention (3 more in Funnel) and 2 for each feed-forward network (3 if
// it is gated). A MobileBERT layer has 3 bottlenecks.
inline const std::vector<Variant>& variants() {
  static const std::vector<Variant> all{{"mobilebert", 2 * 13 + 3},
                                        {"mobilebert_relu", 2 * 17 + 2, true},
                                        {"mobilebert_layer_norm", 2 * 12 + 3},
                                        {"mobilebert_no_bottleneck", 2 * 8 + 2},
                                        {"mobilebert_unshared", 2 * 12 + 3},
                                        {"funnel", 5 * 11},
                                        {"funnel_factorized", 4 * 11},
                                        {"funnel_repeats", 7 * 11},
                                        {"funnel_joint_cls", 4 * 11},
                                        {"funnel_base", 4 * 11 + 2},
                                        {"funnel_pooled_keys", 3 * 11 + 2, true},  // Max pooling.
                                        {"t5", 2 * 8 + 2 * 14 + 1, true},
                                        {"t5_gated", 3 * 9 + 2 * 15 + 1},
                                        {"mt5", 2 * 9 + 2 * 15 + 1},
                                        {"t5_encoder", 2 * 9 + 1},
                                        {"distilbert", 2 * 8 + 2, true},
                                        {"roberta", 2 * 8 + 2},
                                        {"xlm_roberta", 2 * 8 + 2},
                                        {"mpnet", 2 * 8 + 2},
                                        {"electra", 2 * 8 + 3},
                                        {"modernbert", 3 * 9 + 2},
                                        {"modernbert_biased", 3 * 9 + 2}};
  return all;
}

}  // namespace mezzo::test
