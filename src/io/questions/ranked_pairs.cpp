#include <algorithm>
#include <array>
#include <utility>

#include "base/letter_case.h"
#include "io/questions/question_readers.h"
#include "io/questions/retrieval.h"
#include "io/strings/string_utils.h"
#include "io/text/columns/column_choice.h"

namespace mezzo {
namespace {

constexpr auto kGradeNames = std::to_array<std::string_view>(
    {"label", "labels", "relevance", "relevant", "score", "target"});

// True and False are the grades 1 and 0.
void number_truths(Table& table, std::string_view chosen) {
  for (size_t column = 0; column < table.names.size(); ++column) {
    const std::string& name = table.names[column];
    if (chosen.empty() ? !is_one_of(name, kGradeNames) : !same_column_name(name, chosen)) continue;
    for (Record& record : table.records) {
      std::string& grade = record.values[column].text;
      if (const std::string word = ascii_lower(trim(grade)); word == "true" || word == "false")
        grade = word == "true" ? "1" : "0";
    }
  }
}

Records<ScoredText> pairs_of(Records<Query>& queries) {
  Records<ScoredText> pairs{.columns = std::move(queries.columns),
                            .unread = std::move(queries.unread)};
  for (size_t row = 0; row < queries.rows.size(); ++row) {
    const Query& query = queries.rows[row];
    const auto add = [&](const Passage& passage, double score) {
      const std::string text =
          std::string(trim(passage.title)).append(" ").append(trim(passage.text));
      pairs.rows.push_back({query.text, std::string(trim(text)), score, query.line});
      if (!queries.ids.empty()) pairs.ids.push_back(queries.ids[row]);
    };
    for (const Passage& passage : query.positives) add(passage, 1);
    for (const Passage& passage : query.negatives) add(passage, 0);
  }
  return pairs;
}

}  // namespace

RecordReader<ScoredText> open_ranked_pairs(const DataFile& file, const TextColumns& chosen,
                                           Labels labels, const TextColumns& like) {
  TextRoles roles(chosen, labels, like, LabelKind::score);
  if (roles.pair.need == Role::Need::on_request) roles.pair.need = Role::Need::required;
  roles.text.usual = kQueryNames;
  roles.pair.usual = kPassageNames;
  roles.label.usual = kGradeNames;
  TableHints hints = roles.hints();
  for (const Names names : {Names(kPositiveNames), Names(kNegativeNames)}) {
    hints.usual_names.insert(hints.usual_names.end(), names.begin(), names.end());
  }
  const auto tables = std::make_shared<TableReader>(file, hints);
  const auto holds_passages = [](const std::string& name) {
    return is_one_of(name, kPositiveNames) || is_one_of(name, kNegativeNames);
  };
  if (chosen.label.empty() && std::ranges::any_of(tables->first().names, holds_passages)) {
    return converted<ScoredText>(queries_in(tables, chosen, {}, {}), pairs_of);
  }
  return open_scored_texts(tables, file, roles,
                           [chosen](Table& table) { number_truths(table, chosen.label); });
}

Records<ScoredText> read_ranked_pairs(const DataFile& file, const TextColumns& chosen,
                                      Labels labels, const TextColumns& like) {
  return read_all(open_ranked_pairs(file, chosen, labels, like), file);
}

}  // namespace mezzo
