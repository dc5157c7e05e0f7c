// Trains a text classifier in fp16 from a table of texts, or pairs, and labels. The model may be a
// Funnel, a BERT, a MobileBERT or a T5.

#include <mezzo/mezzo.h>

#include <algorithm>
#include <cstdint>
#include <format>
#include <iostream>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace {

constexpr int64_t kBatchSize = 16;
constexpr int64_t kMaxLength = 512;

mezzo::Batch make_batch(std::span<const mezzo::LabelledText> records, const at::Tensor& rows,
                        const mezzo::Tokenizer& tokenizer, const mezzo::SequenceClassifier& model) {
  const int64_t limit = std::min(kMaxLength, model.encoder().max_length());
  std::vector<mezzo::Encoding> texts;
  std::vector<int64_t> labels;
  for (const int64_t row : std::span(rows.const_data_ptr<int64_t>(), rows.numel())) {
    const mezzo::LabelledText& record = records[row];
    texts.push_back(record.text_pair ? tokenizer.encode(record.text, *record.text_pair, limit)
                                     : tokenizer.encode(record.text, limit));
    // A label that training never saw gets a number that no prediction has.
    labels.push_back(std::ranges::find(model.labels(), record.label) - model.labels().begin());
  }
  return mezzo::Batch::pack(texts, torch::tensor(labels));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() < 3 || args.size() > 5) {
    std::cerr << "usage: classify MODEL TRAIN_FILE VALIDATION_FILE [EPOCHS [LEARNING_RATE]]\n";
    return 2;
  }
  const int64_t epochs = args.size() > 3 ? std::stoll(args[3]) : 3;
  const double learning_rate = args.size() > 4 ? std::stod(args[4]) : 5e-5;

  torch::manual_seed(42);
  const auto train = mezzo::read_labelled_texts(args[1]);
  const auto dev = mezzo::read_labelled_texts(args[2], {}, mezzo::Labels::required, train.columns);
  std::set<std::string> names;
  for (const mezzo::LabelledText& record : train.rows) names.insert(record.label);
  const auto tokenizer = mezzo::Tokenizer::from_pretrained(args[0]);
  const auto model =
      mezzo::SequenceClassifier::from_pretrained(args[0], {.labels = {names.begin(), names.end()}});

  const int64_t steps = epochs * ((std::ssize(train.rows) + kBatchSize - 1) / kBatchSize);
  mezzo::MixedPrecision amp(*model,
                            {.precision = mezzo::Precision::fp16,
                             .optimizer = mezzo::AdamW{.lr = learning_rate},
                             .max_grad_norm = 1.0,
                             .schedule = {.decay = mezzo::Decay::linear, .total_steps = steps}});
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    for (const at::Tensor& rows : torch::randperm(std::ssize(train.rows)).split(kBatchSize)) {
      const mezzo::Batch batch = make_batch(train.rows, rows, tokenizer, *model);
      amp.backward([&] { return model->loss(batch); });
      if (const auto loss = amp.step().loss; loss && amp.applied_steps() % 10 == 0) {
        std::cerr << std::format("step {}/{}  loss {:.4f}\n", amp.applied_steps(), steps, *loss);
      }
    }
  }
  amp.finish();

  double correct = 0;
  for (const at::Tensor& rows : torch::arange(std::ssize(dev.rows)).split(kBatchSize)) {
    const mezzo::Batch batch = make_batch(dev.rows, rows, tokenizer, *model);
    const at::Tensor logits = amp.evaluate([&] { return model->forward(batch); });
    correct += logits.argmax(1).eq(batch.labels).sum().item<double>();
  }
  std::cout << std::format("accuracy: {:.4f}\n", correct / static_cast<double>(dev.rows.size()));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
