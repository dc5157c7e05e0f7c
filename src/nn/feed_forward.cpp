#include "mezzo/nn/feed_forward.h"

#include <ATen/ops/gelu.h>
#include <ATen/ops/silu.h>

#include <vector>

#include "base/fail.h"
#include "nn/linear_adapter.h"
#include "ops/dropout.h"
#include "ops/feed_forward.h"

namespace mezzo {
namespace {

bool is_adapted(const Linear& layer) {
  return layer && LinearAdapter::options(*layer);
}

at::Tensor run(const Linear& layer, const at::Tensor& x) {
  return layer.ptr()->forward(x);
}

// The fused op has no place for an adapter. `gate` may be undefined.
at::Tensor finish_unfused(const at::Tensor& z, const at::Tensor& gate, Activation f,
                          const Linear& down, double dropout) {
  const at::Tensor hidden = activate(z, f);
  return run(down, ops::dropout(gate.defined() ? hidden * gate : hidden, dropout));
}

}  // namespace

at::Tensor activate(const at::Tensor& z, Activation f) {
  if (f == Activation::relu) return z.relu();
  if (f == Activation::silu) return at::silu(z);
  return at::gelu(z, f == Activation::gelu ? "none" : "tanh");
}

at::Tensor feed_forward(const at::Tensor& x, const Linear& up, Activation f, const Linear& down,
                        double dropout, const Linear& linear) {
  if (linear && linear->bias.defined()) fail("feed_forward: the layer `linear` can have no bias");
  if (is_adapted(up) || is_adapted(down) || is_adapted(linear)) {
    const at::Tensor z = run(up, x);
    return finish_unfused(z, linear ? run(linear, x) : at::Tensor(), f, down, dropout);
  }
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
  if (is_adapted(up_and_linear) || is_adapted(down)) {
    const std::vector<at::Tensor> halves = run(up_and_linear, x).chunk(2, -1);
    return finish_unfused(halves[0], halves[1], f, down, dropout);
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
