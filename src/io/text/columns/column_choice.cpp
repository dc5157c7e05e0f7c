#include "io/text/columns/column_choice.h"

#include <array>
#include <utility>

namespace mezzo {
namespace {

using Need = Role::Need;

constexpr auto kTextNames = std::to_array<std::string_view>(
    {"text", "sentence", "review", "review_text", "content", "document", "tweet", "comment",
     "comment_text", "message", "body", "utterance", "phrase", "question", "query", "input"});
constexpr auto kLabelNames =
    std::to_array<std::string_view>({"label", "labels", "gold_label", "target", "class", "category",
                                     "sentiment", "polarity", "intent", "topic", "is_duplicate"});
constexpr auto kScoreNames = std::to_array<std::string_view>(
    {"label", "labels", "score", "target", "rating", "stars", "value", "similarity",
     "similarity_score", "relatedness_score"});
constexpr auto kClassSetNames =
    std::to_array<std::string_view>({"labels", "label", "tags", "targets", "target", "classes",
                                     "categories", "topics", "emotions"});
constexpr auto kPairNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"text", "text_pair"},
    {"text1", "text2"},
    {"text_1", "text_2"},
    {"text_a", "text_b"},
    {"sentence1", "sentence2"},
    {"sentence_1", "sentence_2"},
    {"sentence_a", "sentence_b"},
    {"premise", "hypothesis"},
    {"question1", "question2"},
    {"question", "sentence"},
    {"question", "passage"},
    {"query", "passage"},
});

Names label_names(LabelKind kind) {
  if (kind == LabelKind::score) return kScoreNames;
  if (kind == LabelKind::class_set) return kClassSetNames;
  return kLabelNames;
}

void take_usual_pair(ColumnFinder& finder, Role& text, Role& pair) {
  for (const auto& [first_name, second_name] : kPairNames) {
    const Column first = finder.named(first_name);
    const Column second = finder.named(second_name);
    const bool fits = text.column ? text.column == first : finder.is_free(first);
    if (!fits || !second || (pair.column ? pair.column != second : !finder.is_free(second)))
      continue;
    // Someone who names the first text alone may or may not mean the pair.
    const bool is_meant = pair.need == Need::required ||
                          (pair.need == Need::on_request && !pair.given && !text.given);
    finder.take(text.column, first);
    if (is_meant) finder.take(pair.column, second);
    if (!pair.column && !pair.suggestion) pair.suggestion = second;
  }
}

}  // namespace

TextRoles::TextRoles(const TextColumns& chosen, Labels labels, const TextColumns& like,
                     LabelKind label_kind)
    : kind(label_kind),
      text{"text", "text_column_name", chosen.text, like.text, kTextNames},
      pair{"second text", "text_pair_column_name", chosen.text_pair, like.text_pair},
      label{"label",           "label_column_name",
            chosen.label,      like.label,
            label_names(kind), kind == LabelKind::score ? Role::Holds::score : Role::Holds::label,
            need_for(labels)} {
  if (!(chosen.text_pair.empty() ? like : chosen).has_pair()) pair.need = Need::on_request;
}

TableHints TextRoles::hints() {
  TableHints hints = hints_for({&text, &pair, &label});
  hints.has_label_sets = kind == LabelKind::class_set;
  for (const auto& [first, second] : kPairNames) {
    hints.usual_names.emplace_back(first);
    hints.usual_names.emplace_back(second);
  }
  return hints;
}

std::vector<std::string> TextRoles::find_in(const Table& table) {
  ColumnFinder finder(table, {&text, &pair, &label});
  take_usual_pair(finder, text, pair);
  finder.take_usual_names();
  finder.take_by_place_or_content();
  // What the user said of the training file holds for another with its column of texts.
  if (text.given && pair.like == TextColumns::kNone) pair.given = true;

  finder.settle();
  return finder.unread();
}

TextColumns TextRoles::references(const Table& table) const {
  const bool declined = pair.given && !pair.column;
  return {column_reference(table, text.column),
          declined ? std::string(TextColumns::kNone) : column_reference(table, pair.column),
          label.need == Need::required ? column_reference(table, label.column) : ""};
}

}  // namespace mezzo
