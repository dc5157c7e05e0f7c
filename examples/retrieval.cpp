// Trains a dense retriever in fp16, with in-batch and hard negatives, and searches with it.

#include <mezzo/mezzo.h>

#include <algorithm>
#include <cstdint>
#include <format>
#include <iostream>
#include <span>
#include <string>
#include <vector>

namespace {

constexpr int64_t kEpochs = 3;
constexpr int64_t kBatchSize = 32;
constexpr int64_t kGroupSize = 2;

at::Tensor embed(mezzo::Retriever& model, const mezzo::Tokenizer& tokenizer,
                 std::span<const std::string> texts, mezzo::TextKind kind) {
  std::vector<at::Tensor> parts;
  for (size_t first = 0; first < texts.size(); first += kBatchSize) {
    const auto part = texts.subspan(first, std::min<size_t>(kBatchSize, texts.size() - first));
    parts.push_back(model.embed(tokenizer, part, kind));
  }
  return model.for_search(at::cat(parts));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() != 3 && args.size() != 4) {
    std::cerr << "usage: retrieval MODEL TRAIN_FILE VALIDATION_FILE [CORPUS_FILE]\n";
    return 2;
  }
  torch::manual_seed(42);
  const auto tokenizer = mezzo::Tokenizer::from_pretrained(args[0]);
  const std::vector<mezzo::Query> dev = mezzo::read_queries(args[2]).rows;
  const auto corpus = args.size() > 3 ? mezzo::read_corpus(args[3]) : mezzo::distinct_passages(dev);
  const auto model = mezzo::Retriever::from_pretrained(
      args[0], {.pooling = mezzo::Pooling::mean, .normalize = true});
  mezzo::RetrievalSetOptions form = model->set_options();  // Its prompts and lengths.
  form.train_group_size = kGroupSize;
  const mezzo::RetrievalSet train(mezzo::read_queries(args[1]).rows, tokenizer, form);

  const int64_t records = std::ssize(train.queries());
  const int64_t steps = kEpochs * ((records + kBatchSize - 1) / kBatchSize);
  mezzo::MixedPrecision amp(*model,
                            {.precision = mezzo::Precision::fp16,
                             .optimizer = mezzo::AdamW{.lr = 2e-5},
                             .max_grad_norm = 1.0,
                             .schedule = {.decay = mezzo::Decay::linear, .total_steps = steps}});
  for (int64_t epoch = 0; epoch < kEpochs; ++epoch) {
    for (const at::Tensor& rows : torch::randperm(records).split(kBatchSize)) {
      const mezzo::RetrievalBatch batch =
          train.batch(std::span(rows.const_data_ptr<int64_t>(), rows.numel()), /*seed=*/epoch);
      amp.backward([&] { return model->loss(batch); });  // Add a GradientCache to save memory.
      if (const auto loss = amp.step().loss) {
        std::cerr << std::format("step {}/{}  loss {:.4f}\n", amp.applied_steps(), steps, *loss);
      }
    }
  }
  amp.finish();

  std::vector<std::string> queries(dev.size());
  std::ranges::transform(dev, queries.begin(), &mezzo::Query::text);
  std::vector<std::string> passages(corpus.size());
  std::ranges::transform(corpus, passages.begin(), mezzo::full_text);
  const std::vector<mezzo::Hits> hits = amp.evaluate([&] {
    return mezzo::search_passages(embed(*model, tokenizer, queries, mezzo::TextKind::query),
                                  embed(*model, tokenizer, passages, mezzo::TextKind::passage), 10,
                                  mezzo::find_in_corpus(dev, corpus));
  });
  std::vector<mezzo::metrics::Ranking> rankings;
  for (const auto& [record, relevant] : mezzo::judge_queries(dev, corpus)) {
    rankings.push_back({hits[record].rows, relevant});
  }
  const mezzo::metrics::RankingScores scores = mezzo::metrics::ranking(rankings, 10);
  std::cout << std::format("nDCG@10: {:.4f}\nMRR@10: {:.4f}\n", scores.ndcg, scores.mrr);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
