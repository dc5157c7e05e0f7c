#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/strings/label_spelling.h"
#include "io/text/tables/table.h"

namespace mezzo {

enum class LabelKind : std::uint8_t;

// Removes the records that have no label, as Unlabelled tells them, and returns how many. Throws
// InputError for a record whose label is missing but not declared so.
int64_t drop_unlabelled(Table& table, size_t column, LabelKind kind,
                        const std::optional<std::string>& unlabelled);

// Each takes one label a record out of a column. How one is spelled may depend on the others.
std::vector<std::string> take_classes(Table& table, size_t column);
std::vector<std::vector<std::string>> take_class_sets(Table& table, size_t column);
std::vector<double> take_scores(Table& table, size_t column);

}  // namespace mezzo
