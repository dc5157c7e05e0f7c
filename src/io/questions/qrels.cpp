#include <array>
#include <format>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "io/questions/retrieval.h"
#include "io/strings/string_utils.h"
#include "io/text/columns/column_finder.h"
#include "io/text/tables/cell.h"
#include "mezzo/core/log.h"

namespace mezzo {
namespace {

// In the order of their first lines. Their passages have only an id, a line and a grade.
std::vector<Query> judged_queries(const DataFile& qrels) {
  constexpr auto kColumns = std::to_array<std::string_view>({"query_id", "corpus_id", "score"});
  TableReader tables(qrels, {.usual_names = {kColumns.begin(), kColumns.end()}});
  const ColumnFinder finder(tables.first(), {});
  std::array<size_t, 3> columns{};
  for (size_t i = 0; i < columns.size(); ++i) {
    const Column found = finder.named(kColumns[i]);
    if (!found)
      finder.refuse("these are not BEIR's qrels", "Name them query-id, corpus-id and score");
    columns[i] = *found;
  }
  std::vector<Query> queries;
  std::unordered_map<std::string, size_t> places;
  while (std::optional<Table> table = tables.next()) {
    for (Record& record : table->records) {
      const auto text = [&](size_t i) { return Cell(*table, record, columns[i]).take_text(); };
      const auto [place, is_new] = places.try_emplace(canonical_id(text(0)), queries.size());
      if (is_new) queries.push_back({.line = record.line, .id = place->first});
      const std::optional<double> grade = parse_number(text(2));
      if (!grade) Cell(*table, record, columns[2]).refuse("is not a number");
      Query& query = queries[place->second];
      (*grade > 0 ? query.positives : query.negatives)
          .push_back({.id = canonical_id(text(1)), .line = record.line, .grade = *grade});
    }
  }
  return queries;
}

void add_texts(std::vector<Query>& judged, const DataFile& qrels, const DataFile& queries) {
  std::unordered_map<std::string_view, Query*> wanted;
  for (Query& query : judged) wanted[query.id] = &query;
  read_pieces(open_texts_to_embed(queries).texts, queries.path.string(),
              [&](RecordPiece<Passage>& piece) {
                for (Passage& row : piece.rows) {
                  if (const auto found = wanted.extract(row.id))
                    found.mapped()->text = std::move(row.text);
                }
              });
  for (const Query& query : judged) {
    if (!wanted.contains(query.id)) continue;
    fail("{}:{}: the query {} is not in {}", qrels.path.string(), query.line, excerpt(query.id),
         queries.path.string());
  }
}

// Gives them their texts. Returns how many the corpus lacks; those go unless `keeps_missing`.
size_t look_up(std::vector<Passage>& passages, const PassageLookup& corpus, bool keeps_missing) {
  std::vector<Passage> found;
  std::vector<Passage> missing;
  for (const Passage& judged : passages) {
    const std::optional<Passage> known = corpus(judged.id);
    Passage& passage = (known ? found : missing).emplace_back(known.value_or(judged));
    passage.line = judged.line;
    passage.grade = judged.grade;
  }
  passages = std::move(found);
  if (keeps_missing) passages.insert(passages.end(), missing.begin(), missing.end());
  return missing.size();
}

}  // namespace

RecordReader<Query> open_qrels(const DataFile& qrels, const DataFile& queries,
                               const PassageLookup& corpus, bool scoring) {
  const auto judged = std::make_shared<std::vector<Query>>(judged_queries(qrels));
  add_texts(*judged, qrels, queries);
  return [=, next = size_t{0}, missing = size_t{0}]() mutable -> std::optional<RecordPiece<Query>> {
    constexpr size_t kPieceQueries = 1000;
    if (next == judged->size()) {
      if (missing > 0 && !scoring) {
        log(LogLevel::warning,
            std::format("{}: {} positives are not in the corpus, and are left out",
                        qrels.path.string(), missing));
      }
      return std::nullopt;
    }
    RecordPiece<Query> piece;
    while (next < judged->size() && piece.rows.size() < kPieceQueries) {
      Query query = std::move((*judged)[next++]);
      missing += look_up(query.positives, corpus, scoring);
      look_up(query.negatives, corpus, /*keeps_missing=*/false);
      if (!query.positives.empty()) piece.rows.push_back(std::move(query));
    }
    return piece;
  };
}

}  // namespace mezzo
