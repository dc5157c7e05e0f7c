// Trains T5 or mT5 in fp16 with Adafactor to translate or simplify, and scores what it then writes.

#include <mezzo/mezzo.h>

#include <cstdint>
#include <format>
#include <iostream>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace {

constexpr int64_t kBatchSize = 16;
constexpr int64_t kMaxLength = 128;

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() < 3 || args.size() > 8) {
    std::cerr << "usage: translate MODEL TRAIN_FILE VALIDATION_FILE [EPOCHS [LEARNING_RATE "
                 "[SOURCE_FIELD TARGET_FIELD [SOURCE_PREFIX]]]]\n";
    return 2;
  }
  const int64_t epochs = args.size() > 3 ? std::stoll(args[3]) : 3;
  const double learning_rate = args.size() > 4 ? std::stod(args[4]) : 1e-3;
  args.resize(8);
  torch::manual_seed(42);
  const mezzo::TextColumns fields{.text = args[5], .label = args[6]};
  const std::vector<mezzo::Translation> train = mezzo::read_translations(args[1], fields).rows;
  const std::vector<mezzo::Translation> dev = mezzo::read_translations(args[2], fields).rows;
  const auto tokenizer = mezzo::Tokenizer::from_pretrained(args[0]);
  const auto model = mezzo::Seq2Seq::from_pretrained(args[0]);

  // The sources and the first references of these rows.
  const auto pack = [&](const std::vector<mezzo::Translation>& records, const at::Tensor& rows) {
    std::vector<mezzo::Encoding> sources;
    std::vector<mezzo::Encoding> targets;
    for (const int64_t row : std::span(rows.const_data_ptr<int64_t>(), rows.numel())) {
      sources.push_back(tokenizer.encode(args[7] + records[row].source, kMaxLength));
      targets.push_back(tokenizer.encode(records[row].targets.front(), kMaxLength));
    }
    return std::pair(mezzo::Batch::pack(sources), mezzo::Batch::pack(targets));
  };

  const int64_t steps = epochs * ((std::ssize(train) + kBatchSize - 1) / kBatchSize);
  mezzo::MixedPrecision amp(*model,
                            {.precision = mezzo::Precision::fp16,
                             .optimizer = mezzo::Adafactor{.lr = learning_rate},
                             .schedule = {.decay = mezzo::Decay::linear, .total_steps = steps}});
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    for (const at::Tensor& rows : torch::randperm(std::ssize(train)).split(kBatchSize)) {
      const auto batch = pack(train, rows);
      amp.backward([&] { return model->loss(batch.first, batch.second); });
      if (const auto loss = amp.step().loss) {
        std::cerr << std::format("step {}/{}  loss {:.4f}\n", amp.applied_steps(), steps, *loss);
      }
    }
  }
  amp.finish();

  std::vector<std::string> predictions;
  for (const at::Tensor& rows : torch::arange(std::ssize(dev)).split(kBatchSize)) {
    const auto written = amp.evaluate(
        [&] { return model->generate(pack(dev, rows).first, {.max_new_tokens = kMaxLength}); });
    for (const std::vector<int32_t>& ids : written) predictions.push_back(tokenizer.decode(ids));
  }
  std::vector<std::string> sources;
  std::vector<std::vector<std::string>> references;
  for (const mezzo::Translation& record : dev) {
    sources.push_back(record.source);
    references.push_back(record.targets);
  }
  std::cout << std::format("BLEU: {:.2f}\nSARI: {:.2f}\n",
                           mezzo::metrics::bleu(predictions, references),
                           mezzo::metrics::sari(sources, predictions, references));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
