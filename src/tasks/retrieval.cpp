// Dense retrieval: one encoder embeds queries and passages, and learns to score a query's positive
// above the other passages of its batch.

#include <ATen/ops/empty.h>

#include <algorithm>
#include <format>
#include <map>
#include <span>
#include <unordered_map>
#include <utility>

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "io/text/string_utils.h"
#include "mezzo/core/log.h"
#include "mezzo/metrics/ranking.h"
#include "mezzo/models/retrieval_set.h"
#include "mezzo/models/retriever.h"
#include "models/heads/sentence_modules.h"
#include "tasks/registry.h"
#include "tasks/settings_file.h"
#include "tasks/task.h"
#include "tasks/text_input.h"

namespace mezzo::tasks {
namespace {

constexpr int64_t kHitsPerQuery = 100;

struct QueryFile {
  std::string name;
  Records<Query> records;
};

struct RetrievalFiles {
  std::map<Split, QueryFile> queries;
  TextsToEmbed test;
  std::vector<Passage> corpus;
};

// Ids that start afresh in each record would make unrelated passages count as one.
void warn_of_reused_passage_ids(const QueryFile& file) {
  std::unordered_map<std::string_view, const Passage*> seen;
  for (const Query& query : file.records.rows) {
    for (const std::vector<Passage>* passages : {&query.positives, &query.negatives}) {
      for (const Passage& passage : *passages) {
        const Passage& first = *seen.try_emplace(passage.id, &passage).first->second;
        if (passage.id.empty() || first.text == passage.text) continue;
        log(LogLevel::warning,
            std::format("{}:{}: the id {} has another text on line {}. Passages with one id count "
                        "as one; if they are not, give each its own",
                        file.name, passage.line, excerpt(passage.id), first.line));
        return;
      }
    }
  }
}

RetrievalFiles read_retrieval_files(const Options& options,
                                    const std::optional<Settings>& trained) {
  RetrievalFiles files;
  TextColumns like = trained ? trained->columns : TextColumns{};
  for (const InputFile& input : input_files(options)) {
    const auto keep_first = [&](auto& rows) {
      rows.resize(std::min(std::ssize(rows), input.max_samples.value_or(std::ssize(rows))));
    };
    if (input.split == Split::test) {
      files.test = read_texts_to_embed(input.path, options.settings.columns, like);
      keep_first(files.test.texts.rows);
      continue;
    }
    QueryFile& file = files.queries[input.split];
    file = {input.path.string(), read_queries(input.path, options.settings.columns, like)};
    keep_first(file.records.rows);
    warn_of_reused_passage_ids(file);
    if (input.split == Split::train) like = file.records.columns;
  }
  if (options.corpus_file.empty()) return files;
  if (options.validation_file.empty() && options.test_file.empty()) {
    log(LogLevel::warning, "--corpus_file has no effect without --validation_file");
  } else {
    files.corpus = read_corpus(options.corpus_file);
  }
  return files;
}

// The flags' defaults stand whatever the checkpoint, but embeddings made another way are poor.
void warn_of_other_pooling(const Options& options) {
  const auto published = read_sentence_modules(io::ModelSource(options.model));
  if (!published) return;
  const Settings& settings = options.settings;
  if (!options.given.contains("--pooling") && published->pooling != settings.pooling) {
    const bool is_built = published->pooling == "cls" || published->pooling == "mean";
    log(LogLevel::warning,
        std::format("{} was trained with {} pooling, but this run uses {}. {}", options.model,
                    published->pooling, settings.pooling,
                    is_built ? "Pass --pooling " + published->pooling : "See --pooling"));
  }
  if (!options.given.contains("--normalize") && published->normalize && !settings.normalize) {
    log(LogLevel::warning,
        std::format("{} normalizes its embeddings, but this run does not. Pass --normalize, and "
                    "for training a --temperature such as 0.05",
                    options.model));
  }
}

std::shared_ptr<Retriever> load_retriever(const Options& options) {
  const Settings& settings = options.settings;
  if (settings.pooling != "cls" && settings.pooling != "mean") {
    fail("--pooling must be cls or mean, not '{}'", settings.pooling);
  }
  warn_of_other_pooling(options);
  return Retriever::from_pretrained(
      options.model, {.pooling = settings.pooling == "cls" ? Pooling::cls : Pooling::mean,
                      .normalize = settings.normalize,
                      .temperature = settings.temperature});
}

// A wrong guess at the columns must show in the log.
void log_retrieval_set(const QueryFile& file, const RetrievalSet& set, const Settings& settings) {
  std::string unread;
  for (const std::string& name : file.records.unread) {
    unread += (unread.empty() ? "; not read: " : ", ") + name;
  }
  log(LogLevel::info,
      std::format("{}: {} queries, {} truncated to {} tokens; {} passages, {} truncated to {} "
                  "tokens (query: column {}; positive: column {}{})",
                  file.name, set.queries().size(),
                  std::ranges::count_if(set.queries(), &Encoding::truncated),
                  settings.query_max_len, set.passages().size(),
                  std::ranges::count_if(set.passages(), &Encoding::truncated),
                  settings.passage_max_len, file.records.columns.text,
                  file.records.columns.text_pair, unread));
}

void warn_of_missing_positives(const QueryFile& file, const std::vector<Judgement>& judgements,
                               const std::string& corpus, int64_t corpus_size) {
  int64_t positives = 0;
  int64_t missing = 0;
  int64_t line = 0;
  for (const auto& [record, relevant] : judgements) {
    positives += std::ssize(relevant);
    missing += relevant.end() - std::ranges::lower_bound(relevant, corpus_size);
    if (missing > 0 && line == 0) line = file.records.rows[record].line;
  }
  if (missing == 0) return;
  log(LogLevel::warning,
      std::format("{}: {} of {} positives are not in {}, by id or by text, and count as misses. "
                  "The first is for the query on line {}",
                  file.name, missing, positives, corpus, line));
}

class Retrieval final : public Task {
 public:
  Retrieval(const Options& options, const RetrievalFiles& files)
      : tokenizer_(Tokenizer::from_pretrained(options.model)),
        model_(load_retriever(options)),
        settings_(options.settings) {
    check_vocabulary(options.model, tokenizer_.vocab_size(), model_->encoder().vocab_size());
    settle_length(options, "--query_max_len", settings_.query_max_len);
    settle_length(options, "--passage_max_len", settings_.passage_max_len);
    settings_.max_seq_length = 0;
    if (!files.queries.empty()) settings_.columns = files.queries.begin()->second.records.columns;

    const RetrievalSetOptions shape{.train_group_size = settings_.train_group_size,
                                    .query_max_len = settings_.query_max_len,
                                    .passage_max_len = settings_.passage_max_len};
    for (const auto& [split, file] : files.queries) {
      sets_.try_emplace(split, file.records.rows, tokenizer_, shape);
      log_retrieval_set(file, sets_.at(split), settings_);
    }
    if (!files.corpus.empty()) {
      corpus_ = encode(options.corpus_file.string(), files.corpus, settings_.passage_max_len);
    }
    if (files.queries.contains(Split::validation)) {
      judge(files.queries.at(Split::validation), files.corpus, options.corpus_file.string());
    }
    if (!options.test_file.empty()) {
      using Kind = TextsToEmbed::Kind;
      const bool are_queries = files.test.kind == Kind::queries ||
                               (files.test.kind == Kind::unknown && !files.corpus.empty());
      test_ = encode(options.test_file.string(), files.test.texts.rows,
                     are_queries ? settings_.query_max_len : settings_.passage_max_len);
    }
  }

  // The encoder itself, whose layers have the names that the saved folder gives them.
  torch::nn::Module& model() override { return model_->encoder(); }

  int64_t size(Split split) const override {
    return std::ssize(split == Split::test ? test_.encodings : sets_.at(split).queries());
  }

  int64_t truncated() const override { return sets_.at(Split::train).truncated(); }
  int64_t length(int64_t row) const override { return sets_.at(Split::train).length(row); }

  int64_t backward(Rows rows, const Training& training) override {
    const uint64_t epoch_seed = random_for_row(training.seed, training.epoch, 0)();
    const RetrievalBatch batch = sets_.at(Split::train).batch(rows, epoch_seed);
    if (!std::exchange(has_trained_, true) && batch.relevant.all().item<bool>()) {
      log(LogLevel::warning,
          "the first batch has no negatives, so it teaches nothing. Add hard negatives, or raise "
          "--per_device_train_batch_size; accumulated batches do not see each other's passages");
    }
    std::optional<GradientCache> cache;
    if (settings_.grad_cache) {
      cache = {.queries = settings_.gc_q_chunk_size, .passages = settings_.gc_p_chunk_size};
    }
    training.amp.backward(
        [&] { return model_->loss(batch, cache, training.processes.communicator()); },
        training.micro_batch);
    const int64_t tokens = batch.queries.packing.tokens() + batch.passages.packing.tokens();
    return training.processes.share_of(tokens).size;
  }

  bool divides_batches_itself() const override { return true; }

  Metrics evaluate(Pass& pass) override {
    const at::Tensor passages = embed_corpus(pass);
    double loss_sum = 0;
    const at::Tensor queries = embed_all(pass, "queries", size(Split::validation), [&](Rows rows) {
      const RetrievalBatch batch = sets_.at(Split::validation).batch(rows);
      at::Tensor embeddings = embed(batch.queries);
      const Loss loss = model_->loss(batch, embeddings, embed(batch.passages));
      loss_sum += require_finite(loss.sum).item<double>();
      return embeddings;
    });
    pass.processes().add_up(loss_sum);

    const std::vector<Hits> hits = search_passages(queries, passages, kHitsPerQuery);
    std::vector<metrics::Ranking> rankings;
    for (const auto& [record, relevant] : judgements_) {
      if (record < std::ssize(hits)) rankings.push_back({hits[record].rows, relevant});
    }
    const metrics::RankingScores first_ten = metrics::ranking(rankings, 10);
    return {{"loss", loss_sum / static_cast<double>(queries.size(0))},
            {"ndcg_at_10", first_ten.ndcg},
            {"mrr_at_10", first_ten.mrr},
            {"recall_at_100", metrics::ranking(rankings, 100).recall}};
  }

  void begin_prediction(Pass& pass) override {
    if (!corpus_.encodings.empty()) corpus_embeddings_ = embed_corpus(pass);
  }

  std::vector<std::string> predict(Rows rows) override {
    const at::Tensor embeddings = embed(Batch::pack(pick(test_.encodings, rows))).cpu();
    std::vector<Hits> hits;
    if (corpus_embeddings_.defined()) {
      hits = search_passages(embeddings, corpus_embeddings_, kHitsPerQuery);
    }
    std::vector<std::string> lines;
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      const at::Tensor row = embeddings[i].contiguous();
      const auto* values = row.const_data_ptr<float>();
      nlohmann::json line{{"embedding", std::vector<float>(values, values + row.numel())}};
      if (const std::string& id = test_.ids[rows[i]]; !id.empty()) line["id"] = id;
      if (!hits.empty()) line["hits"] = describe_hits(hits[i]);
      lines.push_back(line.dump());
    }
    return lines;
  }

  void save(const std::filesystem::path& folder) const override {
    model_->save_pretrained(folder);
    tokenizer_.save_pretrained(folder);
    save_settings(folder, settings_, retrieval().flags);
  }

 private:
  struct Texts {
    std::vector<Encoding> encodings;
    std::vector<std::string> ids;
  };

  // A default gives way to the model's limit. A flag does not.
  void settle_length(const Options& options, const std::string& flag, int64_t& length) const {
    const int64_t limit = model_->encoder().max_length();
    if (length > limit && options.given.contains(flag)) {
      fail("{} is {}, but {} takes at most {} tokens", flag, length, options.model, limit);
    }
    length = std::min(length, limit);
    const SpecialTokens& special = tokenizer_.special_tokens();
    if (length <= special.before + special.after) {
      fail("{} is {}, which the special tokens alone fill; raise it", flag, length);
    }
  }

  Texts encode(const std::string& name, std::span<const Passage> passages, int64_t length) const {
    Texts texts;
    for (const Passage& passage : passages) {
      texts.encodings.push_back(tokenizer_.encode(full_text(passage), length));
      texts.ids.push_back(passage.id);
    }
    log(LogLevel::info,
        std::format("{}: {} texts, {} truncated to {} tokens", name, passages.size(),
                    std::ranges::count_if(texts.encodings, &Encoding::truncated), length));
    return texts;
  }

  void judge(const QueryFile& file, std::span<const Passage> corpus, const std::string& name) {
    std::vector<Passage> own;
    if (corpus.empty()) {
      own = distinct_passages(file.records.rows);
      corpus = own;
      corpus_ = encode(std::format("no --corpus_file, so searching the passages of {}", file.name),
                       own, settings_.passage_max_len);
    }
    judgements_ = judge_queries(file.records.rows, corpus);
    warn_of_missing_positives(file, judgements_, name, std::ssize(corpus));
  }

  at::Tensor embed(const Batch& batch) { return require_finite(model_->forward(batch)); }

  // [size, width] on the CPU, or only the first batch's rows in a rehearsal.
  at::Tensor embed_all(Pass& pass, std::string_view what, int64_t size,
                       const std::function<at::Tensor(Rows)>& embed_rows) const {
    const at::Tensor own = at::empty({size, model_->encoder().width()}, at::kFloat);
    int64_t done = 0;
    pass.each_batch(what, size, [&](Rows rows) {
      own.narrow(0, done, std::ssize(rows)).copy_(embed_rows(rows));
      done += std::ssize(rows);
    });
    return pass.processes().gather(own.slice(0, 0, done));
  }

  at::Tensor embed_corpus(Pass& pass) {
    return embed_all(pass, "passages", std::ssize(corpus_.encodings),
                     [&](Rows rows) { return embed(Batch::pack(pick(corpus_.encodings, rows))); });
  }

  // A passage without an id goes by its position, counted from 1.
  nlohmann::json describe_hits(const Hits& hits) const {
    nlohmann::json list = nlohmann::json::array();
    for (size_t rank = 0; rank < hits.rows.size(); ++rank) {
      const std::string& id = corpus_.ids[hits.rows[rank]];
      list.push_back({{"id", id.empty() ? std::to_string(hits.rows[rank] + 1) : id},
                      {"score", hits.scores[rank]}});
    }
    return list;
  }

  Tokenizer tokenizer_;
  std::shared_ptr<Retriever> model_;
  Settings settings_;
  std::map<Split, RetrievalSet> sets_;
  Texts corpus_;
  Texts test_;
  std::vector<Judgement> judgements_;
  at::Tensor corpus_embeddings_;  // Only in prediction.
  bool has_trained_ = false;
};

std::unique_ptr<Task> make_retrieval(const Options& options,
                                     const std::optional<Settings>& trained) {
  return std::make_unique<Retrieval>(options, read_retrieval_files(options, trained));
}

}  // namespace

Job retrieval() {
  return {.name = "retrieval",
          .flags = {"--pooling", "--normalize", "--temperature", "--train_group_size",
                    "--query_max_len", "--passage_max_len", "--grad_cache", "--gc_q_chunk_size",
                    "--gc_p_chunk_size", "--corpus_file", "--text_column_name",
                    "--text_pair_column_name"},
          .make = make_retrieval,
          .recognises = nullptr};
}

}  // namespace mezzo::tasks
