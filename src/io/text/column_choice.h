#pragma once

#include <cstddef>
#include <optional>

#include "io/text/column_finder.h"
#include "io/text/labelled_texts.h"
#include "io/text/table.h"

namespace mezzo {

// Indices into a table's columns.
struct ColumnChoice {
  size_t text = 0;
  std::optional<size_t> text_pair;
  std::optional<size_t> label;  // Empty with Labels::ignored.
};

// The arguments of both are those of read_labelled_texts.
TableHints text_table_hints(const TextColumns& chosen, Labels labels, const TextColumns& like);
ColumnChoice choose_columns(const Table& table, const TextColumns& chosen, Labels labels,
                            const TextColumns& like);

}  // namespace mezzo
