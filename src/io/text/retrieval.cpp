#include <algorithm>
#include <array>
#include <format>
#include <unordered_map>
#include <utility>

#include "core/fail.h"
#include "core/letter_case.h"
#include "io/text/cell.h"
#include "io/text/column_finder.h"
#include "io/text/string_utils.h"
#include "io/text/table.h"
#include "io/text/texts_to_embed.h"
#include "mezzo/io/records.h"

namespace mezzo {
namespace {

using Kind = Value::Kind;

constexpr auto kQueryNames =
    std::to_array<std::string_view>({"query", "query_text", "question", "anchor", "claim"});
constexpr auto kPositiveNames = std::to_array<std::string_view>(
    {"positive_passages", "positive_passage", "positive_ctxs", "positives", "positive", "pos"});
constexpr auto kPassageNames =
    std::to_array<std::string_view>({"text", "passage", "document", "context", "contents",
                                     "content", "body", "abstract", "answer"});
constexpr auto kNegativeNames = std::to_array<std::string_view>(
    {"negative_passages", "negative_passage", "negative_ctxs", "hard_negative_ctxs", "negatives",
     "hard_negatives", "negative", "hard_negative", "neg"});
constexpr auto kIdNames =
    std::to_array<std::string_view>({"docid", "doc_id", "passage_id", "pid", "_id", "id"});
constexpr auto kPassageIdNames = std::span(kIdNames).first<4>();  // The rest may be a query's.
constexpr auto kRelevanceNames =
    std::to_array<std::string_view>({"label", "relevance", "relevant", "score"});

TableHints retrieval_hints(const TextColumns& chosen, const TextColumns& like, bool one_column) {
  TableHints hints{.may_be_one_column = one_column, .only_texts = true};
  hints.add_names(kQueryNames);
  hints.add_names(kPositiveNames);
  hints.add_names(kPassageNames);
  hints.add_names(kNegativeNames);
  hints.add_names(kIdNames);
  hints.add_names(std::to_array<std::string_view>(
      {"title", chosen.text, chosen.text_pair, like.text, like.text_pair}));
  return hints;
}

// Also "negative_1", "negative_2" and so on.
bool is_negative_name(std::string_view name) {
  name = name.substr(0, name.find_last_not_of("0123456789_ ") + 1);
  return is_one_of(name, kNegativeNames);
}

std::string take_optional_text(const Table& table, Record& record, Column column) {
  if (!column || record.values[*column].kind == Kind::null) return "";
  return Cell(table, record, *column).take_text();
}

// pandas may write the id 7 as 7.0 in one file and not in the other.
std::string canonical_id(std::string_view id) {
  id = trim(id);
  if (id.ends_with(".0") && is_digits(id.substr(0, id.size() - 2))) id.remove_suffix(2);
  return std::string(id);
}

Passage passage_from(Value item, const Cell& cell) {
  if (item.kind == Kind::text) return {.text = std::move(item.text), .line = item.line};
  const auto member = [&](std::span<const std::string_view> names) -> std::optional<std::string> {
    for (const std::string_view name : names) {
      for (size_t i = 0; i < item.keys.size(); ++i) {
        if (item.items[i].kind == Kind::text && same_column_name(item.keys[i], name)) {
          return std::move(item.items[i].text);
        }
      }
    }
    return std::nullopt;
  };
  std::optional<std::string> text = member(kPassageNames);
  if (!text) cell.refuse(R"(holds a passage that is neither a text nor an object with a "text")");
  return {.id = canonical_id(member(kIdNames).value_or("")),
          .title = member(std::array{std::string_view("title")}).value_or(""),
          .text = std::move(*text),
          .line = item.line};
}

// A list of passages or a single one. A missing value has none.
std::vector<Passage> take_passages(const Table& table, Record& record, size_t column) {
  Cell cell(table, record, column);
  Value& value = record.values[column];
  if (value.kind == Kind::null) return {};
  if (value.text.starts_with("[{") && value.text.ends_with("}]")) {
    cell.refuse("holds a list of objects written out as a text; save the file as JSON Lines");
  }
  if (!cell.parse_list()) return {passage_from(std::move(value), cell)};
  std::vector<Passage> passages;
  passages.reserve(value.items.size());
  for (Value& item : value.items) passages.push_back(passage_from(std::move(item), cell));
  return passages;
}

std::vector<Passage> take_negatives(const Table& table, Record& record,
                                    std::span<const Column> columns) {
  std::vector<Passage> negatives;
  for (const Column column : columns) {
    if (!column) continue;
    for (Passage& passage : take_passages(table, record, *column)) {
      const bool is_empty_cell = passage.text.empty() && passage.title.empty();
      if (!is_empty_cell) negatives.push_back(std::move(passage));
    }
  }
  return negatives;
}

struct QueryColumns {
  Column query;
  Column positive;
  Column id;  // Of a positive that is a plain text, like `title`.
  Column title;
  std::vector<Column> negatives;
};

QueryColumns find_query_columns(ColumnFinder& finder, const Table& table, const TextColumns& chosen,
                                const TextColumns& like) {
  QueryColumns columns;
  auto& [query, positive, id, title, negatives] = columns;
  finder.require(query, chosen.text, "--text_column_name");
  finder.require(positive, chosen.text_pair, "--text_pair_column_name");
  finder.take(query, finder.named(like.text));
  finder.take(positive, finder.named(like.text_pair));
  finder.take(query, finder.usual(kQueryNames));
  finder.take(positive, finder.usual(kPositiveNames));
  finder.take(positive, finder.usual(kPassageNames));
  for (size_t column = 0; column < table.names.size(); ++column) {
    if (finder.is_free(column) && is_negative_name(table.names[column])) {
      finder.take(negatives.emplace_back(), column);
    }
  }
  if (!finder.has_names()) {
    finder.take(query, finder.at(like.text));
    finder.take(positive, finder.at(like.text_pair));
    // Query, passage, negatives. A column of single words would be ids, and put that in doubt.
    const std::vector<size_t> left = finder.texts_left();
    const auto has_phrases = [&](size_t column) { return finder.profile(column).mostly_phrases(); };
    if ((!query && left.size() == 2) || std::ranges::all_of(left, has_phrases)) {
      for (const size_t column : left) {
        finder.take(query, column);
        finder.take(positive, column);
        if (finder.is_free(column)) finder.take(negatives.emplace_back(), column);
      }
    }
  }
  finder.take(id, finder.usual(kPassageIdNames));
  finder.take(title, finder.named("title"));
  return columns;
}

// Pairs that are graded 0 would be trained on as positives.
void refuse_irrelevant_pairs(const ColumnFinder& finder, Table& table) {
  for (const size_t column : finder.left()) {
    const bool grades = finder.has_names() ? is_one_of(table.names[column], kRelevanceNames)
                                           : finder.profile(column).is_binary();
    if (!grades) continue;
    for (Record& record : table.records) {
      const std::string grade = ascii_lower(trim(record.values[column].text));
      if (parse_number(grade).value_or(1) <= 0 || grade == "false" || grade == "0,0") {
        Cell(table, record, column)
            .refuse(
                "marks the passage as not relevant, but each record's passage counts as a "
                "positive; remove such records, or move their passages to a column \"negative\"");
      }
    }
  }
}

struct PassageColumns {
  Column id;
  Column title;
  Column text;
};

// Without a header: an id if the first column has no phrases, then the text and any title.
void find_by_content(ColumnFinder& finder, PassageColumns& columns) {
  std::vector<size_t> left = finder.left();
  if (left.size() > (columns.text ? 0 : 1) && !finder.profile(left.front()).mostly_phrases()) {
    finder.take(columns.id, left.front());
  }
  left = finder.left();
  if (columns.text) return;
  if (left.size() == 1) finder.take(columns.text, left.front());
  if (left.size() != 2 || !columns.id) return;
  const auto bytes = [&](size_t column) { return finder.profile(column).bytes(); };
  std::ranges::sort(left, {}, bytes);
  if (2 * bytes(left.front()) > bytes(left.back())) return;
  finder.take(columns.title, left.front());
  finder.take(columns.text, left.back());
}

void find_passage_columns(ColumnFinder& finder, PassageColumns& columns) {
  finder.take(columns.text, finder.usual(kPassageNames));
  for (const std::string_view name : kIdNames) finder.take(columns.id, finder.named(name));
  finder.take(columns.title, finder.named("title"));
  if (!finder.has_names()) find_by_content(finder, columns);
  if (const std::vector<size_t> left = finder.texts_left(); left.size() == 1) {
    finder.take(columns.text, left.front());
  }
}

std::vector<Passage> take_rows(Table& table, Column id, Column title, size_t text) {
  warn_if_empty(table, text);
  std::vector<Passage> rows;
  rows.reserve(table.records.size());
  for (Record& record : table.records) {
    rows.push_back({.id = canonical_id(take_optional_text(table, record, id)),
                    .title = take_optional_text(table, record, title),
                    .text = Cell(table, record, text).take_text(),
                    .line = record.line});
  }
  return rows;
}

void check_ids(const std::string& file, const std::vector<Passage>& passages) {
  std::unordered_map<std::string_view, int64_t> lines;
  for (const Passage& passage : passages) {
    if (passage.id.empty()) fail("{}:{}: this passage has no id; give it one", file, passage.line);
    if (const auto [first, is_new] = lines.try_emplace(passage.id, passage.line); !is_new) {
      fail("{}:{}: the id {} is on line {} too; give each passage its own", file, passage.line,
           excerpt(passage.id), first->second);
    }
  }
}

}  // namespace

Records<Query> read_queries(const DataFile& file, const TextColumns& chosen,
                            const TextColumns& like) {
  const std::filesystem::path& path = file.path;
  Table table = read_table(path, retrieval_hints(chosen, like, /*one_column=*/false));
  ColumnFinder finder(table);
  const auto [query, positive, id, title, negatives] =
      find_query_columns(finder, table, chosen, like);
  if (!query) finder.refuse("cannot tell which column holds the query", "--text_column_name");
  if (!positive) {
    finder.refuse("cannot tell which column holds the passages", "--text_pair_column_name");
  }
  refuse_irrelevant_pairs(finder, table);
  warn_if_empty(table, *query);
  warn_if_empty(table, *positive);

  Records<Query> records{.columns = {.text = column_reference(table, query),
                                     .text_pair = column_reference(table, positive)},
                         .unread = finder.unread()};
  for (Record& record : table.records) {
    Query row{.text = Cell(table, record, *query).take_text(),
              .positives = take_passages(table, record, *positive),
              .line = record.line};
    if (row.positives.empty()) {
      Cell(table, record, *positive).refuse("holds no passage; add one or remove the record");
    }
    if (Passage& only = row.positives.front(); row.positives.size() == 1) {
      if (only.id.empty()) only.id = canonical_id(take_optional_text(table, record, id));
      if (only.title.empty()) only.title = take_optional_text(table, record, title);
    }
    row.negatives = take_negatives(table, record, negatives);
    records.rows.push_back(std::move(row));
  }
  return records;
}

std::vector<Passage> read_corpus(const DataFile& file) {
  const std::filesystem::path& path = file.path;
  Table table = read_table(path, retrieval_hints({}, {}, /*one_column=*/true));
  ColumnFinder finder(table);
  PassageColumns columns;
  find_passage_columns(finder, columns);
  if (!columns.text) {
    finder.refuse_with_advice("cannot tell which column holds the passage",
                              R"(Name them "docid", "title" and "text")");
  }
  std::vector<Passage> passages = take_rows(table, columns.id, columns.title, *columns.text);
  if (columns.id) check_ids(table.file, passages);
  return passages;
}

TextsToEmbed read_texts_to_embed(const DataFile& file, const TextColumns& chosen,
                                 const TextColumns& like) {
  const std::filesystem::path& path = file.path;
  Table table = read_table(path, retrieval_hints(chosen, like, /*one_column=*/true));
  ColumnFinder finder(table);
  PassageColumns columns;
  auto& [id, title, text] = columns;
  finder.require(text, chosen.text, "--text_column_name");
  finder.take(text, finder.named(like.text));
  finder.take(text, finder.usual(kQueryNames));
  if (!text && !finder.has_names()) {  // The training file's own form, or pairs.
    const std::vector<size_t> left = finder.texts_left();
    const auto has_phrases = [&](size_t column) { return finder.profile(column).mostly_phrases(); };
    if (left.size() > 1 && left.size() == table.names.size() &&
        std::ranges::all_of(left, has_phrases)) {
      finder.take(text, finder.at(like.text));
      finder.take(text, left.front());
    }
  }

  TextsToEmbed result;
  const bool names_passages =
      text && is_one_of(table.names[*text], kPassageNames) && text != finder.named(like.text);
  if (text && !names_passages) {
    result.kind = TextsToEmbed::Kind::queries;
  } else {
    finder.take(text, finder.named(like.text_pair));
    find_passage_columns(finder, columns);
  }
  if (!text) finder.refuse("cannot tell which column holds the text", "--text_column_name");
  const std::string& name = table.names[*text];
  if (result.kind == TextsToEmbed::Kind::unknown &&
      (title || text == finder.named(like.text_pair) ||
       (id && is_one_of(table.names[*id], kPassageIdNames)) ||
       is_one_of(name, std::span(kPassageNames).subspan<1>()))) {
    result.kind = TextsToEmbed::Kind::passages;
  }
  result.texts = {.columns = {.text = column_reference(table, text)}, .unread = finder.unread()};
  result.texts.rows = take_rows(table, id, title, *text);
  return result;
}

}  // namespace mezzo
