#include "mezzo/nn/feed_forward.h"

#include "base/fail.h"
#include "ops/feed_forward.h"

namespace mezzo {

at::Tensor feed_forward(const at::Tensor& x, const Linear& up, Activation f, const Linear& down,
                        double dropout, const Linear& linear) {
  if (linear && linear->bias.defined()) fail("feed_forward: the layer `linear` can have no bias");
  return ops::feed_forward(x, {.up = {up->weight, up->bias},
                               .f = f,
                               .down = {down->weight, down->bias},
                               .dropout = dropout,
                               .linear = linear ? linear->weight : at::Tensor()});
}

at::Tensor stacked_feed_forward(const at::Tensor& x, const Linear& up_and_linear, Activation f,
                                const Linear& down, double dropout) {
  if (up_and_linear->bias.defined() || up_and_linear->weight.size(0) % 2 != 0) {
    fail("stacked_feed_forward: the first layer must have an even number of outputs, and no bias");
  }
  return ops::feed_forward(x, {.up = {up_and_linear->weight},
                               .f = f,
                               .down = {down->weight, down->bias},
                               .dropout = dropout,
                               .stacked = true});
}

FeedForwardImpl::FeedForwardImpl(const FeedForwardOptions& options) : options_(options) {
  if (options.width <= 0 || options.inner <= 0) {
    fail("FeedForward: width and inner must be positive; got {} and {}", options.width,
         options.inner);
  }
  FeedForwardImpl::reset();
}

void FeedForwardImpl::reset() {
  const auto layer = [this](const char* name, int64_t in, int64_t out, bool bias) {
    return register_module(name, Linear(torch::nn::LinearOptions(in, out).bias(bias)));
  };
  up = layer("up", options_.width, options_.inner, options_.bias);
  if (options_.gated) linear = layer("linear", options_.width, options_.inner, false);
  down = layer("down", options_.inner, options_.width, options_.bias);
}

at::Tensor FeedForwardImpl::forward(const at::Tensor& input) const {
  return feed_forward(input, up, options_.activation, down, is_training() ? options_.dropout : 0,
                      linear);
}

}  // namespace mezzo
