// Trains hierarchical BERT in fp16 to give any number of labels to a list of paragraphs.

#include <mezzo/mezzo.h>

#include <algorithm>
#include <cstdint>
#include <format>
#include <iostream>
#include <map>
#include <span>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  constexpr int64_t kBatchSize = 8;
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() < 3 || args.size() > 5) {
    std::cerr << "usage: long_documents MODEL TRAIN_FILE VALIDATION_FILE [EPOCHS [RATE]]\n";
    return 2;
  }
  const int64_t epochs = args.size() > 3 ? std::stoll(args[3]) : 3;
  const double learning_rate = args.size() > 4 ? std::stod(args[4]) : 5e-5;

  torch::manual_seed(42);
  const auto train = mezzo::read_multi_labelled_documents(args[1]).rows;
  const auto dev = mezzo::read_multi_labelled_documents(args[2]).rows;
  std::vector<std::vector<std::string>> train_labels;
  train_labels.reserve(train.size());
  for (const auto& record : train) train_labels.push_back(record.label);
  mezzo::ClassifierOptions head{.problem_type = mezzo::ProblemType::multi_label,
                                .label_shares = mezzo::label_shares(train_labels)};
  for (const auto& [name, share] : head.label_shares) head.labels.push_back(name);
  const auto tokenizer = mezzo::Tokenizer::from_pretrained(args[0]);
  const auto model = mezzo::HierarchicalClassifier::from_pretrained(args[0], {.head = head});

  // A label that training never saw gets a number that no prediction has.
  std::map<std::string, int64_t> ids;
  for (const std::string& name : model->labels()) ids.emplace(name, std::ssize(ids));
  const auto pack = [&](const auto& records, const at::Tensor& rows, auto& sets) {
    const int64_t length = std::min<int64_t>(128, model->encoder().max_length());
    std::vector<mezzo::Document> documents;
    for (const int64_t row : std::span(rows.const_data_ptr<int64_t>(), rows.numel())) {
      const mezzo::MultiLabelledDocument& record = records[row];
      documents.push_back(
          mezzo::encode_document(tokenizer, record.paragraphs, model->max_segments(), length));
      sets.emplace_back();
      for (const std::string& name : record.label) {
        sets.back().push_back(ids.emplace(name, std::ssize(ids)).first->second);
      }
    }
    return mezzo::DocumentBatch::pack(documents);
  };

  const int64_t steps = epochs * ((std::ssize(train) + kBatchSize - 1) / kBatchSize);
  mezzo::MixedPrecision amp(*model,
                            {.precision = mezzo::Precision::fp16,
                             .optimizer = mezzo::AdamW{.lr = learning_rate},
                             .max_grad_norm = 1.0,
                             .schedule = {.decay = mezzo::Decay::linear, .total_steps = steps}});
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    for (const at::Tensor& rows : torch::randperm(std::ssize(train)).split(kBatchSize)) {
      std::vector<std::vector<int64_t>> sets;
      mezzo::DocumentBatch batch = pack(train, rows, sets);
      batch.labels = mezzo::multi_hot(sets, std::ssize(head.labels));
      amp.backward([&] { return model->loss(batch); });
      if (const auto loss = amp.step().loss; loss && amp.applied_steps() % 10 == 0) {
        std::cerr << std::format("step {}/{}  loss {:.4f}\n", amp.applied_steps(), steps, *loss);
      }
    }
  }
  amp.finish();

  std::vector<std::vector<int64_t>> actual;
  std::vector<at::Tensor> logits;
  for (const at::Tensor& rows : torch::arange(std::ssize(dev)).split(kBatchSize)) {
    const mezzo::DocumentBatch batch = pack(dev, rows, actual);
    logits.push_back(amp.evaluate([&] { return model->forward(batch); }));
  }
  const auto scores = mezzo::metrics::multi_label(
      actual, mezzo::positive_classes(torch::cat(logits)), std::ssize(ids));
  std::cout << std::format("micro F1: {:.4f}\nmacro F1: {:.4f}\n", scores.micro_f1,
                           scores.macro_f1);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
