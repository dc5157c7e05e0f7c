#include "tasks/input/query_set.h"

#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <format>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "io/files/checksum.h"
#include "io/strings/string_utils.h"
#include "mezzo/models/retrieval_set.h"
#include "models/heads/retrieval/passage_group.h"

namespace mezzo::tasks {
namespace {

constexpr size_t kCutQueries = Tally::kOwn;
constexpr size_t kPassages = Tally::kOwn + 1;
constexpr size_t kCutPassages = Tally::kOwn + 2;
constexpr size_t kQueryTexts = 0;
constexpr size_t kPassageTexts = 1;

// So that an id and a text that are spelt alike differ.
constexpr uint64_t kIdSeed = 1;

// Ids that start afresh in each record would make unrelated passages count as one.
void refuse_reused_passage_ids(const RecordFile<Query>& file) {
  struct Use {
    uint64_t text;
    int64_t line;
  };
  std::unordered_map<uint64_t, Use> seen;
  file.rows().each(file.used(), [&](const Query& query) {
    const int64_t shard = query.line - (query.line % Places::kLinesOfShard);
    for (const std::vector<Passage>* passages : {&query.positives, &query.negatives}) {
      for (const Passage& passage : *passages) {
        if (passage.id.empty()) continue;
        const Use use{io::hash_of(passage.text), shard + passage.line};
        const Use& first = seen.try_emplace(io::hash_of(passage.id), use).first->second;
        if (first.text == use.text) continue;
        fail(
            "{}: the id {} has another text {}. Passages with one id count as one, so give each "
            "its own",
            file.places().of(use.line), excerpt(passage.id), file.places().beside(first.line));
      }
    }
  });
}

EncodedRecords::Wording query_wording(const Settings& settings) {
  const auto describe = [settings](const Tally& tally, const FileSummary& file) {
    return std::format(
        "{} queries, {} truncated to {} tokens; {} passages, {} truncated to {} tokens{}",
        tally[Tally::kRecords], tally[kCutQueries], settings.query_max_len, tally[kPassages],
        tally[kCutPassages], settings.passage_max_len,
        describe_columns({{"query", file.columns.text}, {"positive", file.columns.text_pair}},
                         file.unread));
  };
  return {describe, {"queries", "passages"}};
}

}  // namespace

QuerySet::Encoded::Store QuerySet::store(const Tokenizer& tokenizer, const Settings& settings) {
  const auto encode_passages = [tokenizer, settings](const std::vector<Passage>& passages) {
    std::vector<EncodedPassage> all;
    for (const Passage& passage : passages) {
      const std::string text = full_text(passage);
      all.push_back({tokenizer.encode(settings.passage_prefix + text, settings.passage_max_len),
                     io::hash_of(text),
                     passage.id.empty() ? io::hash_of(text) : io::hash_of(passage.id, kIdSeed)});
    }
    return all;
  };
  const auto encode = [=](const Query& query) {
    const std::string text(trim(query.text));
    return EncodedQuery{tokenizer.encode(settings.query_prefix + text, settings.query_max_len),
                        io::hash_of(text), encode_passages(query.positives),
                        encode_passages(query.negatives)};
  };
  const auto count = [](const Query& query, const EncodedQuery& encoded, Tally& tally) {
    const int64_t cut_before = tally[kCutPassages];
    const auto count_passages = [&](const std::vector<Passage>& texts,
                                    const std::vector<EncodedPassage>& passages) {
      for (size_t i = 0; i < texts.size(); ++i) {
        tally.add(kPassages);
        tally.add_if(kCutPassages, passages[i].encoding.truncated);
        tally.add_ids(passages[i].encoding.ids, kPassageTexts);
        tally.add_text(full_text(texts[i]), query.line, kPassageTexts);
      }
    };
    count_passages(query.positives, encoded.positives);
    count_passages(query.negatives, encoded.negatives);
    tally.add_if(kCutQueries, encoded.encoding.truncated);
    tally.add_if(Tally::kTruncated, encoded.encoding.truncated || tally[kCutPassages] > cut_before);
    tally.add_ids(encoded.encoding.ids, kQueryTexts);
    tally.add_text(query.text, query.line, kQueryTexts);
  };
  return [each = Encoded::one_each(encode, count)](const RecordFile<Query>& file, Tally& tally,
                                                   const Encoded::Add& add) {
    refuse_reused_passage_ids(file);
    each(file, tally, add);
  };
}

QuerySet::QuerySet(const RecordFile<Query>& file, const Tokenizer& tokenizer,
                   const Settings& settings)
    : group_size_(settings.train_group_size),
      query_prefix_length_(tokenizer.prefix_length(settings.query_prefix)),
      passage_prefix_length_(tokenizer.prefix_length(settings.passage_prefix)),
      encoded_(file, tokenizer, settings, store(tokenizer, settings), query_wording(settings)) {
  find_repeated_queries();
}

void QuerySet::add_answers(const EncodedQuery& query, std::set<uint64_t>& answers) {
  for (const EncodedPassage& positive : query.positives)
    answers.insert({positive.text, positive.id});
}

void QuerySet::find_repeated_queries() {
  std::vector<uint64_t> texts;
  encoded_.items().each(encoded_.size(),
                        [&](const EncodedQuery& query) { texts.push_back(query.text); });
  std::ranges::sort(texts);
  if (std::ranges::adjacent_find(texts) == texts.end()) return;
  encoded_.items().each(encoded_.size(), [&](const EncodedQuery& query) {
    if (std::ranges::equal_range(texts, query.text).size() > 1)
      add_answers(query, shared_answers_[query.text]);
  });
}

RetrievalBatch QuerySet::batch(Rows records, std::optional<uint64_t> seed) const {
  const std::vector<EncodedQuery> picked = encoded_.items().pick(records);
  std::vector<Encoding> queries;
  std::vector<Encoding> passages;
  std::vector<std::pair<uint64_t, uint64_t>> keys;
  std::vector<int64_t> positives;
  for (const EncodedQuery& query : picked) {
    positives.push_back(std::ssize(keys));
    for (auto& [encoding, text, id] :
         draw_group(query.positives, query.negatives, group_size_, seed, records[queries.size()])) {
      keys.emplace_back(text, id);
      passages.push_back(std::move(encoding));
    }
    queries.push_back(query.encoding);
  }
  const at::Tensor relevant = at::zeros({std::ssize(records), std::ssize(keys)}, at::kBool);
  bool* cell = relevant.data_ptr<bool>();
  for (const EncodedQuery& query : picked) {
    std::set<uint64_t> own;
    add_answers(query, own);
    const auto shared = shared_answers_.find(query.text);
    const std::set<uint64_t>& answers = shared != shared_answers_.end() ? shared->second : own;
    for (const auto& [text, id] : keys) *cell++ = answers.contains(text) || answers.contains(id);
  }
  return {Batch::pack(queries), Batch::pack(passages), at::tensor(positives, at::kLong), relevant,
          query_prefix_length_, passage_prefix_length_};
}

int64_t QuerySet::length(int64_t record) const {
  const EncodedQuery query = encoded_.items()[record];
  int64_t tokens = std::ssize(query.encoding.ids);
  for (const EncodedPassage& passage :
       draw_group(query.positives, query.negatives, group_size_, std::nullopt, record)) {
    tokens += std::ssize(passage.encoding.ids);
  }
  return tokens;
}

}  // namespace mezzo::tasks
