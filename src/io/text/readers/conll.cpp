#include "io/text/readers/conll.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/fail.h"
#include "io/limits.h"
#include "io/strings/string_utils.h"
#include "io/text/columns/column_finder.h"
#include "io/text/labels/label_column.h"

namespace mezzo {
namespace {

using Lines = std::span<const std::string_view>;

constexpr auto kSentenceIdNames = std::to_array<std::string_view>(
    {"sentence_id", "sentence #", "sentence_idx", "sentence_number", "sent_id", "sentence"});

constexpr size_t kSampleWords = 1000;
constexpr size_t kTooLongForASentence = 2000;

// A line with a word.
struct WordRow {
  int64_t line = 0;
  bool follows_break = false;
  std::vector<std::string> cells;
  std::string_view sentence_id;  // From a comment above it.

  std::string_view cell(size_t column) const {
    return column < cells.size() ? cells[column] : std::string_view();
  }
};

using WordRows = std::span<const WordRow>;

// A no-break space is a word beside a tag, and a blank line without one.
bool is_break(const std::vector<std::string>& cells, size_t width) {
  if (cells.empty() || cells.front().starts_with("-DOCSTART-")) return true;
  return width > 1 && cells.size() == 1 && (cells.front() == "\u00A0" || cells.front() == "\u3000");
}

std::vector<WordRow> split_words(const Table& table, Lines lines, const ConllLayout& layout) {
  const size_t first = layout.header ? *layout.header + 1 : 0;
  const auto is_filled = [&](std::string_view line) { return !layout.cells(line).empty(); };
  if (first > 0 && std::ranges::any_of(lines.first(first - 1), is_filled)) {
    note_at(table.file, static_cast<int64_t>(first),
            "this is the header, so the lines above it are left out");
  }
  std::vector<WordRow> rows;
  bool after_break = true;
  std::string_view id;
  for (size_t i = first; i < lines.size(); ++i) {
    const std::string_view line = lines[i];
    WordRow row{static_cast<int64_t>(i) + 1, after_break, layout.cells(line), id};
    limits::kColumns.check(row.cells.size(), table.file, row.line);
    // "# O" is the word "#".
    const bool misfits =
        (line.starts_with("# ") || line.starts_with("#\t")) && row.cells.size() != layout.width;
    if (after_break && (misfits || is_conll_comment(line))) {
      if (line.starts_with("# sent_id =") || line.starts_with("# id ="))
        id = trim(line.substr(line.find('=') + 1));
      continue;
    }
    after_break = (layout.header && row.cells == table.names) || is_break(row.cells, layout.width);
    if (after_break) id = {};
    if (!after_break) rows.push_back(std::move(row));
  }
  return rows;
}

// CoNLL-U's lines 2-3, for a contraction above its words, and 2.1, for a word that is left unsaid.
bool is_range_or_empty_node(const WordRow& row) {
  const std::vector<std::string_view> parts = split(row.cell(0), "-.", 2);
  return parts.size() == 2 && std::ranges::all_of(parts, is_digits);
}

// Whether the first row has no tag, or no number, in a column where all the others have one.
bool first_row_is_odd(WordRows rows) {
  const WordRow& first = rows.front();
  if (first.cells.size() == 1) return first.line == 1 && is_one_of(first.cells.front(), kWordNames);
  if (rows.size() < 3 || is_range_or_empty_node(first)) return false;
  for (size_t column = 1; column < first.cells.size(); ++column) {
    const auto cell = [&](const WordRow& row) { return row.cell(column); };
    for (const auto test : {is_entity_tag, is_numeric}) {
      if (!test(cell(first)) && std::ranges::all_of(rows.subspan(1), test, cell)) return true;
    }
  }
  return false;
}

void drop_ranges_and_empty_nodes(std::vector<WordRow>& rows) {
  for (size_t i = 1; i < rows.size(); ++i) {
    rows[i].follows_break |= rows[i - 1].follows_break && is_range_or_empty_node(rows[i - 1]);
  }
  std::erase_if(rows, is_range_or_empty_node);
}

// Whether the first column counts the words.
bool is_numbered(WordRows rows) {
  double previous = 0;
  size_t in_step = 0;
  for (const WordRow& row : rows) {
    const double number = is_digits(row.cell(0)) ? parse_number(row.cell(0)).value_or(-2) : -2;
    const bool starts = (number == 0 || number == 1) && (row.follows_break || previous > 1);
    if (is_range_or_empty_node(row) || starts || number == previous + 1) ++in_step;
    if (number >= 0) previous = number;
  }
  return 4 * in_step > 3 * rows.size();
}

bool holds_tags(WordRows rows, size_t column) {
  return mostly(rows, [&](const WordRow& row) { return is_entity_tag(row.cell(column)); });
}

// The words are in the first free column without tags. If that holds the numbers or names of
// sentences, a later one is only suggested.
void find_words(ColumnFinder& finder, WordRows rows, Role& words) {
  constexpr size_t kLongestRunOfNumbers = 8;
  std::vector<size_t> columns = finder.left();
  const bool tags_are_last = !columns.empty() && holds_tags(rows, columns.back());
  std::erase_if(columns, [&](size_t column) {
    return holds_tags(rows, column) && (column > 0 || !tags_are_last);
  });
  if (const Column trained = finder.at(words.like); std::ranges::count(columns, trained) > 0) {
    finder.take(words.column, trained);
  }
  const auto holds_words = [&](size_t column) {
    const ColumnProfile& own = finder.profile(column);
    if (rows.front().cells.size() <= 2)
      return !own.numeric() || rows.size() <= kLongestRunOfNumbers;
    size_t repeats = 0;
    for (size_t i = 1; i < rows.size(); ++i)
      repeats += rows[i].cell(column) == rows[i - 1].cell(column) ? 1 : 0;
    return !own.mostly_codes() && 2 * repeats <= rows.size();
  };
  const auto first = std::ranges::find_if(columns, holds_words);
  if (first == columns.end()) return;
  words.suggestion = *first;
  if (first == columns.begin()) finder.take(words.column, *first);
}

// The free columns that may hold the tags: those of entities, or else of phrases such as B-NP, or
// else any that say more than "_".
std::vector<size_t> tag_columns(const ColumnFinder& finder, WordRows rows) {
  std::array<std::vector<size_t>, 3> tiers;
  for (const size_t column : finder.left()) {
    const auto is_chunk = [&](const WordRow& row) { return row.cell(column).ends_with("-NP"); };
    const auto is_blank = [&](const WordRow& row) {
      return row.cell(column).find_first_not_of("_-") == std::string_view::npos;
    };
    if (holds_tags(rows, column)) {
      tiers[std::ranges::any_of(rows, is_chunk) ? 1 : 0].push_back(column);
    } else if (!mostly(rows, is_blank)) {
      tiers[2].push_back(column);
    }
  }
  if (tiers[2].size() > 1) {
    std::erase_if(tiers[2], [&](size_t one) { return !finder.profile(one).could_be_labels(); });
  }
  const auto* best = std::ranges::find_if(tiers, [](const auto& tier) { return !tier.empty(); });
  return best == tiers.end() ? std::vector<size_t>() : *best;
}

// A column is certain only if it has no rival.
void find_tags(ColumnFinder& finder, WordRows rows, bool numbered, size_t width, Column words,
               Role& tags) {
  constexpr size_t kConllUColumns = 10;
  constexpr size_t kConllUTags = 3;
  const std::vector<size_t> columns = tag_columns(finder, rows);
  if (words && columns.size() == 1) finder.take(tags.column, columns.front());
  if (words && width == 2) finder.take(tags.column, 1 - *words);
  if (!columns.empty()) tags.suggestion = numbered ? columns.front() : columns.back();
  const bool is_conll_u = numbered && width == kConllUColumns;
  if (is_conll_u && std::ranges::count(columns, kConllUTags) > 0) tags.suggestion = kConllUTags;
}

// Fills the roles and `records`, and returns any column whose value changes where a sentence
// starts. `table` holds the `sample`.
Column find_columns(const Table& table, WordRows sample, bool numbered, Role& words, Role& tags,
                    Records<TaggedSentence>& records) {
  const size_t width = table.names.size();
  for (Role* role : {&words, &tags}) {  // Without a header, the usual names mean the usual places.
    if (table.names.back().empty() && is_one_of(role->chosen, role->usual)) role->chosen.clear();
  }
  ColumnFinder finder(table, {&words, &tags});
  finder.take_usual_names();
  finder.take(words.column, finder.usual(kSentenceNames));
  Column sentence;
  finder.take(sentence, finder.usual(kSentenceIdNames));
  Column counter;
  if (numbered) finder.take(counter, 0);

  find_words(finder, sample, words);
  words.given = true;

  finder.take(tags.column, finder.at(tags.like));
  bool in_usual_places = !finder.has_names() && !tags.column && words.column == 0;
  if (tags.need == Role::Need::required) {
    find_tags(finder, sample, numbered, width, words.column, tags);
    in_usual_places = in_usual_places && tags.column == width - 1;
    // "The last" has no position that would hold for the next file.
    if (!in_usual_places) records.columns.label = column_reference(table, tags.column);
  }
  finder.settle();
  if (!in_usual_places) records.columns.text = column_reference(table, words.column);
  records.unread = finder.unread();
  return sentence;
}

// Only named columns that are not set apart by spaces may be left empty.
void check_width(const std::string& file, Lines lines, const ConllLayout& layout, size_t word,
                 Column tag, const WordRow& row) {
  const size_t found = row.cells.size();
  const bool may_be_short = !tag || (layout.header && layout.separator != ' ');
  if ((!tag || !row.cell(*tag).empty()) && word < found &&
      (may_be_short ? found <= layout.width : found == layout.width)) {
    return;
  }
  fail(
      "{}:{}: expected {} columns, as on the other lines, but found {} in {}; give each word one "
      "line and one tag, and end each sentence with a blank line",
      file, row.line, layout.width, found - std::ranges::count(row.cells, ""),
      excerpt(lines[row.line - 1]));
}

// Enough of the file for a ColumnFinder.
void add_records(WordRows sample, Table& table) {
  for (const WordRow& row : sample) {
    Record& record = table.records.emplace_back(Record{.line = row.line});
    for (const std::string& cell : row.cells) record.values.push_back({.text = cell});
    record.values.resize(table.names.size());
  }
}

// Takes a first row that is or may be a header out of `rows`.
void take_unknown_header(const DataFile& file, const Role& words, std::vector<WordRow>& rows,
                         Table& table) {
  const WordRow& first = rows.front();
  const bool is_chosen = !words.chosen.empty() && !is_digits(words.chosen) &&
                         std::ranges::count(first.cells, words.chosen) > 0;
  if (!file.header.value_or(is_chosen || first_row_is_odd(rows))) return;
  const bool is_known =
      first.cells.size() > 2 && is_one_of(first.cells[1], kWordNames) && !is_digits(first.cells[0]);
  if (!file.header && !is_chosen && !is_known) table.doubtful_header = first.line;
  std::ranges::copy(first.cells | std::views::take(table.names.size()), table.names.begin());
  rows.erase(rows.begin());
}

}  // namespace

Records<TaggedSentence> parse_conll(const DataFile& file, Lines lines, const ConllLayout& layout,
                                    Role& words, Role& tags) {
  Table table{.file = file.path.string(),
              .names = layout.header ? layout.cells(lines[*layout.header])
                                     : std::vector<std::string>(layout.width)};
  std::vector<WordRow> rows = split_words(table, lines, layout);
  if (!layout.header && !rows.empty()) take_unknown_header(file, words, rows, table);
  const auto sample = [&] { return WordRows(rows).first(std::min(rows.size(), kSampleWords)); };
  const bool has_tags = tags.need == Role::Need::required;
  const bool numbered =
      (layout.width > 2 || (layout.width == 2 && !has_tags)) && is_numbered(sample());
  if (numbered) drop_ranges_and_empty_nodes(rows);
  if (rows.empty()) fail("{} has no records", table.file);
  add_records(sample(), table);
  Records<TaggedSentence> records;
  const Column sentence_column = find_columns(table, sample(), numbered, words, tags, records);
  const size_t word = words.column.value_or(0);
  const Column tag = has_tags ? tags.column : Column();

  std::string last_id;
  for (WordRow& row : rows) {
    check_width(table.file, lines, layout, word, tag, row);
    const std::string id(sentence_column ? row.cell(*sentence_column) : "");
    const bool new_id = !id.empty() && std::exchange(last_id, id) != id;
    // Where ids tell the sentences apart, an empty row is just that.
    if (records.rows.empty() || new_id || (row.follows_break && last_id.empty())) {
      records.rows.push_back({.line = row.line});
      records.ids.push_back({new_id ? id : std::string(row.sentence_id)});
    }
    TaggedSentence& sentence = records.rows.back();
    sentence.words.push_back(std::move(row.cells[word]));
    limits::kRecordValues.check(sentence.words.size(), table.file, sentence.line);
    if (tag) sentence.tags.push_back(canonical_label(row.cells[*tag], true));
  }
  if (tag && records.rows.size() == 1 && rows.size() > kTooLongForASentence) {
    fail("{}:{}: no blank line ends a sentence, so the whole file would be one; put one after each",
         table.file, rows.front().line);
  }
  return records;
}

}  // namespace mezzo
