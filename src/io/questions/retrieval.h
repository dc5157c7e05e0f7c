#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/text/readers/record_reader.h"
#include "mezzo/io/records.h"

namespace mezzo {

inline constexpr auto kQueryNames =
    std::to_array<std::string_view>({"query", "query_text", "question", "anchor", "claim"});
inline constexpr auto kPositiveNames =
    std::to_array<std::string_view>({"positive_passages", "positive_passage", "positive_ctxs",
                                     "positives", "positive", "pos", "positive_document_ids"});
inline constexpr auto kPassageNames =
    std::to_array<std::string_view>({"text", "passage", "document", "context", "contents",
                                     "content", "body", "abstract", "answer"});
inline constexpr auto kNegativeNames = std::to_array<std::string_view>(
    {"negative_passages", "negative_passage", "negative_ctxs", "hard_negative_ctxs", "negatives",
     "hard_negatives", "negative", "hard_negative", "neg", "negative_document_ids"});

// The texts that a retriever is asked to embed.
struct TextsToEmbed {
  // What the file's column names say of them. Plain lines and a bare `text` do not say.
  enum class Kind : std::uint8_t { queries, passages, unknown };

  RecordReader<Passage> texts;
  Kind kind = Kind::unknown;
};

// Opens the queries of a file that has any, and otherwise its passages or lines.
TextsToEmbed open_texts_to_embed(const DataFile& file, const TextColumns& chosen = {},
                                 const TextColumns& like = {});

// The corpus's passage with this id, if it has one.
using PassageLookup = std::function<std::optional<Passage>(const std::string& id)>;

// Given a `corpus`, a record may hold the ids of its passages.
RecordReader<Query> open_queries(const DataFile& file, const TextColumns& chosen,
                                 const TextColumns& like, const PassageLookup& corpus);
RecordReader<Query> queries_in(const std::shared_ptr<TableReader>& tables,
                               const TextColumns& chosen, const TextColumns& like,
                               const PassageLookup& corpus);

// It leaves it to the caller to check that no id is used twice.
RecordReader<Passage> open_corpus(const DataFile& file);

// A query for each that BEIR's `qrels` judge a passage relevant to. Passages that are graded 0 are
// its negatives. For `scoring`, a positive that the corpus lacks stays, without a text, as a miss.
RecordReader<Query> open_qrels(const DataFile& qrels, const DataFile& queries,
                               const PassageLookup& corpus, bool scoring);

// pandas may write the id 7 as 7.0 in one file and not in the other.
std::string canonical_id(std::string_view id);

}  // namespace mezzo
