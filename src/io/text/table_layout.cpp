#include "io/text/table_layout.h"

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "io/text/column_profile.h"
#include "io/text/string_utils.h"

namespace mezzo {
namespace {

using Rows = std::span<const Row>;

constexpr size_t kSampleRows = 1000;
constexpr size_t kMaxTitleRows = 20;
constexpr size_t kMaxNameBytes = 32;
// Rarest in prose first, which settles ties.
constexpr std::string_view kSeparators = "\t|;,";

std::vector<std::string_view> column_of(Rows rows, size_t column) {
  std::vector<std::string_view> cells;
  for (const Row& row : rows) {
    if (column < row.cells.size()) cells.emplace_back(row.cells[column]);
  }
  return cells;
}

bool recurs(const Row& row, Rows below) {
  return std::ranges::any_of(below, [&](const Row& other) {
    for (size_t i = 0; i < std::min(row.cells.size(), other.cells.size()); ++i) {
      if (!row.cells[i].empty() && row.cells[i] == other.cells[i]) return true;
    }
    return false;
  });
}

// The index of the first row that is more than one cell of title.
size_t first_wide_row(Rows rows) {
  const auto wide =
      std::ranges::find_if(rows, [](const Row& row) { return row.filled_width() > 1; });
  return wide == rows.end() ? 0 : wide - rows.begin();
}

// With one column a title is as wide as a record, so something else must set it apart.
bool ends_title(const Row& row, const Row& next) {
  return next.follows_gap(row) || row.filled_width() == 0 || row.source.starts_with('#') ||
         row.source.starts_with("sep=");
}

std::optional<size_t> find_known_header(Rows rows, const TableHints& hints) {
  const auto known_names = [&](const Row& row) {
    return std::ranges::count_if(
        row.cells, [&](const std::string& cell) { return hints.is_column_name(cell); });
  };
  for (size_t i = 0; i < std::min(rows.size(), kMaxTitleRows); ++i) {
    if (known_names(rows[i]) > 1) return i;
  }
  // One name is weaker evidence: "question" may as well be a label.
  const size_t first_wide = first_wide_row(rows);
  for (size_t i = 0; i < std::min(rows.size(), kMaxTitleRows); ++i) {
    const bool below_title = i > 0 && rows[i].cells.size() == 1 && ends_title(rows[i - 1], rows[i]);
    if ((i == first_wide || below_title) && known_names(rows[i]) == 1 &&
        !recurs(rows[i], rows.subspan(i + 1))) {
      return i;
    }
  }
  return std::nullopt;
}

// Whether `row` is a row of short names that is unlike the rows below it.
bool looks_like_header(const Row& row, Rows below) {
  bool numbered = true;  // pandas names unnamed columns 0, 1, ...
  bool names = true;
  bool single_words = true;
  bool above_numbers = false;
  bool above_labels = false;
  bool above_phrases = false;
  for (size_t i = 0; i < row.filled_width(); ++i) {
    const std::string& cell = row.cells[i];
    const ColumnProfile column(column_of(below, i));
    numbered = numbered && cell == std::to_string(i);
    names =
        names && cell.size() <= kMaxNameBytes && !parse_number(cell) && (i == 0 || !cell.empty());
    single_words = single_words && cell.find(' ') == std::string::npos;
    above_numbers = above_numbers || (column.numeric() && !cell.empty());
    above_labels = above_labels || column.could_be_labels();
    above_phrases = above_phrases || column.mostly_phrases();
  }
  if (numbered) return above_phrases && row.filled_width() > 1;
  return names && !recurs(row, below) &&
         (above_numbers || (single_words && above_labels && above_phrases));
}

struct Candidate {
  TableLayout layout;
  std::vector<Row> rows;
  double agreement = 0;  // The share of rows that have the usual number of cells.

  bool splits() const {
    return layout.header ? rows[*layout.header].cells.size() > 1 : layout.usual_cells > 1;
  }
  auto rank() const { return std::tuple(splits(), layout.header.has_value(), agreement); }
};

Candidate try_separator(std::string_view content, char separator, const TableHints& hints) {
  Candidate candidate{.layout = {.separator = separator},
                      .rows = RowSplitter(content, separator).read(kSampleRows)};
  if (candidate.rows.empty()) return candidate;
  std::map<size_t, int> rows_with_cells;
  for (const Row& row : candidate.rows) ++rows_with_cells[row.cells.size()];
  for (const auto& [cells, count] : rows_with_cells) {
    const double share = count / static_cast<double>(candidate.rows.size());
    // Of two widths that are as common, take the first that makes a table.
    if (share > candidate.agreement ||
        (share == candidate.agreement && candidate.layout.usual_cells == 1)) {
      candidate.agreement = share;
      candidate.layout.usual_cells = cells;
    }
  }
  candidate.layout.header = find_known_header(candidate.rows, hints);
  return candidate;
}

// Sentences hold commas too, but not the same number each, and with a space after them.
bool is_prose(const Candidate& candidate) {
  const auto& [layout, rows, agreement] = candidate;
  if (layout.header || layout.separator == '\t') return false;
  const size_t spaced = std::ranges::count_if(rows, [&](const Row& row) {
    const size_t last = row.source.rfind(layout.separator);
    return last == std::string_view::npos || row.source.substr(last + 1).starts_with(' ');
  });
  if (2 * spaced < rows.size()) return false;
  const ColumnProfile last_column(column_of(rows, layout.usual_cells - 1));
  const bool labelled = last_column.numeric() || (rows.size() > 2 && last_column.could_be_labels());
  return agreement < 1 || !labelled;
}

}  // namespace

TableLayout detect_layout(std::string_view content, const TableHints& hints) {
  const Candidate one_column = try_separator(content, RowSplitter::kNoSeparator, hints);
  std::vector<Candidate> candidates;
  for (const char separator : kSeparators) {
    candidates.push_back(try_separator(content, separator, hints));
  }
  const Candidate& best = *std::ranges::max_element(candidates, {}, &Candidate::rank);

  const bool has_wide_header = best.splits() && best.layout.header;
  if (!has_wide_header && one_column.layout.header) return one_column.layout;
  if (!best.splits() || (hints.may_be_one_column && is_prose(best))) return one_column.layout;

  TableLayout layout = best.layout;
  const size_t first = first_wide_row(best.rows);
  if (!layout.header && first < kMaxTitleRows &&
      looks_like_header(best.rows[first], Rows(best.rows).subspan(first + 1))) {
    layout.header = first;
    layout.header_is_guess = true;
  }
  return layout;
}

}  // namespace mezzo
