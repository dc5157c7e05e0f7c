#include "mezzo/models/retrieval_set.h"

#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "io/strings/label_spelling.h"
#include "io/strings/string_utils.h"
#include "models/heads/retrieval/passage_group.h"

namespace mezzo {
namespace {

using TextNumbers = std::unordered_map<std::string, int64_t>;

// Numbers texts from 0 in the order that they are first seen.
int64_t number_text(TextNumbers& numbers, std::string_view text) {
  return numbers.try_emplace(std::string(text), std::ssize(numbers)).first->second;
}

// Numbers passages in the order that they are added, and finds them by id, or else by text.
class PassageNumbers {
 public:
  int64_t add(const Passage& passage) {
    if (!passage.id.empty()) by_id_.try_emplace(passage.id, size_);
    by_text_.try_emplace(full_text(passage), size_);
    if (!passage.title.empty()) titled_by_body_.try_emplace(std::string(trim(passage.text)), size_);
    return size_++;
  }

  std::optional<int64_t> find(const Passage& passage) const {
    if (const auto known = by_id_.find(passage.id); known != by_id_.end()) return known->second;
    if (const auto known = by_text_.find(full_text(passage)); known != by_text_.end()) {
      return known->second;
    }
    // One of two files may have left the titles out.
    const TextNumbers& others = passage.title.empty() ? titled_by_body_ : by_text_;
    const auto known = others.find(std::string(trim(passage.text)));
    return known != others.end() ? std::optional(known->second) : std::nullopt;
  }

 private:
  TextNumbers by_id_;
  TextNumbers by_text_;
  TextNumbers titled_by_body_;
  int64_t size_ = 0;
};

std::set<std::string> words_in(std::string_view text) {
  const std::string folded = folded_label(text);
  std::set<std::string> words;
  for (const std::string_view word : split(folded, " .,;:!?()\"")) {
    if (!word.empty()) words.emplace(word);
  }
  return words;
}

// At least half of the words that either has.
bool share_most_words(std::string_view a, std::string_view b) {
  const std::set<std::string> first = words_in(a);
  const std::set<std::string> second = words_in(b);
  const int64_t shared =
      std::ranges::count_if(first, [&](const std::string& word) { return second.contains(word); });
  return 2 * shared >= std::ssize(first) + std::ssize(second) - shared;
}

void check_record(int64_t record, int64_t size) {
  if (record < 0 || record >= size) fail("there is no record {} in a set of {}", record, size);
}

}  // namespace

std::string full_text(const Passage& passage) {
  return std::string(trim(std::string(trim(passage.title)).append(" ").append(trim(passage.text))));
}

RetrievalSet::RetrievalSet(std::span<const Query> records, const Tokenizer& tokenizer,
                           const RetrievalSetOptions& options)
    : group_size_(options.train_group_size) {
  if (group_size_ < 1) fail("train_group_size must be 1 or more, not {}", group_size_);
  const Tokenizer own = options.do_lower_case ? tokenizer.lowering() : tokenizer;
  query_prefix_length_ = own.prefix_length(options.query_prefix);
  passage_prefix_length_ = own.prefix_length(options.passage_prefix);
  TextNumbers queries;
  TextNumbers texts;
  TextNumbers ids;
  const auto keys_of = [&](const std::vector<Passage>& passages) {
    std::vector<Key> keys;
    keys.reserve(passages.size());
    for (const Passage& passage : passages) {
      const std::string text = full_text(passage);
      keys.push_back({.text = number_text(texts, text),
                      .id = passage.id.empty() ? -1 : number_text(ids, passage.id)});
      if (passages_.size() < texts.size()) {
        passages_.push_back(own.encode(options.passage_prefix + text, options.passage_max_len));
      }
    }
    return keys;
  };
  const auto is_cut = [&](const Key& key) { return passages_[key.text].truncated; };

  for (const Query& query : records) {
    if (query.positives.empty()) fail("record {} has no positive passage", records_.size());
    queries_.push_back(
        own.encode(options.query_prefix + std::string(trim(query.text)), options.query_max_len));
    records_.push_back({.answers = number_text(queries, trim(query.text)),
                        .positives = keys_of(query.positives),
                        .negatives = keys_of(query.negatives)});
    const Record& record = records_.back();
    answers_.resize(queries.size());
    for (const Key& key : record.positives) {
      answers_[record.answers].texts.insert(key.text);
      if (key.id >= 0) answers_[record.answers].ids.insert(key.id);
    }
    if (queries_.back().truncated || std::ranges::any_of(record.positives, is_cut) ||
        std::ranges::any_of(record.negatives, is_cut)) {
      ++truncated_;
    }
  }
}

std::vector<RetrievalSet::Key> RetrievalSet::group(int64_t record,
                                                   std::optional<uint64_t> seed) const {
  return draw_group(records_[record].positives, records_[record].negatives, group_size_, seed,
                    record);
}

RetrievalBatch RetrievalSet::batch(std::span<const int64_t> records,
                                   std::optional<uint64_t> seed) const {
  std::vector<Encoding> queries;
  std::vector<Encoding> passages;
  std::vector<Key> keys;
  std::vector<int64_t> positives;
  for (const int64_t record : records) {
    check_record(record, std::ssize(records_));
    queries.push_back(queries_[record]);
    positives.push_back(std::ssize(keys));
    for (const Key& key : group(record, seed)) {
      keys.push_back(key);
      passages.push_back(passages_[key.text]);
    }
  }

  const at::Tensor relevant = at::zeros({std::ssize(records), std::ssize(keys)}, at::kBool);
  bool* cell = relevant.data_ptr<bool>();
  for (const int64_t record : records) {
    const auto& [texts, ids] = answers_[records_[record].answers];
    for (const Key& key : keys) *cell++ = texts.contains(key.text) || ids.contains(key.id);
  }
  return {Batch::pack(queries), Batch::pack(passages), at::tensor(positives, at::kLong), relevant,
          query_prefix_length_, passage_prefix_length_};
}

int64_t RetrievalSet::length(int64_t record) const {
  check_record(record, std::ssize(records_));
  int64_t tokens = std::ssize(queries_[record].ids);
  for (const Key& key : group(record, std::nullopt)) tokens += std::ssize(passages_[key.text].ids);
  return tokens;
}

std::vector<Passage> distinct_passages(std::span<const Query> records) {
  PassageNumbers numbers;
  std::vector<Passage> distinct;
  for (const Query& query : records) {
    for (const std::vector<Passage>* passages : {&query.positives, &query.negatives}) {
      for (const Passage& passage : *passages) {
        if (numbers.find(passage)) continue;
        numbers.add(passage);
        distinct.push_back(passage);
      }
    }
  }
  return distinct;
}

std::vector<Judgement> judge_queries(std::span<const Query> records,
                                     std::span<const Passage> corpus) {
  PassageNumbers numbers;
  for (const Passage& passage : corpus) numbers.add(passage);

  TextNumbers queries;
  std::vector<Judgement> judgements;
  for (int64_t record = 0; record < std::ssize(records); ++record) {
    const int64_t query = number_text(queries, trim(records[record].text));
    if (query == std::ssize(judgements)) judgements.push_back({.record = record});
    std::vector<int64_t>& relevant = judgements[query].relevant;
    for (const Passage& positive : records[record].positives) {
      const std::optional<int64_t> known = numbers.find(positive);
      const int64_t number = known ? *known : numbers.add(positive);
      const auto place = std::ranges::lower_bound(relevant, number);
      if (place == relevant.end() || *place != number) relevant.insert(place, number);
    }
  }
  return judgements;
}

std::vector<int64_t> find_in_corpus(std::span<const Passage> queries,
                                    std::span<const Passage> corpus) {
  std::unordered_map<std::string_view, int64_t> rows_by_id;
  for (int64_t row = 0; row < std::ssize(corpus); ++row) {
    if (!corpus[row].id.empty()) rows_by_id.try_emplace(corpus[row].id, row);
  }
  std::vector<int64_t> rows(queries.size(), -1);
  for (size_t i = 0; i < queries.size(); ++i) {
    const auto found = rows_by_id.find(queries[i].id);
    if (found == rows_by_id.end()) continue;
    const Passage& passage = corpus[found->second];
    if (share_most_words(queries[i].text, passage.text) ||
        share_most_words(full_text(queries[i]), full_text(passage))) {
      rows[i] = found->second;
    }
  }
  return rows;
}

std::vector<int64_t> find_in_corpus(std::span<const Query> queries,
                                    std::span<const Passage> corpus) {
  std::vector<Passage> texts;
  texts.reserve(queries.size());
  for (const Query& query : queries) texts.push_back({.id = query.id, .text = query.text});
  std::vector<int64_t> rows = find_in_corpus(texts, corpus);
  for (const auto& [record, relevant] : judge_queries(queries, corpus)) {
    if (std::ranges::binary_search(relevant, rows[record])) rows[record] = -1;
  }
  return rows;
}

}  // namespace mezzo
