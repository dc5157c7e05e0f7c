// Builds a pre-norm encoder with rotary positions and a sliding window from Mezzo's parts, and
// trains it in fp16 to name the token two places back, which it can find only by position.
// Kill it and start it again, and it goes on to the same bits.

#include <mezzo/mezzo.h>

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

// No record is stored: each follows from its number.
mezzo::Dataset<> sequences(int64_t count, size_t length, uint64_t seed) {
  return {count, [=](mezzo::Rows rows) {
            std::vector<mezzo::Encoding> texts;
            for (const int64_t row : rows) {
              auto random = mezzo::random_for_row(seed, 0, row);
              std::vector<int32_t>& ids = texts.emplace_back().ids;
              while (ids.size() < length)
                ids.push_back(static_cast<int32_t>(random() % kVocabulary));
            }
            mezzo::Batch batch = mezzo::Batch::pack(texts);
            batch.labels =
                batch.input_ids.roll(2).masked_fill(positions_of(batch.packing).lt(2), -100);
            return batch;
          }};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string output_dir = argc > 1 ? argv[1] : "out/rotary_encoder";
  at::manual_seed(0);
  const auto model = std::make_shared<Encoder>();
  const auto task = mezzo::make_task(
      model, {.train = sequences(2400, 32, 1),
              .validation = sequences(1, 2000, 2),  // Far longer than any that it is trained on.
              .loss = [&](const mezzo::Batch& batch) {
                return mezzo::cross_entropy(model->forward(batch), batch.labels);
              }});
  mezzo::Trainer trainer(task, {.output_dir = output_dir,
                                .resume_from_checkpoint = mezzo::latest_checkpoint(output_dir),
                                .precision = mezzo::Precision::fp16,
                                .optimizer = mezzo::AdamW{.lr = 5e-3},
                                .warmup_steps = 10,
                                .num_train_epochs = 1,
                                .gradient_checkpointing = true,
                                .save_steps = 50});
  trainer.fit();
  const double loss = trainer.evaluate().metrics.at("loss");
  std::cout << "held-out loss " << loss << "; see " << output_dir << "/report.html\n";
  return loss < 0.15 ? 0 : 1;  // Guessing gives 3.
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
