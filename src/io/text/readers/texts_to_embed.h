#pragma once

#include <cstdint>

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

}  // namespace mezzo
