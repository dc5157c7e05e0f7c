#include <algorithm>
#include <format>
#include <utility>

#include "io/strings/string_utils.h"
#include "io/text/columns/column_finder.h"
#include "io/text/labels/label_column.h"
#include "io/text/readers/conll.h"
#include "io/text/tables/cell.h"
#include "io/text/tables/text_file.h"
#include "mezzo/io/records.h"

namespace mezzo {
namespace {

TaggedSentence take_words(Cell cell, int64_t line) {
  if (cell.parse_list()) return {.words = cell.take_texts(), .line = line};
  TaggedSentence row{.line = line, .text = cell.take_text()};
  for (const std::string_view word : cell.pieces(row.text, " \t\n")) {
    if (!word.empty()) row.words.emplace_back(word);
  }
  return row;
}

Records<TaggedSentence> sentences_of(Table table, Role& words, Role& tags) {
  ColumnFinder finder(table, {&words, &tags});
  finder.take_usual_names();
  finder.take(words.column, finder.usual(kSentenceNames));
  if (const std::vector<size_t> left = finder.left(); !finder.has_names() && left.size() == 2) {
    finder.take(words.column, words.like == "2" ? left.back() : left.front());
  }
  if (const std::vector<size_t> left = finder.left(); words.column && left.size() == 1) {
    finder.take(tags.column, left.front());
  }
  finder.take_by_place_or_content();
  words.given = true;  // Other prose is the same sentence, unsplit.
  finder.settle();
  const Column answers = tags.need == Role::Need::required ? tags.column : Column();
  Records<TaggedSentence> records{.columns = {.text = column_reference(table, words.column),
                                              .label = column_reference(table, answers)},
                                  .unread = finder.unread(),
                                  .ids = record_ids(table)};
  for (Record& record : table.records) {
    TaggedSentence row = take_words(Cell(table, record, words), record.line);
    if (answers) {
      Cell cell(table, record, *answers);
      row.tags = cell.take_names(", \t\n");
      for (std::string& tag : row.tags) tag = canonical_label(tag);
      if (row.tags.size() != row.words.size()) {
        cell.refuse(std::format("holds {} tags for {} words", row.tags.size(), row.words.size()));
      }
      if (std::ranges::count(row.tags, "") > 0) cell.refuse("holds an empty tag");
    }
    records.rows.push_back(std::move(row));
  }
  return records;
}

}  // namespace

Records<TaggedSentence> read_tagged_sentences(const DataFile& file, const TextColumns& chosen,
                                              Labels labels, const TextColumns& like) {
  Role words{"words", "text_column_name", chosen.text, like.text, kWordNames};
  Role tags{"tags",    "label_column_name", chosen.label,    like.label,
            kTagNames, Role::Holds::label,  need_for(labels)};
  std::string content = read_text_file(file);
  if (!is_json(file.path, content)) {
    const std::vector<std::string_view> lines = split_lines(content);
    if (const auto layout = detect_conll(file, lines, words, tags)) {
      return parse_conll(file, lines, *layout, words, tags);
    }
  }
  TableHints hints = hints_for({&words, &tags});
  hints.usual_names.insert(hints.usual_names.end(), kSentenceNames.begin(), kSentenceNames.end());
  return sentences_of(parse_table(file, std::move(content), hints), words, tags);
}

}  // namespace mezzo
