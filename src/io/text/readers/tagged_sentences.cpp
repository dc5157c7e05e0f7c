#include <algorithm>
#include <format>
#include <utility>

#include "base/fail.h"
#include "io/strings/string_utils.h"
#include "io/text/columns/column_finder.h"
#include "io/text/labels/label_column.h"
#include "io/text/labels/stated_classes.h"
#include "io/text/readers/conll.h"
#include "io/text/readers/record_reader.h"
#include "io/text/tables/cell.h"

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

Column tag_column(const Role& tags) {
  return tags.need == Role::Need::required ? tags.column : Column();
}

// Gives the roles their columns.
Records<TaggedSentence> find_sentence_columns(const Table& table, Role& words, Role& tags) {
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
  return {.columns = {.text = column_reference(table, words.column),
                      .label = column_reference(table, tag_column(tags))},
          .unread = finder.unread()};
}

Records<TaggedSentence> sentences_of(Table& table, const DataFile& file, const Role& words,
                                     Column answers, Records<TaggedSentence> records) {
  records.ids = record_ids(table);
  if (answers) records.class_names = name_classes(table, *answers, file);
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

// Each file is one piece.
RecordReader<TaggedSentence> conll_reader(const std::shared_ptr<Shards>& shards, const Role& words,
                                          const Role& tags) {
  return [=, is_open = true]() mutable -> std::optional<RecordPiece<TaggedSentence>> {
    if (!std::exchange(is_open, false) && !shards->next()) return std::nullopt;
    const DataFile& file = shards->file();
    const std::string content = shards->text() != nullptr ? shards->text()->take_all() : "";
    const std::vector<std::string_view> lines = split_lines(content);
    const auto layout = content.empty() ? std::nullopt : detect_conll(file, lines, words, tags);
    if (!layout)
      fail("{} does not have one word a line throughout, as the data begins", file.path.string());
    Role own_words = words;
    Role own_tags = tags;
    return {{parse_conll(file, lines, *layout, own_words, own_tags),
             shards->are_several() ? file.path.string() : ""}};
  };
}

}  // namespace

RecordReader<TaggedSentence> open_tagged_sentences(const DataFile& file, const TextColumns& chosen,
                                                   Labels labels, const TextColumns& like) {
  Role words{"words", "text_column_name", chosen.text, like.text, kWordNames};
  Role tags{"tags",    "label_column_name", chosen.label,    like.label,
            kTagNames, Role::Holds::label,  need_for(labels)};
  auto shards = std::make_unique<Shards>(file);
  if (const TextStream* text = shards->text();
      text != nullptr && !text->is_json() &&
      detect_conll(text->file(), split_lines(text->start()), words, tags)) {
    return conll_reader(std::move(shards), words, tags);
  }
  TableHints hints = hints_for({&words, &tags});
  hints.usual_names.insert(hints.usual_names.end(), kSentenceNames.begin(), kSentenceNames.end());
  const auto tables = std::make_shared<TableReader>(std::move(shards), hints);
  const Records<TaggedSentence> about = find_sentence_columns(tables->first(), words, tags);
  return reader_of<TaggedSentence>(tables, [=](Table& table) {
    return sentences_of(table, file, words, tag_column(tags), about);
  });
}

Records<TaggedSentence> read_tagged_sentences(const DataFile& file, const TextColumns& chosen,
                                              Labels labels, const TextColumns& like) {
  return read_all(open_tagged_sentences(file, chosen, labels, like), file);
}

}  // namespace mezzo
