#include <algorithm>
#include <array>
#include <format>
#include <iterator>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "base/letter_case.h"
#include "io/questions/retrieval.h"
#include "io/strings/string_utils.h"
#include "io/text/columns/column_finder.h"
#include "io/text/tables/cell.h"
#include "mezzo/io/records.h"

namespace mezzo {
namespace {

using Kind = Value::Kind;

constexpr auto kIdNames =
    std::to_array<std::string_view>({"docid", "doc_id", "passage_id", "pid", "_id", "id"});
constexpr auto kPassageIdNames = std::span(kIdNames).first<4>();  // The rest may be a query's.
constexpr auto kQueryIdNames = std::to_array<std::string_view>({"query_id", "qid", "_id", "id"});
constexpr auto kRelevanceNames =
    std::to_array<std::string_view>({"label", "relevance", "relevant", "score"});

std::shared_ptr<TableReader> open_retrieval_tables(const DataFile& file, const Roles& roles,
                                                   std::string_view other_name = "") {
  TableHints hints = hints_for(roles);
  for (const Names names : std::to_array<Names>(
           {kQueryNames, kPositiveNames, kPassageNames, kNegativeNames, kIdNames})) {
    hints.usual_names.insert(hints.usual_names.end(), names.begin(), names.end());
  }
  hints.usual_names.emplace_back("title");
  hints.usual_names.emplace_back(other_name);
  return std::make_shared<TableReader>(file, hints);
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

Passage passage_from(Value item, const Cell& cell) {
  if (item.kind == Kind::text) return {.text = std::move(item.text), .line = item.line};
  const auto member = [&](Names names) -> std::optional<std::string> {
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
std::vector<Passage> take_passages(const Table& table, Record& record, Column column) {
  if (!column || record.values[*column].kind == Kind::null) return {};
  Cell cell(table, record, *column);
  Value& value = record.values[*column];
  if (value.text.starts_with("[{") && value.text.ends_with("}]")) {
    cell.refuse("holds a list of objects written out as a text; save the file as JSON Lines");
  }
  if (!cell.parse_list()) return {passage_from(std::move(value), cell)};
  std::vector<Passage> passages;
  passages.reserve(value.items.size());
  for (Value& item : value.items) passages.push_back(passage_from(std::move(item), cell));
  return passages;
}

// Takes the columns that are named for negatives. Tevatron's `answers` are taken too, to no use.
std::vector<Column> take_negative_columns(ColumnFinder& finder, const Table& table) {
  std::vector<Column> negatives;
  for (size_t column = 0; column < table.names.size(); ++column) {
    if (finder.is_free(column) && is_negative_name(table.names[column])) {
      finder.take(negatives.emplace_back(), column);
    }
  }
  Column answers;
  finder.take(answers, finder.named("answers"));
  return negatives;
}

// Tevatron's newer records, qrels and MS MARCO's triples only point into a corpus.
bool holds_passage_ids(const ColumnFinder& finder, const Table& table, Column column) {
  if (!column || is_one_of(table.names[*column], kQueryIdNames)) return false;
  const std::string name = ascii_lower(table.names[*column]);
  const Value& first = table.records.front().values[*column];
  const Value& passage =
      first.kind == Kind::list && !first.items.empty() ? first.items.front() : first;
  if (passage.kind == Kind::object) return false;
  return finder.profile(*column).mostly_codes() || name.ends_with("_ids") ||
         name.ends_with("docids") || (name.ends_with("_id") && !finder.profile(*column).empty());
}

[[noreturn]] void refuse_passage_ids(const ColumnFinder& finder, const Table& table,
                                     Column column) {
  finder.refuse(
      std::format("column {} holds ids and not passages", excerpt(column_reference(table, column))),
      R"(Put each passage itself in its record, as {"docid": "7", "text": "..."}. Or name the )" +
          message(
              R"(columns "positive" and "negative", and for @task=retrieval pass @corpus_file)"));
}

std::vector<size_t> grade_columns(const ColumnFinder& finder, const Table& table) {
  std::vector<size_t> columns = finder.left();
  std::erase_if(columns, [&](size_t column) {
    return finder.has_names() ? !is_one_of(table.names[column], kRelevanceNames)
                              : !finder.profile(column).is_binary();
  });
  return columns;
}

// A pair that is graded 0 would be trained on as a positive.
void refuse_irrelevant_pair(const Table& table, Record& record, size_t column) {
  const std::string grade = ascii_lower(trim(record.values[column].text));
  if (parse_number(grade).value_or(1) > 0 && grade != "false" && grade != "0,0") return;
  Cell(table, record, column)
      .refuse(
          "marks the passage as not relevant, but each record's passage counts as a "
          "positive; remove such records, or move their passages to a column \"negative\"");
}

struct PassageColumns {
  Column id;
  Column title;
};

// Without a header: an id if the first column has no phrases, then the text and any title.
PassageColumns find_passage_columns(ColumnFinder& finder, Role& text) {
  PassageColumns columns;
  finder.take(text.column, finder.usual(kPassageNames));
  for (const std::string_view name : kIdNames) finder.take(columns.id, finder.named(name));
  finder.take(columns.title, finder.named("title"));
  if (std::vector<size_t> left = finder.left(); !finder.has_names()) {
    if (left.size() > (text.column ? 0 : 1) && !finder.profile(left.front()).mostly_phrases()) {
      finder.take(columns.id, left.front());
    }
    const auto bytes = [&](size_t column) { return finder.profile(column).bytes(); };
    left = finder.left();
    std::ranges::sort(left, {}, bytes);
    if (left.size() == 2 && columns.id && !text.column &&
        2 * bytes(left.front()) <= bytes(left.back())) {
      finder.take(columns.title, left.front());
      finder.take(text.column, left.back());
    }
  }
  finder.take_by_place_or_content();
  return columns;
}

struct QueryColumns {
  PassageColumns parts;  // The others of a positive that is a plain text.
  std::vector<Column> negatives;
  std::vector<Column> of_ids;
  std::vector<size_t> grades;
};

QueryColumns find_query_columns(ColumnFinder& finder, const Table& table, Role& query,
                                Role& positive, bool has_corpus) {
  finder.take_usual_names();
  finder.take(positive.column, finder.usual(kPassageNames));
  std::vector<Column> negatives = take_negative_columns(finder, table);
  PassageColumns parts;
  finder.take(parts.id, finder.usual(kPassageIdNames));
  finder.take(parts.title, finder.named("title"));
  if (!finder.has_names()) {  // Query, passage, negatives.
    finder.take_by_place_or_content();
    for (const size_t column : finder.texts_left()) {
      if (!finder.profile(column).mostly_phrases()) continue;
      finder.take(query.column, column);
      finder.take(positive.column, column);
      if (finder.is_free(column)) finder.take(negatives.emplace_back(), column);
    }
  }
  std::vector<Column> of_ids{positive.column};
  of_ids.insert(of_ids.end(), negatives.begin(), negatives.end());
  std::erase_if(of_ids, [&](Column column) { return !holds_passage_ids(finder, table, column); });
  if (!of_ids.empty() && !has_corpus) refuse_passage_ids(finder, table, of_ids.front());
  if (!positive.column && std::ssize(finder.prose_left()) < (query.column ? 1 : 2)) {
    for (const size_t column : finder.left()) {
      if (holds_passage_ids(finder, table, column)) refuse_passage_ids(finder, table, column);
    }
  }
  // A column of negatives may be empty at first.
  if (std::ranges::count(of_ids, positive.column) > 0) {
    std::ranges::copy_if(negatives, std::back_inserter(of_ids),
                         [&](Column column) { return finder.profile(*column).empty(); });
  }
  finder.settle(negatives.empty() ? R"(Negatives are read from columns named "negative")" : "");
  return {parts, negatives, of_ids, grade_columns(finder, table)};
}

std::vector<Passage> take_rows(Table& table, const PassageColumns& columns, const Role& text) {
  std::vector<Passage> rows;
  rows.reserve(table.records.size());
  for (Record& record : table.records) {
    rows.push_back({.id = canonical_id(take_optional_text(table, record, columns.id)),
                    .title = take_optional_text(table, record, columns.title),
                    .text = Cell(table, record, text).take_text(),
                    .line = record.line});
  }
  return rows;
}

Query take_query(const Table& table, Record& record, const Role& query, const Role& positive,
                 const QueryColumns& columns, const PassageLookup& corpus) {
  const auto passages_in = [&](Column column) {
    std::vector<Passage> passages = take_passages(table, record, column);
    if (std::ranges::count(columns.of_ids, column) == 0) return passages;
    std::erase_if(passages, [](const Passage& one) { return one.text.empty(); });
    for (Passage& passage : passages) {
      std::optional<Passage> found = corpus(canonical_id(passage.text));
      if (!found) {
        Cell(table, record, column.value_or(0))
            .refuse(message("holds the id {}, which is not in the @corpus_file",
                            excerpt(passage.text)));
      }
      passage = *std::move(found);
      passage.line = record.line;
    }
    return passages;
  };
  for (const size_t column : columns.grades) refuse_irrelevant_pair(table, record, column);
  Query row{.text = Cell(table, record, query).take_text(),
            .positives = passages_in(positive.column),
            .line = record.line};
  if (row.positives.empty()) {
    Cell(table, record, positive).refuse("holds no passage; add one or remove the record");
  }
  if (Passage& only = row.positives.front(); row.positives.size() == 1) {
    if (only.id.empty())
      only.id = canonical_id(take_optional_text(table, record, columns.parts.id));
    if (only.title.empty()) only.title = take_optional_text(table, record, columns.parts.title);
  }
  for (const Column column : columns.negatives) {
    std::ranges::move(passages_in(column), std::back_inserter(row.negatives));
  }
  std::erase_if(row.negatives,
                [](const Passage& one) { return one.text.empty() && one.title.empty(); });
  return row;
}

}  // namespace

std::string canonical_id(std::string_view id) {
  id = trim(id);
  if (id.ends_with(".0") && is_digits(id.substr(0, id.size() - 2))) id.remove_suffix(2);
  return std::string(id);
}

RecordReader<Query> open_queries(const DataFile& file, const TextColumns& chosen,
                                 const TextColumns& like, const PassageLookup& corpus) {
  Role query{.chosen = chosen.text, .like = like.text};
  Role positive{.chosen = chosen.text_pair, .like = like.text_pair};
  return queries_in(open_retrieval_tables(file, {&query, &positive}), chosen, like, corpus);
}

RecordReader<Query> queries_in(const std::shared_ptr<TableReader>& tables,
                               const TextColumns& chosen, const TextColumns& like,
                               const PassageLookup& corpus) {
  Role query{"query", "text_column_name", chosen.text, like.text, kQueryNames};
  Role positive{"passages", "text_pair_column_name", chosen.text_pair, like.text_pair,
                kPositiveNames};
  const Table& first = tables->first();
  ColumnFinder finder(first, {&query, &positive});
  const QueryColumns columns =
      find_query_columns(finder, first, query, positive, corpus != nullptr);
  const Records<Query> about{
      .columns = {column_reference(first, query.column), column_reference(first, positive.column)},
      .unread = finder.unread()};
  return reader_of<Query>(tables, [=](Table& table) {
    Records<Query> records = about;
    records.ids = record_ids(table, kQueryIdNames);
    for (Record& record : table.records) {
      Query row = take_query(table, record, query, positive, columns, corpus);
      if (!records.ids.empty()) row.id = canonical_id(records.ids[records.rows.size()].text);
      records.rows.push_back(std::move(row));
    }
    return records;
  });
}

Records<Query> read_queries(const DataFile& file, const TextColumns& chosen,
                            const TextColumns& like) {
  return read_all(open_queries(file, chosen, like, {}), file);
}

RecordReader<Passage> open_corpus(const DataFile& file) {
  Role text{"passage"};
  const auto tables = open_retrieval_tables(file, {&text});
  const Table& table = tables->first();
  ColumnFinder finder(table, {&text});
  const PassageColumns columns = find_passage_columns(finder, text);
  // With these three names, BEIR and Tevatron say what a passage is.
  text.given = columns.id && columns.title && text.column == finder.named("text");
  const bool has_more = !finder.prose_left().empty();
  if (!text.column || (has_more && !text.given)) {
    finder.refuse("cannot tell which columns make up a passage",
                  R"(Name them "docid", "title" and "text", or remove any other prose)");
  }
  finder.settle();
  if (has_more) note_at(table.file, table.records[0].line, "a passage is its title and text alone");
  return reader_of<Passage>(tables, [columns, text](Table& piece) {
    Records<Passage> records{.rows = take_rows(piece, columns, text)};
    const auto nameless = std::ranges::find_if(records.rows, &std::string::empty, &Passage::id);
    if (columns.id && nameless != records.rows.end()) {
      fail("{}:{}: this passage has no id; give it one", piece.file, nameless->line);
    }
    return records;
  });
}

std::vector<Passage> read_corpus(const DataFile& file) {
  std::vector<Passage> passages = read_all(open_corpus(file), file).rows;
  std::unordered_map<std::string_view, int64_t> lines;
  for (const Passage& passage : passages) {
    const auto [first, is_new] = lines.try_emplace(passage.id, passage.line);
    if (!is_new && !passage.id.empty())
      fail("{}:{}: the id {} is on line {} too; give each passage its own", file.path.string(),
           passage.line, excerpt(passage.id), first->second);
  }
  return passages;
}

TextsToEmbed open_texts_to_embed(const DataFile& file, const TextColumns& chosen,
                                 const TextColumns& like) {
  Role text{"text", "text_column_name", chosen.text, like.text, kQueryNames};
  const auto tables = open_retrieval_tables(file, {&text}, like.text_pair);
  const Table& table = tables->first();
  ColumnFinder finder(table, {&text});
  finder.take_usual_names();
  // The training file's own form.
  if (!finder.has_names() && finder.texts_left().size() == table.names.size() &&
      table.names.size() > 1) {
    finder.take(text.column, finder.at(like.text));
  }

  TextsToEmbed result;
  PassageColumns columns;
  const auto is_named = [&](Column column, Names names) {
    return column && is_one_of(table.names[*column], names);
  };
  if (text.column &&
      (!is_named(text.column, kPassageNames) || text.column == finder.named(like.text))) {
    result.kind = TextsToEmbed::Kind::queries;
    text.given = true;  // The other prose is their passages.
    for (const std::string_view name : kQueryIdNames) finder.take(columns.id, finder.named(name));
    if (!finder.has_names() && text.column != 0 && finder.profile(0).mostly_codes())
      finder.take(columns.id, 0);
  } else {
    finder.take(text.column, finder.named(like.text_pair));
    const bool is_positive = text.column && text.column == finder.named(like.text_pair);
    text.like.clear();
    columns = find_passage_columns(finder, text);
    if (is_positive || columns.title || is_named(columns.id, kPassageIdNames) ||
        is_named(text.column, std::span(kPassageNames).subspan<1>())) {
      result.kind = TextsToEmbed::Kind::passages;
    }
  }
  finder.settle();
  const Records<Passage> about{.columns = {.text = column_reference(table, text.column)},
                               .unread = finder.unread()};
  result.texts = reader_of<Passage>(tables, [about, columns, text](Table& piece) {
    Records<Passage> records = about;
    records.rows = take_rows(piece, columns, text);
    for (const Passage& passage : records.rows) records.ids.push_back({passage.id});
    return records;
  });
  return result;
}

}  // namespace mezzo
