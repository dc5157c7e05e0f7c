#include "io/text/table_layout.h"

#include <algorithm>
#include <cctype>
#include <functional>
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
constexpr size_t kCommonLabel = 8;
// Rarest in prose first, which settles ties.
constexpr std::string_view kCandidateSeparators = "\t|;,";

std::vector<std::string_view> column_of(Rows rows, size_t column) {
  std::vector<std::string_view> cells;
  for (const Row& row : rows) {
    if (column < row.cells.size()) cells.emplace_back(row.cells[column]);
  }
  return cells;
}

// Whether `row` has a label that other rows have too, which makes it a record. Copies of the whole
// row do not count: they may be a repeated header.
bool recurs(const Row& row, Rows below) {
  std::vector<const Row*> others;
  for (const Row& other : below) {
    if (other.cells != row.cells) others.push_back(&other);
  }
  for (size_t i = 0; i < row.cells.size(); ++i) {
    const auto shares = [&](const Row* other) {
      return i < other->cells.size() && other->cells[i] == row.cells[i];
    };
    if (!row.cells[i].empty() && std::ranges::any_of(others, shares) &&
        ColumnProfile(column_of(below, i)).could_be_labels()) {
      return true;
    }
  }
  return false;
}

// The index of the first row that is more than one cell of title.
size_t first_wide_row(Rows rows) {
  const auto wide =
      std::ranges::find_if(rows, [](const Row& row) { return row.filled_width() > 1; });
  return wide == rows.end() ? 0 : wide - rows.begin();
}

bool is_remark(const Row& row) {
  return row.filled_width() == 0 || row.source.starts_with('#') || row.source.starts_with("sep=");
}

// With one column a title is as wide as a record, so it must be a single line that is set apart.
bool is_title(Rows above, const Row& next) {
  return !above.empty() && std::ranges::count_if(above, std::not_fn(is_remark)) <= 1 &&
         (next.follows_gap(above.back()) || is_remark(above.back()));
}

std::optional<size_t> find_known_header(Rows rows, const TableHints& hints) {
  const auto known_names = [&](const Row& row) {
    return std::ranges::count_if(
        row.cells, [&](const std::string& cell) { return hints.is_column_name(cell); });
  };
  for (size_t i = 0; i < std::min(rows.size(), kMaxTitleRows); ++i) {
    const auto is_record = [&](const Row& row) { return recurs(row, rows.subspan(i + 1)); };
    if (known_names(rows[i]) > 1 && std::ranges::none_of(rows.first(i), is_record)) return i;
  }
  // One name is weaker evidence: "question" may as well be a label.
  const size_t first_wide = first_wide_row(rows);
  for (size_t i = 0; i < std::min(rows.size(), kMaxTitleRows); ++i) {
    const bool below_title = rows[i].cells.size() == 1 && is_title(rows.first(i), rows[i]);
    if ((i == first_wide || below_title) && known_names(rows[i]) == 1 &&
        !recurs(rows[i], rows.subspan(i + 1))) {
      return i;
    }
  }
  return std::nullopt;
}

bool is_identifier(std::string_view cell) {
  return std::ranges::all_of(
      cell, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; });
}

// Whether `row` is a row of short names that is unlike the rows below it.
bool looks_like_header(const Row& row, Rows below, bool only_texts) {
  bool numbered = true;  // pandas names unnamed columns 0, 1, ...
  bool names = true;
  bool single_words = true;
  bool above_numbers = false;
  bool above_labels = false;
  bool above_classes = false;  // So few that a record would surely be in one of them.
  bool above_phrases = false;
  for (size_t i = 0; i < row.filled_width(); ++i) {
    const std::string& cell = row.cells[i];
    const ColumnProfile column(column_of(below, i));
    numbered = numbered && cell == std::to_string(i);
    names = names && cell.size() <= kMaxNameBytes && !is_numeric(cell) &&
            cell.find(',') == std::string::npos && (i == 0 || !cell.empty());
    single_words = single_words && cell.find(' ') == std::string::npos;
    above_numbers = above_numbers || (column.numeric() && !cell.empty());
    above_labels = above_labels || column.could_be_labels();
    above_classes = above_classes || column.repeats(kCommonLabel);
    above_phrases = above_phrases || column.mostly_phrases();
  }
  if (numbered) return above_phrases && row.filled_width() > 1;
  if (only_texts) return names && above_phrases && std::ranges::all_of(row.cells, is_identifier);
  return names && !recurs(row, below) &&
         (above_numbers || (above_phrases && (above_classes || (single_words && above_labels))));
}

struct Candidate {
  TableLayout layout;
  std::vector<Row> rows;
  double agreement = 0;  // The share of rows that have the usual number of cells.

  bool splits() const {
    return layout.header ? rows[*layout.header].cells.size() > 1 : layout.usual_cells > 1;
  }
  // In "text;3,5" the comma is the number's, however many texts hold a stray semicolon.
  bool cuts_numbers() const {
    const auto cuts = [](const Row& row) {
      if (row.cells.size() < 2 || !is_digits(row.cells.back())) return false;
      const std::string_view before = row.cells[row.cells.size() - 2];
      return is_numeric(before.substr(before.find_last_of("\t|;") + 1));
    };
    return layout.separator == ',' && 2 * std::ranges::count_if(rows, cuts) > std::ssize(rows);
  }
  auto rank() const {
    return std::tuple(splits(), layout.header.has_value(), !cuts_numbers(), agreement);
  }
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

// Whether a row's last separator is part of a word, as in 1,000 or ;).
bool splits_a_word(const Row& row, char separator) {
  const size_t at = row.source.rfind(separator);
  if (at == std::string_view::npos || at == 0) return false;
  const std::string_view after = row.source.substr(at + 1);
  const size_t digits = std::min(after.find_first_not_of("0123456789"), after.size());
  const bool after_digit = std::isdigit(static_cast<unsigned char>(row.source[at - 1])) != 0;
  return (after_digit && digits == 3) || after.starts_with(')') || after.starts_with("-)");
}

// Sentences hold commas too, but not the same number each, and with a space after them.
bool is_prose(const Candidate& candidate) {
  const auto& [layout, rows, agreement] = candidate;
  if (layout.header || layout.separator == '\t') return false;
  const auto in_word = [&](const Row& row) {
    return splits_a_word(row, candidate.layout.separator);
  };
  if (2 * std::ranges::count_if(rows, in_word) >= std::ssize(rows)) return true;
  const size_t spaced = std::ranges::count_if(rows, [&](const Row& row) {
    const size_t last = row.source.rfind(layout.separator);
    return last == std::string_view::npos || row.source.substr(last + 1).starts_with(' ');
  });
  if (2 * spaced < rows.size()) return false;
  const ColumnProfile last_column(column_of(rows, layout.usual_cells - 1));
  const bool labelled = last_column.numeric() || last_column.repeats(2);
  return agreement < 1 || !labelled;
}

}  // namespace

TableLayout detect_layout(std::string_view content, const TableHints& hints) {
  const Candidate one_column = try_separator(content, RowSplitter::kNoSeparator, hints);
  std::vector<Candidate> candidates;
  for (const char separator : kCandidateSeparators) {
    candidates.push_back(try_separator(content, separator, hints));
  }
  const Candidate& best = *std::ranges::max_element(candidates, {}, &Candidate::rank);

  const bool has_wide_header = best.splits() && best.layout.header;
  if (!has_wide_header && one_column.layout.header) return one_column.layout;
  if (!best.splits() || (hints.may_be_one_column && is_prose(best))) return one_column.layout;

  TableLayout layout = best.layout;
  const size_t first = first_wide_row(best.rows);
  if (!layout.header && first < kMaxTitleRows &&
      looks_like_header(best.rows[first], Rows(best.rows).subspan(first + 1), hints.only_texts)) {
    layout.header = first;
    layout.header_is_guess = true;
  }
  return layout;
}

}  // namespace mezzo
