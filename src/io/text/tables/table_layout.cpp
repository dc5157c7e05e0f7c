#include "io/text/tables/table_layout.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "io/limits.h"
#include "io/strings/string_utils.h"
#include "io/text/columns/column_profile.h"

namespace mezzo {
namespace {

using Rows = std::span<const Row>;

constexpr size_t kSampleRows = 1000;
constexpr size_t kMaxTitleRows = 20;
constexpr size_t kMaxNameBytes = 64;
// Rarest in prose first, which settles ties.
constexpr std::string_view kCandidateSeparators = "\t|;,";

ColumnProfile profile_of(Rows rows, size_t column) {
  std::vector<std::string_view> cells;
  for (const Row& row : rows) {
    if (column < row.cells.size()) cells.emplace_back(row.cells[column]);
  }
  return ColumnProfile(cells);
}

// Whether `row` has a label that other rows have too, which makes it a record. Copies of the whole
// row do not count: they may be a repeated header.
bool recurs(const Row& row, Rows below) {
  for (size_t i = 0; i < row.cells.size(); ++i) {
    const auto shares = [&](const Row& other) {
      return i < other.cells.size() && other.cells[i] == row.cells[i] && other.cells != row.cells;
    };
    if (!row.cells[i].empty() && std::ranges::any_of(below, shares) &&
        profile_of(below, i).could_be_labels()) {
      return true;
    }
  }
  return false;
}

bool is_remark(const Row& row) {
  return row.filled_width() == 0 || row.source.starts_with('#') || row.source.starts_with("sep=");
}

// Whether only a title lies above the row. With one column a title is as wide as a record, so it
// must be a single line that is set apart.
bool is_top_row(Rows rows, size_t index) {
  const Rows above = rows.first(index);
  const auto is_wide = [](const Row& row) { return row.filled_width() > 1; };
  if (rows[index].cells.size() > 1)
    return is_wide(rows[index]) && std::ranges::none_of(above, is_wide);
  if (std::ranges::any_of(rows, is_wide)) return false;
  return above.empty() || (std::ranges::count_if(above, std::not_fn(is_remark)) <= 1 &&
                           (rows[index].line > above.back().line + 1 || is_remark(above.back())));
}

// As pandas and R name columns: 0, 1 or V1, V2.
bool has_numbered_names(const Row& row) {
  const std::string& first = row.cells.front();
  if (row.filled_width() < 2 || !(first.ends_with('0') || first.ends_with('1'))) return false;
  for (size_t i = 1; i < row.filled_width(); ++i) {
    const std::string number = std::to_string(i + (first.ends_with('1') ? 1 : 0));
    if (row.cells[i] != first.substr(0, first.size() - 1) + number) return false;
  }
  return first.find(' ') == std::string::npos;
}

enum class Verdict : std::uint8_t { record, doubt, unlike_the_rest, known_names };

// Those that a task does not know have at most two words.
bool has_only_short_names(const Row& row, const TableHints& hints) {
  return std::ranges::all_of(row.cells, [&](const std::string& cell) {
    return hints.is_column_name(cell) || std::ranges::count(cell, ' ') < 2;
  });
}

bool could_be_name(const std::string& cell) {
  return cell.size() <= kMaxNameBytes && !is_numeric(cell) && cell.find(',') == std::string::npos;
}

// Of a row that has at most a title above it.
Verdict judge_top_row(const Row& row, Rows below, const TableHints& hints) {
  const auto is_known = [&](const std::string& cell) { return hints.is_column_name(cell); };
  bool names = true;
  bool single_words = true;
  bool above_numbers = false;
  bool above_phrases = false;
  bool odd = false;  // A word above phrases, or a label that no other row has.
  for (size_t i = 0; i < row.filled_width(); ++i) {
    const std::string& cell = row.cells[i];
    const ColumnProfile column = profile_of(below, i);
    names = names && could_be_name(cell);
    const bool is_word =
        names && !is_phrase(cell) && cell.find_first_of(".!?") == std::string::npos;
    single_words = single_words && is_word;
    const bool is_label = row.cells.size() > 1 && column.could_be_labels() && column.repeats(4);
    odd = odd || (!cell.empty() && (is_label || (is_word && column.mostly_phrases())));
    above_numbers = above_numbers || (column.numeric() && !cell.empty());
    above_phrases = above_phrases || column.mostly_phrases();
  }
  if (above_phrases && has_numbered_names(row)) return Verdict::unlike_the_rest;
  if (row.cells.size() > 1 && recurs(row, below)) return Verdict::record;
  // One name is weak evidence: in "who is it,question" it is a label.
  if (std::ranges::any_of(row.cells, is_known)) {
    return names && has_only_short_names(row, hints) ? Verdict::known_names : Verdict::doubt;
  }
  if (single_words && above_numbers) return Verdict::unlike_the_rest;
  return names && (odd || above_numbers) ? Verdict::doubt : Verdict::record;
}

// The first rows of a file, as one separator would split them.
struct Candidate {
  Candidate(const DataFile& file, std::string_view content, char mark, const TableHints& hints)
      : separator(mark), rows(split_rows(content, mark, /*quoting=*/true, kSampleRows)) {
    if (file.header != false) find_header(hints, file.header.has_value());
    std::map<size_t, int> rows_with_cells;
    for (const Row& row : body()) ++rows_with_cells[row.cells.size()];
    for (const auto& [count, times] : rows_with_cells) {
      const double share = times / static_cast<double>(body().size());
      // Of two widths that are as common, take the first that makes a table.
      if (share > agreement || (share == agreement && cells == 1)) {
        agreement = share;
        cells = count;
      }
    }
  }

  void find_header(const TableHints& hints, bool is_certain) {
    const auto is_known = [&](const std::string& cell) { return hints.is_column_name(cell); };
    const auto is_chosen = [&](const std::string& cell) { return hints.is_chosen(cell); };
    for (size_t i = 0; i < std::min(rows.size(), kMaxTitleRows); ++i) {
      const Rows below = Rows(rows).subspan(i + 1);
      const bool is_top = is_top_row(rows, i);
      const auto is_record = [&](const Row& row) { return recurs(row, below); };
      const bool is_named = std::ranges::count_if(rows[i].cells, is_known) > 1 ||
                            (is_top && std::ranges::any_of(rows[i].cells, is_chosen));
      Verdict own = is_top ? judge_top_row(rows[i], below, hints) : Verdict::record;
      if (is_top && is_certain) own = std::max(own, Verdict::unlike_the_rest);
      if (is_named && std::ranges::none_of(Rows(rows).first(i), is_record)) {
        std::tie(header, verdict, plainly_named) = std::tuple(i, Verdict::known_names, true);
        return;
      }
      if (own > verdict) std::tie(header, verdict) = std::tuple(i, own);
    }
  }

  Rows body() const { return Rows(rows).subspan(verdict == Verdict::record ? 0 : header + 1); }
  bool has_known_header() const { return verdict == Verdict::known_names; }
  bool splits() const { return (has_known_header() ? rows[header].cells.size() : cells) > 1; }

  // In "text;3,5" the comma is the number's, however many texts hold a stray semicolon.
  bool cuts_numbers() const {
    const auto cuts = [](const Row& row) {
      if (row.cells.size() < 2 || !is_digits(row.cells.back())) return false;
      const std::string_view before = row.cells[row.cells.size() - 2];
      return is_numeric(before.substr(before.find_last_of("\t|;") + 1));
    };
    return separator == ',' && mostly(rows, cuts);
  }
  auto rank() const { return std::tuple(splits(), has_known_header(), !cuts_numbers(), agreement); }

  // Where plain lines would do as well. Sentences hold commas too, so a file that is not named as a
  // table has to show more.
  bool shows_columns(bool named_as_table) const {
    const bool regular = agreement >= 0.9;
    if (has_known_header()) {
      const std::array signs{regular && cells > 1, !rows[header].punctuated, plainly_named};
      return named_as_table || std::ranges::count(signs, true) > 1;
    }
    if (separator == '\t') return true;
    const ColumnProfile last = profile_of(body(), cells - 1);
    if (mostly(rows, std::mem_fn(&Row::punctuated))) {
      const bool labelled = last.numeric() || (last.repeats(2) && !last.mostly_phrases());
      return named_as_table && agreement == 1 && labelled;
    }
    // Ids or labels. A word before or after a comma is not enough: "Oslo,Norway is cold".
    const auto is_key = [&](const ColumnProfile& own) {
      return !own.mostly_phrases() && (own.mostly_codes() || own.repeats(separator == ',' ? 2 : 1));
    };
    const bool has_key = is_key(profile_of(body(), 0)) || is_key(last) || last.holds_classes();
    return named_as_table || (regular && has_key);
  }

  char separator;
  std::vector<Row> rows;
  size_t header = 0;  // Its index among the rows, unless the verdict is that there is none.
  Verdict verdict = Verdict::record;
  bool plainly_named = false;  // By two known names, or by one that the user gave.
  size_t cells = 1;            // In most rows of the body.
  double agreement = 0;        // The share of them.
};

TableLayout layout_of(const Candidate& candidate) {
  TableLayout layout{.separator = candidate.separator, .cells = candidate.cells};
  if (candidate.verdict != Verdict::record) {
    layout.header = candidate.rows[candidate.header];
    layout.header_in_doubt = candidate.verdict == Verdict::doubt;
    layout.cells = layout.header->cells.size();
  }
  return layout;
}

// Whether the quotes in `rows`, which were split with quoting, are just part of the texts. That
// needs a quote that no program which quotes would write, and lines that then make a table.
bool quotes_are_text(Rows rows, const TableLayout& layout, bool is_csv) {
  const auto any = [&](auto sign) { return std::ranges::any_of(rows, sign); };
  if (!is_csv && any(&Row::unclosed_quote)) return true;
  const auto hides_separator = [&](const Row& row) {
    return row.spans_lines() || std::ranges::count(row.source, '\t') >= std::ssize(row.cells);
  };
  const bool odd = is_csv ? any(&Row::bare_quote) && !any(&Row::spans_lines) && layout.cells > 1
                          : any(&Row::bare_quote) || any(hides_separator);
  if (!any(&Row::unclosed_quote) && (!odd || any(&Row::doubled_quote))) return false;
  const auto has_every_cell = [&](std::string_view line) {
    return trim(line).empty() ||
           std::cmp_equal(std::ranges::count(line, layout.separator) + 1, layout.cells);
  };
  return std::ranges::all_of(rows, [&](const Row& row) {
    return std::ranges::all_of(split_lines(row.source), has_every_cell);
  });
}

}  // namespace

bool is_named_as_table(const DataFile& file) {
  const std::string extension = io::format_extension(file.path);
  return extension == ".csv" || extension == ".tsv";
}

TableLayout detect_layout(const DataFile& file, std::string_view content, const TableHints& hints) {
  std::vector<Candidate> candidates;
  for (const char separator : kCandidateSeparators) {
    candidates.emplace_back(file, content, separator, hints);
  }
  const Candidate& best = *std::ranges::max_element(candidates, {}, &Candidate::rank);
  const Candidate one_column(file, content, kNoSeparator, hints);
  const bool is_table = !hints.may_be_lines || is_named_as_table(file) || file.header == true ||
                        one_column.plainly_named;
  const bool names_one_column = is_table && one_column.has_known_header();
  if (best.splits() && (best.has_known_header() || !names_one_column) &&
      (!hints.may_be_lines || best.shows_columns(is_table))) {
    return layout_of(best);
  }
  return is_table ? layout_of(one_column) : TableLayout{.plain_lines = true, .quoting = false};
}

std::vector<Row> split_body(const DataFile& file, const TextPiece& piece, TableLayout& layout) {
  const std::string name = file.path.string();
  std::vector<Row> rows;
  const auto split_with = [&](bool quoting) {
    rows = {};
    rows = split_rows(piece.text, layout.separator, quoting);
    for (Row& row : rows) row.line += piece.first_line - 1;
    const int64_t top = layout.header ? layout.header->line : 0;
    return std::erase_if(rows, [&](const Row& row) { return row.line <= top; });
  };
  if (split_with(layout.quoting != false) > 1 && layout.header && !layout.header_in_doubt) {
    note_at(name, layout.header->line, "this is the header, so the lines above it are left out");
  }
  if (!layout.quoting && piece.text.find('"') != std::string::npos) {
    // Only CSV is nearly always written with quoting.
    const bool is_csv = layout.separator == kNoSeparator ? io::format_extension(file.path) != ".tsv"
                                                         : layout.separator != '\t';
    layout.quoting = !quotes_are_text(rows, layout, is_csv);
    if (layout.quoting == false) split_with(false);
  }
  if (layout.header) limits::kColumns.check(layout.cells, name, layout.header->line);
  for (const Row& row : rows) {
    limits::kRecordBytes.check(row.source.size(), name, row.line);
    limits::kColumns.check(row.cells.size(), name, row.line);
    if (layout.quoting == false || !row.unclosed_quote) continue;
    fail(
        "{}:{}: a quote opens a cell but does not close it in {}, while other cells are quoted; "
        "put that cell in quotes, and double the quotes inside it",
        name, row.line, excerpt(row.source));
  }
  return rows;
}

}  // namespace mezzo
