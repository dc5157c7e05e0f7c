// How well a passage answers a query, from the two read together: a cross-encoder.

#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <map>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/questions/question_readers.h"
#include "mezzo/metrics/ranking.h"
#include "models/heads/classifiers/classifier_head.h"
#include "tasks/kinds/sequence_task.h"
#include "tasks/labels/checkpoint_head.h"
#include "tasks/registry.h"

namespace mezzo::tasks {
namespace {

constexpr int64_t kRanksScored = 10;

void check_pairs(const TextFile& file) {
  if (!file.summary().columns.has_pair())
    fail("{}: reranking takes pairs. Pass @text_pair_column_name", file.name());
  if (file.split() == Split::test) return;
  const double first = file.rows()[0].score;
  bool are_alike = true;
  file.rows().each(file.used(), [&](const TextRow& row) {
    are_alike = are_alike && row.score == first;
    if (row.score >= 0 && row.score <= 1) return;
    fail(
        "{}: the label is {:g}, but reranking takes labels from 0 to 1. Scale them, or pass "
        "@task=regression",
        file.places().of(row.line), row.score);
  });
  if (file.split() == Split::train && are_alike) {
    fail(
        "{}: every pair has the label {:g}, so there is nothing to rank. Add relevant and "
        "irrelevant passages",
        file.name(), first);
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
  Reranking(const Options& options, const std::optional<Settings>& trained, const TextFiles& files)
      : SequenceTask(options, trained, files, relevance_head(options)) {
    if (!files.contains(Split::validation)) return;
    labels_ = scores_in(file(Split::validation));
    std::map<std::string, int64_t> numbers;
    file(Split::validation).rows().each(std::ssize(labels_), [&](const TextRow& row) {
      query_of_pair_.push_back(
          numbers.try_emplace(row.texts.front(), numbers.size()).first->second);
    });
  }

  Metrics evaluate(EvaluationPass& pass) override {
    const at::Tensor logits = validation_logits(pass).squeeze(1);
    const at::Tensor labels = at::tensor(labels_, at::kDouble).slice(0, 0, logits.size(0));
    const auto scores = metrics::ranking(rankings(values_of(logits)), kRanksScored);
    return {{"loss", at::binary_cross_entropy_with_logits(logits, labels).item<double>()},
            {"accuracy", logits.gt(0).eq(labels.gt(0.5)).to(at::kDouble).mean().item<double>()},
            {"mrr_at_10", scores.mrr},
            {"ndcg_at_10", scores.ndcg}};
  }

 private:
  // Of each query that has two pairs or more.
  std::vector<metrics::Ranking> rankings(const std::vector<double>& logits) const {
    std::map<int64_t, metrics::Ranking> by_query;
    for (int64_t pair = 0; pair < std::ssize(logits); ++pair) {
      metrics::Ranking& ranking = by_query[query_of_pair_[pair]];
      ranking.ranked.push_back(pair);
      if (labels_[pair] == 0) continue;
      ranking.relevant.push_back(pair);
      ranking.gains.push_back(labels_[pair]);
    }
    std::vector<metrics::Ranking> all;
    for (auto& [query, ranking] : by_query) {
      // A tie goes against the model, since files list the positives first.
      std::ranges::sort(ranking.ranked, {},
                        [&](int64_t pair) { return std::pair(-logits[pair], labels_[pair]); });
      if (ranking.ranked.size() > 1) all.push_back(std::move(ranking));
    }
    return all;
  }

  at::Tensor training_labels(Rows rows) const override {
    return at::tensor(training_scores(rows), at::kDouble).unsqueeze(1);
  }

  nlohmann::json prediction(const at::Tensor& logits) const override {
    return {{"score", logits.sigmoid().item<double>()}, {"logit", logits.item<double>()}};
  }

  std::vector<double> labels_;  // Of the validation file.
  std::vector<int64_t> query_of_pair_;
};

std::unique_ptr<FileTask> make_reranking(const Options& options,
                                         const std::optional<Settings>& trained) {
  const TextFiles files = read_text_files<double>(options, trained, open_ranked_pairs);
  for (const auto& [split, file] : files) check_pairs(file);
  return std::make_unique<Reranking>(options, trained, files);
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
