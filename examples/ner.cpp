// Fine-tunes MobileBERT, or any other encoder, in fp16 to find named entities:
//
//   ner google/mobilebert-uncased train.conll dev.conll [EPOCHS [LEARNING_RATE]]

#include <mezzo/mezzo.h>

#include <algorithm>
#include <cstdint>
#include <format>
#include <iostream>
#include <random>
#include <set>
#include <span>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  if (argc < 4) {
    std::cerr << "usage: ner MODEL TRAIN_FILE VALIDATION_FILE [EPOCHS [LEARNING_RATE]]\n";
    return 2;
  }
  const double learning_rate = argc > 5 ? std::stod(argv[5]) : 5e-5;
  const int64_t epochs = argc > 4 ? std::stoll(argv[4]) : 3;
  const auto train = mezzo::read_tagged_sentences(argv[2]).rows;
  const auto validation = mezzo::read_tagged_sentences(argv[3]).rows;
  std::set<std::string> tags;
  for (const auto& sentence : train) tags.insert(sentence.tags.begin(), sentence.tags.end());

  torch::manual_seed(0);
  const auto tokenizer = mezzo::Tokenizer::from_pretrained(argv[1]);
  const auto model =
      mezzo::TokenClassifier::from_pretrained(argv[1], {.labels = {tags.begin(), tags.end()}});
  const std::vector<std::string>& classes = model->labels();
  const int64_t max_length = std::min<int64_t>(512, model->encoder().max_length());

  std::vector<mezzo::WordWindow> windows;
  for (const auto& sentence : train) {
    std::vector<int64_t> labels;
    labels.reserve(sentence.tags.size());
    for (const std::string& tag : sentence.tags) {
      labels.push_back(std::ranges::find(classes, tag) - classes.begin());
    }
    const auto own = mezzo::split_into_windows(tokenizer, sentence.words, max_length, labels);
    windows.insert(windows.end(), own.begin(), own.end());
  }

  constexpr int64_t kBatchSize = 8;
  const int64_t size = std::ssize(windows);
  const int64_t steps = epochs * ((size + kBatchSize - 1) / kBatchSize);
  mezzo::MixedPrecision amp(*model,
                            {.precision = mezzo::Precision::fp16,
                             .optimizer = mezzo::AdamW{.lr = learning_rate},
                             .max_grad_norm = 1.0,
                             .schedule = {.decay = mezzo::Decay::linear, .total_steps = steps}});
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): the run is meant to repeat.
  for (int64_t epoch = 1; epoch <= epochs; ++epoch) {
    std::ranges::shuffle(windows, random);
    for (int64_t first = 0; first < size; first += kBatchSize) {
      const mezzo::Batch batch =
          model->pack(std::span(windows).subspan(first, std::min(kBatchSize, size - first)));
      amp.backward([&] { return model->loss(batch); });
      amp.step();
    }
    std::cerr << std::format("epoch {}: {} steps applied, {} skipped\n", epoch, amp.applied_steps(),
                             amp.skipped_steps());
  }
  amp.finish();

  std::vector<std::vector<std::string>> actual;
  std::vector<std::vector<std::string>> predicted;
  for (const auto& sentence : validation) {
    if (sentence.words.empty()) continue;
    const auto own = mezzo::split_into_windows(tokenizer, sentence.words, max_length);
    const at::Tensor logits = amp.evaluate([&] { return model->forward(model->pack(own)); });
    actual.push_back(sentence.tags);
    predicted.emplace_back();
    for (const at::Tensor& word : mezzo::first_pieces(logits, own).unbind()) {
      predicted.back().push_back(classes[word.argmax().item<int64_t>()]);
    }
  }
  const auto scores = mezzo::metrics::entities(actual, predicted).overall;
  std::cout << std::format("precision: {:.4f}\nrecall: {:.4f}\nF1: {:.4f}\n", scores.precision,
                           scores.recall, scores.f1);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
