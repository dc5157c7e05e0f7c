#include "io/text/conll.h"

#include <algorithm>
#include <format>
#include <utility>

#include "core/fail.h"
#include "io/limits.h"
#include "io/text/column_finder.h"
#include "io/text/label_column.h"
#include "io/text/string_utils.h"

namespace mezzo {
namespace {

using Lines = std::span<const std::string_view>;

constexpr auto kSentenceIdNames = std::to_array<std::string_view>(
    {"sentence_id", "sentence #", "sentence_idx", "sentence_number", "sent_id", "sentence"});

constexpr size_t kLongestRunOfNumbers = 8;

// A line with a word.
struct WordRow {
  int64_t line = 0;
  bool follows_break = false;
  std::vector<std::string> cells;
};

// A no-break space is a word beside a tag, and a blank line without one.
bool is_break(const std::vector<std::string>& cells, size_t width) {
  if (cells.empty() || cells.front().starts_with("-DOCSTART-")) return true;
  return width > 1 && cells.size() == 1 && (cells.front() == "\u00A0" || cells.front() == "\u3000");
}

std::vector<WordRow> split_rows(const std::string& file, Lines lines, const ConllLayout& layout,
                                const std::vector<std::string>& names) {
  const size_t first = layout.header ? *layout.header + 1 : 0;
  const auto is_filled = [&](std::string_view line) { return !layout.cells(line).empty(); };
  if (first > 0 && std::ranges::any_of(lines.first(first - 1), is_filled)) {
    warn_at(file, static_cast<int64_t>(first),
            "this line is the header, so the lines above it are left out");
  }
  std::vector<WordRow> rows;
  bool after_break = true;
  bool saw_comment = false;
  for (size_t i = first; i < lines.size(); ++i) {
    WordRow row{static_cast<int64_t>(i) + 1, after_break, layout.cells(lines[i])};
    limits::kColumns.check(row.cells.size(), file, row.line);
    // "# O" is the word "#".
    const bool misfits = lines[i].starts_with("# ") && row.cells.size() != layout.width;
    if (after_break && (misfits || is_conll_comment(lines[i]))) {
      if (!saw_comment) warn_at(file, row.line, "comments such as this one are left out");
      saw_comment = true;
      continue;
    }
    const bool repeats_header = layout.header && row.cells == names;
    if (repeats_header) warn_at(file, row.line, "this line repeats the header and is left out");
    after_break = repeats_header || is_break(row.cells, layout.width);
    if (!after_break) rows.push_back(std::move(row));
  }
  return rows;
}

// A first line without a tag, above lines that all have one, is a title or a header.
void drop_unknown_header(const std::string& file, Lines lines, std::vector<WordRow>& rows,
                         Labels labels) {
  if (rows.size() < 3) return;
  const auto is_tagged = [](const WordRow& row) { return is_entity_tag(row.cells.back()); };
  const auto is_numbered = [](const WordRow& row) { return is_numeric(row.cells.back()); };
  const auto is_in_entity = [](const WordRow& row) { return row.cells.back() != "O"; };
  const auto rest = std::span(rows).subspan(1);
  const WordRow& first = rows.front();
  const bool above_tags = !is_tagged(first) && std::ranges::all_of(rest, is_tagged) &&
                          std::ranges::any_of(rest, is_in_entity);
  const bool above_numbers = !is_numbered(first) && std::ranges::all_of(rest, is_numbered);
  // A lone word may just lack its tag.
  const bool unlike = first.cells.size() > 1 ? above_tags || above_numbers
                                             : labels == Labels::ignored && first.line == 1 &&
                                                   is_one_of(first.cells.front(), kWordNames);
  if (!unlike) return;
  warn_at(file, first.line,
          std::format("{} is taken for a header; if it is a word, add a header above it",
                      excerpt(lines[first.line - 1])));
  rows.erase(rows.begin());
}

struct ConllColumns {
  size_t word = 0;
  Column tag;
  Column sentence;  // Its value changes where a sentence starts.
};

ConllColumns find_columns(const Table& table, const TextColumns& chosen, Labels labels,
                          const TextColumns& like, Records<TaggedSentence>& records) {
  ColumnFinder finder(table);
  Column word;
  ConllColumns columns;
  // Without a header, the usual names mean the usual places.
  const auto require = [&](Column& role, const std::string& reference, auto& usual, auto flag) {
    if (finder.has_names() || !is_one_of(reference, usual)) finder.require(role, reference, flag);
  };
  require(word, chosen.text, kWordNames, "--text_column_name");
  if (labels == Labels::required)
    require(columns.tag, chosen.label, kTagNames, "--label_column_name");
  finder.take(word, finder.find(like.text));
  finder.take(word, finder.usual(kWordNames));
  finder.take(word, finder.usual(kSentenceNames));
  finder.take(columns.sentence, finder.usual(kSentenceIdNames));
  records.columns.text = column_reference(table, word);
  const bool beyond_chance = table.names.size() > 2 || table.records.size() > kLongestRunOfNumbers;
  if (!word && beyond_chance && finder.profile(0).numeric()) {
    finder.refuse("the first column holds numbers and not words", "--text_column_name");
  }
  finder.take(word, 0);
  if (!word) finder.refuse("cannot tell which column holds the words", "--text_column_name");
  columns.word = *word;

  if (labels == Labels::required) {
    finder.take(columns.tag, finder.find(like.label));
    finder.take(columns.tag, finder.usual(kTagNames));
    // "The last" has no position that would hold for the next file.
    records.columns.label = column_reference(table, columns.tag);
    if (!finder.has_names()) finder.take(columns.tag, table.names.size() - 1);
    if (!columns.tag)
      finder.refuse("cannot tell which column holds the tags", "--label_column_name");
  }
  records.unread = finder.unread();
  return columns;
}

// Enough of the file for a ColumnFinder.
Table first_rows(const std::string& file, std::vector<std::string> names,
                 std::span<const WordRow> rows) {
  constexpr size_t kRows = 100;
  Table table{.file = file, .names = std::move(names)};
  for (const WordRow& row : rows.first(std::min(rows.size(), kRows))) {
    Record& record = table.records.emplace_back(Record{.line = row.line});
    for (const std::string& cell : row.cells) record.values.push_back({.text = cell});
    record.values.resize(table.names.size());
  }
  return table;
}

// Only named columns that are not set apart by spaces may be left empty.
void check_width(const std::string& file, Lines lines, const ConllLayout& layout,
                 const ConllColumns& columns, const WordRow& row) {
  const size_t found = row.cells.size();
  const bool may_be_short = !columns.tag || (layout.header && layout.separator != ' ');
  const bool has_tag = !columns.tag || (*columns.tag < found && !row.cells[*columns.tag].empty());
  if (has_tag && columns.word < found &&
      (may_be_short ? found <= layout.width : found == layout.width)) {
    return;
  }
  fail(
      "{}:{}: expected {} columns, as on the other lines, but found {} in {}; give each word one "
      "line and one tag, and end each sentence with a blank line",
      file, row.line, layout.width, found - std::ranges::count(row.cells, ""),
      excerpt(lines[row.line - 1]));
}

}  // namespace

Records<TaggedSentence> parse_conll(const std::string& file, Lines lines, const ConllLayout& layout,
                                    const TextColumns& chosen, Labels labels,
                                    const TextColumns& like) {
  constexpr size_t kTooLongForASentence = 2000;
  const std::vector<std::string> names =
      layout.header ? layout.cells(lines[*layout.header]) : std::vector<std::string>(layout.width);
  std::vector<WordRow> rows = split_rows(file, lines, layout, names);
  if (!layout.header) drop_unknown_header(file, lines, rows, labels);
  if (rows.empty()) fail("{} has no records", file);
  Records<TaggedSentence> records;
  const ConllColumns columns =
      find_columns(first_rows(file, names, rows), chosen, labels, like, records);

  const auto has_word = [&](const WordRow& row) {
    return columns.word < row.cells.size() && !row.cells[columns.word].empty();
  };
  if (std::ranges::none_of(rows, has_word)) {
    fail("{}: column {} should hold the words, but is empty", file, columns.word + 1);
  }

  std::string sentence_id;
  for (WordRow& row : rows) {
    check_width(file, lines, layout, columns, row);
    const bool has_id = columns.sentence && *columns.sentence < row.cells.size();
    const std::string id = has_id ? row.cells[*columns.sentence] : "";
    const bool new_id = !id.empty() && std::exchange(sentence_id, id) != id;
    // Where ids tell the sentences apart, an empty row is just that.
    if (records.rows.empty() || new_id || (row.follows_break && sentence_id.empty())) {
      records.rows.push_back({.line = row.line});
    }
    TaggedSentence& sentence = records.rows.back();
    sentence.words.push_back(std::move(row.cells[columns.word]));
    limits::kRecordValues.check(sentence.words.size(), file, sentence.line);
    if (columns.tag) sentence.tags.push_back(canonical_label(row.cells[*columns.tag], true));
  }
  if (records.rows.size() == 1 && rows.size() > kTooLongForASentence) {
    warn_at(file, rows.front().line, "no blank line ends a sentence, so the whole file is one");
  }
  return records;
}

}  // namespace mezzo
