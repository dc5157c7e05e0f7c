// Trains a text classifier in fp16 from a table of texts, or pairs, and labels. It gives the
// Trainer batches and a score of its own. The model and the report replace those of the last run in
// out/classify.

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

constexpr int64_t kMaxLength = 512;

mezzo::Batch make_batch(std::span<const mezzo::LabelledText> records, mezzo::Rows rows,
                        const mezzo::Tokenizer& tokenizer, const mezzo::SequenceClassifier& model) {
  const int64_t limit = std::min(kMaxLength, model.encoder().max_length());
  std::vector<mezzo::Encoding> texts;
  std::vector<int64_t> labels;
  for (const int64_t row : rows) {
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
  const double epochs = args.size() > 3 ? std::stod(args[3]) : 3;
  const double learning_rate = args.size() > 4 ? std::stod(args[4]) : 5e-5;

  torch::manual_seed(42);
  const auto train = mezzo::read_labelled_texts(args[1]);
  const auto dev = mezzo::read_labelled_texts(args[2], {}, mezzo::Labels::required, train.columns);
  std::set<std::string> names;
  for (const mezzo::LabelledText& record : train.rows) names.insert(record.label);
  const auto tokenizer = mezzo::Tokenizer::from_pretrained(args[0]);
  const auto model =
      mezzo::SequenceClassifier::from_pretrained(args[0], {.labels = {names.begin(), names.end()}});

  const auto batches_of = [&](const std::vector<mezzo::LabelledText>& records) {
    return mezzo::Dataset<>{std::ssize(records), [&](mezzo::Rows rows) {
                              return make_batch(records, rows, tokenizer, *model);
                            }};
  };
  const auto score = [&](const mezzo::Batch& batch) {
    const at::Tensor logits = model->forward(batch).cpu();
    const at::Tensor seen = batch.labels.clamp_max(logits.size(1) - 1);  // For the loss alone.
    const at::Tensor hits = logits.argmax(1).eq(batch.labels).to(at::kDouble);
    return mezzo::Scores{mezzo::cross_entropy(logits, seen),
                         {{"accuracy", hits.mean().item<double>()}}};
  };
  const auto task = mezzo::make_task(
      model, {.train = batches_of(train.rows),
              .validation = batches_of(dev.rows),
              .loss = [&](const mezzo::Batch& batch) { return model->loss(batch); },
              .score = score});

  const std::string output_dir = "out/classify";
  mezzo::Trainer trainer(task, {.output_dir = output_dir,
                                .overwrite_output_dir = true,
                                .precision = mezzo::Precision::fp16,
                                .optimizer = mezzo::AdamW{.lr = learning_rate},
                                .num_train_epochs = epochs,
                                .per_device_train_batch_size = 16,
                                .logging_steps = 10});
  const auto evaluation = trainer.fit().evaluation.value_or(mezzo::Evaluation());
  model->save_pretrained(output_dir + "/pretrained");
  tokenizer.save_pretrained(output_dir + "/pretrained");
  std::cout << std::format("accuracy: {:.4f}\n", evaluation.metrics.at("accuracy"));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
