#include "io/text/column_choice.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "io/text/column_profile.h"

namespace mezzo {
namespace {

// The first of each list wins over the rest. Two of the rest in one file are ambiguous.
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

std::span<const std::string_view> label_names(LabelKind kind) {
  if (kind == LabelKind::score) return kScoreNames;
  if (kind == LabelKind::class_set) return kClassSetNames;
  return kLabelNames;
}

// Fills the three roles from ever weaker evidence. No column takes two of them.
class ColumnChooser : private ColumnFinder {
 public:
  ColumnChooser(const Table& table, Labels labels, LabelKind kind)
      : ColumnFinder(table), table_(table), labels_(labels), kind_(kind) {}

  ColumnChoice choose(const TextColumns& chosen, const TextColumns& like) {
    take_flags(chosen);
    needs_pair_ = pair_ || !like.text_pair.empty();
    take_names(like);
    take_usual_names();
    if (!complete()) {
      take_positions(like);
      take_by_content();
    }
    if (!text_) refuse("cannot tell which column holds the text", "--text_column_name");
    if (needs_pair_ && !pair_) {
      refuse("training used pairs of texts, but no column plainly holds the second",
             "--text_pair_column_name");
    }
    if (!complete()) refuse_label();
    const bool reads_label = labels_ == Labels::required;
    const Column label = reads_label ? label_ : std::nullopt;
    return {.text = *text_,
            .text_pair = pair_,
            .label = label,
            .references = {column_reference(table_, text_), column_reference(table_, pair_),
                           column_reference(table_, label)},
            .unread = unread(reads_label ? std::nullopt : label_)};
  }

 private:
  bool complete() const {
    return text_ && (pair_ || !needs_pair_) && (label_ || labels_ == Labels::ignored);
  }

  void take_flags(const TextColumns& chosen) {
    require(text_, chosen.text, "--text_column_name");
    require(pair_, chosen.text_pair, "--text_pair_column_name");
    if (labels_ == Labels::required) {
      require(label_, chosen.label, "--label_column_name");
    } else {
      take(label_, named(chosen.label));
    }
  }

  void take_names(const TextColumns& like) {
    take(text_, named(like.text));
    take(pair_, named(like.text_pair));
    take(label_, named(like.label));
  }

  void take_usual_names() {
    for (const auto& [first, second] : kPairNames) {
      const bool fits = text_ ? needs_pair_ && text_ == named(first) : is_free(named(first));
      if (fits && named(second) && (!pair_ || pair_ == named(second))) {
        take(text_, named(first));
        take(pair_, named(second));
      }
    }
    take(text_, usual(kTextNames));
    take(label_, usual(label_names(kind_)));
  }

  // Positions from the training file hold unless they would put numbers or labels in a text's
  // place.
  void take_positions(const TextColumns& like) {
    const Column label = at(like.label);
    const auto holds_texts = [&](Column column) {
      if (!is_free(column) || profile(*column).numeric()) return false;
      return !label || !profile(*column).more_like_labels_than(profile(*label));
    };
    if (!text_ && !holds_texts(at(like.text))) return;
    if (needs_pair_ && !pair_ && !holds_texts(at(like.text_pair))) return;
    take(text_, at(like.text));
    take(pair_, at(like.text_pair));
    take(label_, label);
  }

  // Applies only when the columns left over are just enough for the roles left over.
  void take_by_content() {
    std::vector<size_t> left = this->left();
    const size_t texts = (text_ ? 0 : 1) + (needs_pair_ && !pair_ ? 1 : 0);
    if (!label_ && left.size() == texts + 1) {
      take(label_, plain_label_column(left));
      std::erase(left, label_);
    }
    if (left.size() != texts) return;
    for (const size_t column : left) {
      if (!profile(column).numeric() && !numbers_rows(column)) take(text_ ? pair_ : text_, column);
    }
  }

  Column plain_label_column(std::span<const size_t> columns) const {
    for (const size_t column : columns) {
      const ColumnProfile& own = profile(column);
      // Without labels to read, it is enough to know that this is not the text.
      if (labels_ == Labels::ignored && (own.numeric() || numbers_rows(column))) return column;
      // Scores need not repeat, as classes do.
      if (kind_ == LabelKind::score && labels_ == Labels::required) {
        if (own.mostly_numeric() && !numbers_rows(column)) return column;
        continue;
      }
      const auto loses = [&](size_t other) {
        return other == column || own.more_like_labels_than(profile(other));
      };
      if (own.could_be_labels() && !numbers_rows(column) && std::ranges::all_of(columns, loses)) {
        return column;
      }
    }
    return std::nullopt;
  }

  [[noreturn]] void refuse_label() const {
    const auto is_binary = [&](size_t column) { return profile(column).is_binary(); };
    if (kind_ == LabelKind::class_set && std::ranges::count_if(left(), is_binary) > 1) {
      refuse_with_advice(
          "one column for each label is not supported",
          R"(Join the names of each record's labels by commas in a column "labels")");
    }
    refuse("cannot tell which column holds the label", "--label_column_name");
  }

  const Table& table_;
  Labels labels_;
  LabelKind kind_;
  bool needs_pair_ = false;
  Column text_;
  Column pair_;
  Column label_;
};

}  // namespace

TableHints text_table_hints(const ColumnRequest& request) {
  const auto& [chosen, labels, like, kind] = request;
  TableHints hints{.may_be_one_column = labels == Labels::ignored && chosen.text_pair.empty() &&
                                        like.text_pair.empty()};
  hints.add_names(kTextNames);
  hints.add_names(label_names(kind));
  for (const auto& [first, second] : kPairNames) hints.add_names(std::array{first, second});
  hints.add_names(std::to_array<std::string_view>(
      {chosen.text, chosen.text_pair, chosen.label, like.text, like.text_pair, like.label}));
  return hints;
}

ColumnChoice choose_columns(const Table& table, const ColumnRequest& request) {
  return ColumnChooser(table, request.labels, request.kind).choose(request.chosen, request.like);
}

bool is_text_name(std::string_view name) {
  return is_one_of(name, kTextNames);
}

}  // namespace mezzo
