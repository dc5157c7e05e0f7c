#include <algorithm>
#include <utility>

#include "io/strings/string_utils.h"
#include "io/text/columns/column_choice.h"
#include "io/text/readers/retrieval.h"
#include "io/text/tables/text_file.h"

namespace mezzo {
namespace {

Records<ScoredText> pairs_of(Records<Query> queries) {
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

Records<ScoredText> read_ranked_pairs(const DataFile& file, const TextColumns& chosen,
                                      Labels labels, const TextColumns& like) {
  TextRoles roles(chosen, labels, like, LabelKind::score);
  TableHints hints = roles.hints();
  hints.usual_names.insert(hints.usual_names.end(), positive_names().begin(),
                           positive_names().end());
  Table table = parse_table(file, read_text_file(file), hints);
  const auto holds_positives = [](const std::string& name) {
    return is_one_of(name, positive_names());
  };
  if (chosen.label.empty() && std::ranges::any_of(table.names, holds_positives)) {
    return pairs_of(queries_in(std::move(table), chosen, {}));
  }
  if (roles.pair.need == Role::Need::on_request) roles.pair.need = Role::Need::required;
  return scored_texts_in(std::move(table), file, roles);
}

}  // namespace mezzo
