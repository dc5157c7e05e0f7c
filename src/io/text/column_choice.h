#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "io/text/column_finder.h"
#include "io/text/table.h"
#include "mezzo/io/records.h"

namespace mezzo {

enum class LabelKind : std::uint8_t { one_class, score, class_set };

// The arguments of read_labelled_texts and its like.
struct ColumnRequest {
  TextColumns chosen;
  Labels labels = Labels::required;
  TextColumns like;
  LabelKind kind = LabelKind::one_class;
};

struct ColumnChoice {
  size_t text = 0;
  Column text_pair;
  Column label;  // Empty with Labels::ignored.
  TextColumns references;
  std::vector<std::string> unread;
};

TableHints text_table_hints(const ColumnRequest& request);
ColumnChoice choose_columns(const Table& table, const ColumnRequest& request);

// Whether a column of this name usually holds a record's text.
bool is_text_name(std::string_view name);

}  // namespace mezzo
