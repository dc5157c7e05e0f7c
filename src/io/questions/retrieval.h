#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "io/text/tables/table.h"
#include "mezzo/io/records.h"

namespace mezzo {

inline constexpr auto kQueryNames =
    std::to_array<std::string_view>({"query", "query_text", "question", "anchor", "claim"});
inline constexpr auto kPositiveNames = std::to_array<std::string_view>(
    {"positive_passages", "positive_passage", "positive_ctxs", "positives", "positive", "pos"});
inline constexpr auto kPassageNames =
    std::to_array<std::string_view>({"text", "passage", "document", "context", "contents",
                                     "content", "body", "abstract", "answer"});
inline constexpr auto kNegativeNames = std::to_array<std::string_view>(
    {"negative_passages", "negative_passage", "negative_ctxs", "hard_negative_ctxs", "negatives",
     "hard_negatives", "negative", "hard_negative", "neg"});

// The texts that a retriever is asked to embed.
struct TextsToEmbed {
  // What the file's column names say of them. Plain lines and a bare `text` do not say.
  enum class Kind : std::uint8_t { queries, passages, unknown };

  Records<Passage> texts;
  Kind kind = Kind::unknown;
};

// Reads the queries of a file that has any, and otherwise its passages or lines.
TextsToEmbed read_texts_to_embed(const DataFile& file, const TextColumns& chosen = {},
                                 const TextColumns& like = {});

// read_queries on a file that is parsed already.
Records<Query> queries_in(Table table, const TextColumns& chosen, const TextColumns& like);

}  // namespace mezzo
