#include <algorithm>
#include <format>
#include <utility>

#include "core/fail.h"
#include "io/text/cell.h"
#include "io/text/column_finder.h"
#include "io/text/conll.h"
#include "io/text/label_column.h"
#include "io/text/string_utils.h"
#include "io/text/text_file.h"
#include "mezzo/io/records.h"

namespace mezzo {
namespace {

TableHints sentence_hints(const TextColumns& chosen, Labels labels, const TextColumns& like) {
  TableHints hints{.may_be_one_column = labels == Labels::ignored, .only_texts = true};
  hints.add_names(kWordNames);
  hints.add_names(kSentenceNames);
  hints.add_names(kTagNames);
  hints.add_names(
      std::to_array<std::string_view>({chosen.text, chosen.label, like.text, like.label}));
  return hints;
}

std::pair<size_t, Column> find_columns(ColumnFinder& finder, const TextColumns& chosen,
                                       Labels labels, const TextColumns& like) {
  Column words;
  Column tags;
  finder.require(words, chosen.text, "--text_column_name");
  finder.take(words, finder.named(like.text));
  finder.take(words, finder.usual(kWordNames));
  finder.take(words, finder.usual(kSentenceNames));
  if (labels == Labels::required) {
    finder.require(tags, chosen.label, "--label_column_name");
    finder.take(tags, finder.named(like.label));
    finder.take(tags, finder.usual(kTagNames));
  }
  if (!finder.has_names() && finder.left().size() > 2) {
    finder.take(words, finder.at(like.text));
    if (labels == Labels::required) finder.take(tags, finder.at(like.label));
  }
  std::vector<size_t> left = finder.left();
  std::erase_if(left, [&](size_t column) { return finder.numbers_rows(column); });
  if (!finder.has_names() && !left.empty() && left.size() <= 2) finder.take(words, left.front());
  if (!words) finder.refuse("cannot tell which column holds the words", "--text_column_name");
  if (labels == Labels::ignored) return {*words, std::nullopt};
  std::erase(left, *words);
  if (left.size() == 1) finder.take(tags, left.front());
  if (!tags) finder.refuse("cannot tell which column holds the tags", "--label_column_name");
  return {*words, tags};
}

std::vector<std::string> take_words(Cell cell) {
  if (cell.parse_list()) return cell.take_texts();
  const std::string sentence = cell.take_text();
  std::vector<std::string> words;
  for (const std::string_view word : cell.pieces(sentence, " \t\n")) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

Records<TaggedSentence> sentences_of(Table table, const TextColumns& chosen, Labels labels,
                                     const TextColumns& like) {
  ColumnFinder finder(table);
  const auto [words, tags] = find_columns(finder, chosen, labels, like);
  warn_if_empty(table, words);
  Records<TaggedSentence> records{
      .columns = {.text = column_reference(table, words), .label = column_reference(table, tags)},
      .unread = finder.unread()};
  for (Record& record : table.records) {
    TaggedSentence row{.words = take_words(Cell(table, record, words)), .line = record.line};
    if (tags) {
      Cell cell(table, record, *tags);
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

// The sign of a typing error, or of a word with a space that has lost its tag.
void warn_of_odd_tags(const std::string& file, const std::vector<TaggedSentence>& rows) {
  const auto has_entity = [](const TaggedSentence& row) {
    return std::ranges::any_of(row.tags,
                               [](auto& tag) { return tag != "O" && is_entity_tag(tag); });
  };
  if (std::ranges::none_of(rows, has_entity)) return;
  for (const TaggedSentence& row : rows) {
    if (const auto odd = std::ranges::find_if_not(row.tags, is_entity_tag); odd != row.tags.end()) {
      warn_at(file, row.line,
              std::format(R"(the tag {} of word {} in this sentence counts as a class, although )"
                          R"(the others are "O" or have a prefix such as "B-")",
                          excerpt(*odd), odd - row.tags.begin() + 1));
      return;
    }
  }
}

}  // namespace

Records<TaggedSentence> read_tagged_sentences(const DataFile& file, const TextColumns& chosen,
                                              Labels labels, const TextColumns& like) {
  const std::filesystem::path& path = file.path;
  std::string content = read_text_file(path);
  if (trim(content).empty()) fail("{} is empty", path.string());
  std::vector<std::string_view> lines;
  std::optional<ConllLayout> conll;
  if (!is_json(path, content)) {
    lines = split_lines(content);
    conll = detect_conll(lines,
                         {.text = chosen.text.empty() ? like.text : chosen.text,
                          .label = chosen.label.empty() ? like.label : chosen.label},
                         labels);
  }
  Records<TaggedSentence> records =
      conll ? parse_conll(path.string(), lines, *conll, chosen, labels, like)
            : sentences_of(
                  parse_table(path, std::move(content), sentence_hints(chosen, labels, like)),
                  chosen, labels, like);
  warn_of_odd_tags(path.string(), records.rows);
  return records;
}

}  // namespace mezzo
