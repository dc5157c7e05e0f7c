#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "mezzo/models/retriever.h"
#include "tasks/input/encoded_file.h"

namespace mezzo::tasks {

// A RetrievalSet that stays in its file. Passages and queries are told apart by 64-bit hashes.
class QuerySet {
 public:
  // With the prefixes and lengths of `settings`. Throws InputError if an id has two texts.
  QuerySet(const RecordFile<Query>& file, const Tokenizer& tokenizer, const Settings& settings);

  EncodedRecords& records() { return encoded_; }
  const RecordFile<Query>& file() const { return encoded_.file(); }

  RetrievalBatch batch(Rows records, std::optional<uint64_t> seed = {}) const;
  int64_t length(int64_t record) const;

 private:
  struct EncodedPassage {
    Encoding encoding;
    uint64_t text = 0;
    uint64_t id = 0;  // That of the text, if it has none.
  };
  struct EncodedQuery {
    Encoding encoding;
    uint64_t text = 0;
    std::vector<EncodedPassage> positives;
    std::vector<EncodedPassage> negatives;
  };
  using Encoded = EncodedFile<Query, EncodedQuery>;

  static Encoded::Store store(const Tokenizer& tokenizer, const Settings& settings);
  static void add_answers(const EncodedQuery& query, std::set<uint64_t>& answers);
  void find_repeated_queries();

  int64_t group_size_;
  int64_t query_prefix_length_;
  int64_t passage_prefix_length_;
  Encoded encoded_;
  // For each query that several records have: the texts and ids of all their positives.
  std::map<uint64_t, std::set<uint64_t>> shared_answers_;
};

}  // namespace mezzo::tasks
