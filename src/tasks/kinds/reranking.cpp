// How well a passage answers a query, from the two read together: a cross-encoder.

#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "mezzo/metrics/ranking.h"
#include "models/heads/classifiers/classifier_head.h"
#include "tasks/kinds/sequence_task.h"
#include "tasks/labels/checkpoint_head.h"
#include "tasks/registry.h"

namespace mezzo::tasks {
namespace {

using PairFiles = LabelledFiles<double>;

constexpr int64_t kRanksScored = 10;

void check_pairs(const PairFiles& input) {
  for (const auto& [split, file] : input.files) {
    const std::string name = file.path.string();
    if (!file.texts.columns.has_pair())
      fail("{}: reranking takes pairs. Pass @text_pair_column_name", name);
    if (split == Split::test) continue;
    const std::span<const double> labels = input.used_labels(split);
    for (size_t row = 0; row < labels.size(); ++row) {
      if (labels[row] >= 0 && labels[row] <= 1) continue;
      fail(
          "{}:{}: the label is {:g}, but reranking takes labels from 0 to 1. Scale them, or pass "
          "@task=regression",
          name, input.lines.at(split)[row], labels[row]);
    }
    if (split == Split::train && std::ranges::min(labels) == std::ranges::max(labels)) {
      fail(
          "{}: every pair has the label {:g}, so there is nothing to rank. Add relevant and "
          "irrelevant passages",
          name, labels.front());
    }
  }
}

// One logit under binary cross-entropy is a multi-label head of one class.
ClassifierOptions relevance_head(const Options& options) {
  ClassifierOptions head = head_for(options, ProblemType::multi_label);
  head.num_labels = 1;
  const StoredModel stored(options.model);
  const Config& config = stored.config();
  if (head.require_head && outputs_in_config(config) != 1) {
    fail("{} has no head with one output. Train it with @task=reranking first", options.model);
  }
  return head;
}

class Reranking final : public SequenceTask {
 public:
  Reranking(const Options& options, const std::optional<Settings>& trained, const PairFiles& input)
      : SequenceTask(options, trained, input.files, relevance_head(options)),
        labels_(input.labels) {
    if (!input.files.contains(Split::validation)) return;
    std::map<std::string, int64_t> numbers;
    for (const TextRow& row : input.files.at(Split::validation).texts.rows) {
      query_of_pair_.push_back(
          numbers.try_emplace(row.texts.front(), numbers.size()).first->second);
    }
  }

  Metrics evaluate(EvaluationPass& pass) override {
    const at::Tensor logits = validation_logits(pass).squeeze(1);
    const at::Tensor labels =
        at::tensor(labels_.at(Split::validation), at::kDouble).slice(0, 0, logits.size(0));
    const auto scores = metrics::ranking(rankings(values_of(logits)), kRanksScored);
    return {{"loss", at::binary_cross_entropy_with_logits(logits, labels).item<double>()},
            {"accuracy", logits.gt(0).eq(labels.gt(0.5)).to(at::kDouble).mean().item<double>()},
            {"mrr_at_10", scores.mrr},
            {"ndcg_at_10", scores.ndcg}};
  }

 private:
  // Of each query that has two pairs or more.
  std::vector<metrics::Ranking> rankings(const std::vector<double>& logits) const {
    const std::vector<double>& labels = labels_.at(Split::validation);
    std::map<int64_t, metrics::Ranking> by_query;
    for (int64_t pair = 0; pair < std::ssize(logits); ++pair) {
      metrics::Ranking& ranking = by_query[query_of_pair_[pair]];
      ranking.ranked.push_back(pair);
      if (labels[pair] == 0) continue;
      ranking.relevant.push_back(pair);
      ranking.gains.push_back(labels[pair]);
    }
    std::vector<metrics::Ranking> all;
    for (auto& [query, ranking] : by_query) {
      // A tie goes against the model, since files list the positives first.
      std::ranges::sort(ranking.ranked, {},
                        [&](int64_t pair) { return std::pair(-logits[pair], labels[pair]); });
      if (ranking.ranked.size() > 1) all.push_back(std::move(ranking));
    }
    return all;
  }

  at::Tensor training_labels(Rows rows) const override {
    return at::tensor(pick(labels_.at(Split::train), rows), at::kDouble).unsqueeze(1);
  }

  nlohmann::json prediction(const at::Tensor& logits) const override {
    return {{"score", logits.sigmoid().item<double>()}, {"logit", logits.item<double>()}};
  }

  std::map<Split, std::vector<double>> labels_;
  std::vector<int64_t> query_of_pair_;  // In the validation file.
};

std::unique_ptr<FileTask> make_reranking(const Options& options,
                                         const std::optional<Settings>& trained) {
  const PairFiles input = read_labelled_files<double>(options, trained, read_ranked_pairs);
  check_pairs(input);
  return std::make_unique<Reranking>(options, trained, input);
}

}  // namespace

TaskKind reranking() {
  return {.name = "reranking",
          .options = {"max_seq_length", "text_column_name", "text_pair_column_name",
                      "label_column_name", "unlabelled", "new_head"},
          .make = make_reranking,
          .recognises = nullptr};
}

}  // namespace mezzo::tasks
