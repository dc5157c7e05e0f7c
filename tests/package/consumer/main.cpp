// Fails unless a separate project can lower a loss in fp16.

#include <ATen/ops/ones.h>

#include "mezzo/amp/mixed_precision.h"
#include "mezzo/nn/linear.h"

int main() {
  mezzo::Linear layer(3, 2);
  mezzo::MixedPrecision amp(
      *layer, {.precision = mezzo::Precision::fp16, .optimizer = mezzo::SGD{.lr = 0.05}});
  const auto loss = [&] { return (layer(at::ones({4, 3})) - 5).square().mean(); };

  const auto before = amp.evaluate(loss).item<float>();
  for (int step = 0; step < 30; ++step) {
    amp.backward(loss);
    amp.step();
  }
  return amp.evaluate(loss).item<float>() < before / 10 ? 0 : 1;
}
