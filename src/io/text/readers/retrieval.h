#pragma once

#include <cstdint>

#include "io/text/tables/table.h"
#include "mezzo/io/records.h"

namespace mezzo {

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

// The names of the columns of positives, and read_queries on a file that is parsed already.
Names positive_names();
Records<Query> queries_in(Table table, const TextColumns& chosen, const TextColumns& like);

}  // namespace mezzo
