#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "mezzo/metrics/ranking.h"
#include "tasks/input/record_file.h"

namespace mezzo::tasks {

// The passages that a retriever searches, and that records may name by their ids.
class Corpus {
 public:
  // Of corpus_file. Throws InputError if an id is used twice.
  explicit Corpus(const Options& options);
  // Those of these records themselves.
  Corpus(const Options& options, const std::string& name, std::span<const Query> records);

  const RecordFile<Passage>& file() const { return file_; }

  std::optional<Passage> find(const std::string& id) const;

  struct Judged {
    int64_t record;            // The first with this query.
    metrics::Ranking ranking;  // With nothing ranked yet.
  };

  // As judge_queries and find_in_corpus.
  std::vector<Judged> judge(std::span<const Query> records) const;
  std::vector<int64_t> own_rows(std::span<const Query> records) const;
  std::vector<int64_t> own_rows(std::span<const Passage> queries) const;

 private:
  // Some of the passages, in order.
  struct Part {
    int64_t row_of(int64_t place, int64_t corpus_size) const;

    std::vector<Passage> passages;
    std::vector<int64_t> rows;
  };

  void index_ids();
  std::optional<int64_t> row_of(const std::string& id) const;
  Part part_for(std::span<const Query> records) const;

  RecordFile<Passage> file_;
  std::vector<std::pair<uint64_t, int64_t>> rows_by_hash_;  // Of the id. Sorted.
};

}  // namespace mezzo::tasks
