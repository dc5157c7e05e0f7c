// Trains a small BERT from scratch in fp16 on a task that needs attention and word order: among
// random words, does the word A come before the word B?

#include <mezzo/mezzo.h>

#include <algorithm>
#include <cstdint>
#include <format>
#include <iostream>
#include <random>
#include <vector>

namespace {

constexpr int32_t kCls = 1;
constexpr int32_t kWordA = 2;
constexpr int32_t kWordB = 3;
constexpr int32_t kVocabulary = 64;
constexpr int32_t kMaxLength = 24;
constexpr int64_t kSteps = 400;

mezzo::Batch make_batch(int64_t size, std::mt19937& random) {
  std::uniform_int_distribution<int32_t> length(8, kMaxLength);
  std::uniform_int_distribution<int32_t> other_word(kWordB + 1, kVocabulary - 1);
  std::vector<mezzo::Encoding> sentences(size);
  std::vector<int64_t> labels;
  for (mezzo::Encoding& sentence : sentences) {
    std::vector<int32_t>& ids = sentence.ids;
    ids = {kCls, kWordA, kWordB};
    for (int32_t n = length(random); std::ssize(ids) < n;) ids.push_back(other_word(random));
    std::shuffle(ids.begin() + 1, ids.end(), random);
    labels.push_back(std::ranges::find(ids, kWordA) < std::ranges::find(ids, kWordB) ? 1 : 0);
  }
  return mezzo::Batch::pack(sentences, torch::tensor(labels));
}

}  // namespace

int main() try {
  torch::manual_seed(0);
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): the run is meant to repeat.
  const mezzo::Batch held_out = make_batch(1000, random);

  mezzo::SequenceClassifier model(mezzo::make_bert({.vocab_size = kVocabulary,
                                                    .hidden_size = 64,
                                                    .num_hidden_layers = 2,
                                                    .num_attention_heads = 4,
                                                    .intermediate_size = 128,
                                                    .max_position_embeddings = kMaxLength}));
  mezzo::MixedPrecision amp(
      model,
      {.precision = mezzo::Precision::fp16,
       .optimizer = mezzo::AdamW{.lr = 2e-3},
       .max_grad_norm = 1.0,
       .schedule = {.decay = mezzo::Decay::linear, .warmup_steps = 40, .total_steps = kSteps}});

  for (int64_t step = 1; step <= kSteps; ++step) {
    const mezzo::Batch batch = make_batch(32, random);
    amp.backward([&] { return model.loss(batch); });
    const mezzo::StepResult result = amp.step();
    if (step % 50 == 0 && result.loss) {
      std::cerr << std::format("step {:3}  loss {:.4f}  scale {}  skipped {}\n", step, *result.loss,
                               result.loss_scale, amp.skipped_steps());
    }
  }
  amp.finish();

  const at::Tensor predicted = amp.evaluate([&] { return model.forward(held_out).argmax(1); });
  const auto accuracy = predicted.eq(held_out.labels).to(at::kDouble).mean().item<double>();
  std::cout << std::format("held-out accuracy: {:.3f}\n", accuracy);
  return accuracy >= 0.9 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
