#pragma once

// From the records of `read_queries` to a retriever's batches and to what its search should find.
// Records with the same query share their positives.

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "mezzo/core/encoding.h"
#include "mezzo/core/export.h"
#include "mezzo/io/records.h"
#include "mezzo/io/tokenizer.h"
#include "mezzo/models/retriever.h"

namespace MEZZO_PUBLIC mezzo {

/// The title, a space and the text, as Tevatron joins them.
std::string full_text(const Passage& passage);

/// Tokenized queries with their passages.
class RetrievalSet {
 public:
  /// Throws InputError if an option is out of range or a record has no positive.
  RetrievalSet(std::span<const Query> records, const Tokenizer& tokenizer,
               const RetrievalSetOptions& options = {});

  /// The queries of these records, each with a group of its passages. A group is drawn from `seed`
  /// and the record's position alone; without a seed it is the record's first passages. A passage
  /// with the id or the text of any positive of a query is marked as relevant to it. Throws
  /// InputError for a position that is out of range.
  RetrievalBatch batch(std::span<const int64_t> records, std::optional<uint64_t> seed = {}) const;

  /// The tokens that a record brings to a batch without a seed: its query's and its group's.
  /// `record` must be in range.
  int64_t length(int64_t record) const;

  /// One for each record.
  const std::vector<Encoding>& queries() const { return queries_; }

  /// One for each distinct text.
  const std::vector<Encoding>& passages() const { return passages_; }

  /// How many records lost tokens, in the query or in any passage.
  int64_t truncated() const { return truncated_; }

 private:
  struct Key {
    int64_t text;  // In passages_.
    int64_t id;    // Negative for none.
  };
  struct Record {
    int64_t answers;  // In answers_.
    std::vector<Key> positives;
    std::vector<Key> negatives;
  };
  struct Answers {
    std::set<int64_t> texts;
    std::set<int64_t> ids;
  };

  std::vector<Key> group(int64_t record, std::optional<uint64_t> seed) const;

  int64_t group_size_;
  int64_t query_prefix_length_;
  int64_t passage_prefix_length_;
  std::vector<Encoding> queries_;
  std::vector<Encoding> passages_;
  std::vector<Record> records_;
  std::vector<Answers> answers_;
  int64_t truncated_ = 0;
};

/// The records' own passages, each once, to search where there is no corpus.
std::vector<Passage> distinct_passages(std::span<const Query> records);

/// A query and the passages that a search should find for it.
struct Judgement {
  int64_t record = 0;  ///< The first one with this query.
  /// Positions in the corpus, ascending. A positive that it lacks has a number beyond its end.
  std::vector<int64_t> relevant;
};

/// One for each distinct query, in order. Positives are found by their id, or else by their text.
std::vector<Judgement> judge_queries(std::span<const Query> records,
                                     std::span<const Passage> corpus);

/// For each query, the position in the corpus of the query itself, or -1. That is a passage with
/// its id and, for the most part, its words: queries and passages may be numbered apart, and then
/// an id alone means nothing. A query's positive is never the query itself.
std::vector<int64_t> find_in_corpus(std::span<const Query> queries,
                                    std::span<const Passage> corpus);

/// The same for texts that have no positives.
std::vector<int64_t> find_in_corpus(std::span<const Passage> queries,
                                    std::span<const Passage> corpus);

/// `search_passages`, with each query's row in `left_out` kept from its hits, as BEIR keeps a query
/// from finding itself. Throws InputError unless there is one for each query.
std::vector<Hits> search_passages(const at::Tensor& queries, const at::Tensor& passages, int64_t k,
                                  std::span<const int64_t> left_out);

}  // namespace MEZZO_PUBLIC mezzo
