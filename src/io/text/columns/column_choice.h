#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/text/columns/column_finder.h"
#include "mezzo/io/records.h"

namespace mezzo {

enum class LabelKind : std::uint8_t { one_class, score, class_set };

// The columns of a text or a pair with its label.
struct TextRoles {
  // The first three are the arguments of read_labelled_texts and its like.
  TextRoles(const TextColumns& chosen, Labels labels, const TextColumns& like,
            LabelKind label_kind);

  TableHints hints();
  // Gives each role its column, or stops. Returns the columns that are not read.
  std::vector<std::string> find_in(const Table& table);
  TextColumns references(const Table& table) const;

  LabelKind kind;
  Role text;
  Role pair;
  Role label;
};

}  // namespace mezzo
