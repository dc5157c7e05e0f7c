// Builds a pre-norm encoder with rotary positions and a sliding window from Mezzo's parts, and
// trains it in fp16 to name the token two places back, which it can find only by position.

#include <mezzo/mezzo.h>

#include <exception>
#include <format>
#include <iostream>

namespace {

constexpr int64_t kVocabulary = 20;
constexpr int64_t kWidth = 64;

struct Layer : mezzo::StackedLayer {
  at::Tensor forward(const at::Tensor& x, const mezzo::Packing& packing) {  // [tokens, width]
    const at::Tensor attended = mix(attention(attention_norm(x), packing));
    const auto [sum, normalized] = norm->sum_and_norm(attended, x, /*dropout=*/0.1);
    return sum + network(normalized);
  }

  mezzo::RmsNorm attention_norm = register_module("attention_norm", mezzo::RmsNorm(kWidth));
  mezzo::Attention attention = register_module(
      "attention", mezzo::Attention(mezzo::AttentionOptions{
                       .width = kWidth, .heads = 2, .window = 8, .rotary_base = 100}));
  mezzo::Linear mix = register_module("mix", mezzo::Linear(kWidth, kWidth));
  mezzo::RmsNorm norm = register_module("norm", mezzo::RmsNorm(kWidth));
  mezzo::FeedForward network =
      register_module("network", mezzo::FeedForward(mezzo::FeedForwardOptions{
                                     .width = kWidth, .inner = 2 * kWidth, .gated = true}));
};

struct Encoder : torch::nn::Module {
  at::Tensor forward(const mezzo::Batch& batch) {  // [tokens, vocabulary]
    return head(norm(layers->forward(words(batch.input_ids), batch.packing)));
  }

  mezzo::Embedding words = register_module("words", mezzo::Embedding(kVocabulary, kWidth));
  mezzo::LayerStack<Layer> layers = register_module("layers", mezzo::LayerStack<Layer>(2));
  mezzo::RmsNorm norm = register_module("norm", mezzo::RmsNorm(kWidth));
  mezzo::Linear head = register_module("head", mezzo::Linear(kWidth, kVocabulary));
};

mezzo::Batch draw_batch(int64_t sequences, int64_t length) {
  const at::Tensor ids = torch::randint(kVocabulary, {sequences, length});
  mezzo::Batch batch = mezzo::Batch::from_padded(ids, torch::ones_like(ids));
  batch.labels = batch.input_ids.roll(2).masked_fill(positions_of(batch.packing).lt(2), -100);
  return batch;
}

double train_and_score() {
  constexpr int64_t kSteps = 150;
  Encoder model;
  mezzo::set_gradient_checkpointing(model);
  mezzo::MixedPrecision amp(model, {.precision = mezzo::Precision::fp16,
                                    .optimizer = mezzo::AdamW{.lr = 5e-3},
                                    .max_grad_norm = 1.0,
                                    .schedule = {mezzo::Decay::cosine, 10, kSteps}});
  while (amp.applied_steps() < kSteps) {
    const mezzo::Batch batch = draw_batch(8, 32);
    amp.backward([&] { return torch::cross_entropy_loss(model.forward(batch), batch.labels); });
    amp.step();
  }
  amp.finish();

  // Far longer than any that it was trained on.
  const mezzo::Batch held_out = draw_batch(1, 2000);
  const at::Tensor guesses = amp.evaluate([&] { return model.forward(held_out); }).argmax(1);
  return guesses.eq(held_out.labels).slice(0, 2).to(torch::kFloat).mean().item<double>();
}

}  // namespace

int main() try {
  at::manual_seed(0);
  const double accuracy = train_and_score();
  std::cout << std::format("held-out accuracy {:.3f}\n", accuracy);
  return accuracy > 0.95 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
