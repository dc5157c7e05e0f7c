#include "io/text/column_choice.h"

#include <algorithm>
#include <array>
#include <format>
#include <span>
#include <utility>

#include "core/fail.h"
#include "io/text/column_profile.h"
#include "io/text/string_utils.h"

namespace mezzo {
namespace {

using Column = std::optional<size_t>;

// The first of each list wins over the rest. Two of the rest in one file are ambiguous.
constexpr auto kTextNames = std::to_array<std::string_view>(
    {"text", "sentence", "review", "review_text", "content", "document", "tweet", "comment",
     "comment_text", "message", "body", "utterance", "phrase", "question", "query", "input"});
constexpr auto kLabelNames =
    std::to_array<std::string_view>({"label", "labels", "gold_label", "target", "class", "category",
                                     "sentiment", "polarity", "intent", "topic", "is_duplicate"});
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
constexpr auto kRowNumberNames = std::to_array<std::string_view>({"id", "idx", "index"});
constexpr size_t kMaxListedColumns = 30;

bool is_position(std::string_view reference) {
  return !reference.empty() && reference.find_first_not_of("0123456789") == std::string_view::npos;
}

// Fills the three roles from ever weaker evidence. No column takes two of them.
class ColumnChooser {
 public:
  ColumnChooser(const Table& table, Labels labels) : table_(table), labels_(labels) {}

  ColumnChoice choose(const TextColumns& chosen, const TextColumns& like) {
    take_flags(chosen);
    needs_pair_ = pair_ || !like.text_pair.empty();
    take_names(like);
    take_usual_names();
    if (!complete()) {
      profile_columns();
      take_positions(like);
      take_by_content();
    }
    if (!text_) refuse("cannot tell which column holds the text", "--text_column_name");
    if (needs_pair_ && !pair_) {
      refuse("training used pairs of texts, but no column plainly holds the second",
             "--text_pair_column_name");
    }
    if (!complete()) refuse("cannot tell which column holds the label", "--label_column_name");
    return {*text_, pair_, labels_ == Labels::required ? label_ : std::nullopt};
  }

 private:
  bool complete() const {
    return text_ && (pair_ || !needs_pair_) && (label_ || labels_ == Labels::ignored);
  }
  bool is_free(Column column) const {
    return column && column != text_ && column != pair_ && column != label_;
  }
  void take(Column& role, Column column) {
    if (!role && is_free(column)) role = column;
  }

  void take_flags(const TextColumns& chosen) {
    const auto require = [&](Column& role, const std::string& reference, std::string_view flag) {
      if (reference.empty()) return;
      const Column column = find(reference);
      if (!column) refuse(std::format("there is no column {}", excerpt(reference)), flag);
      if (!is_free(column))
        refuse(std::format("column {} is given twice", excerpt(reference)), flag);
      role = column;
    };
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
    take(label_, usual(kLabelNames));
  }

  // Positions from the training file hold unless they would put numbers or labels in a text's
  // place.
  void take_positions(const TextColumns& like) {
    const Column label = at(like.label);
    const auto holds_texts = [&](Column column) {
      if (!is_free(column) || profiles_[*column].numeric()) return false;
      return !label || !profiles_[*column].more_like_labels_than(profiles_[*label]);
    };
    if (!text_ && !holds_texts(at(like.text))) return;
    if (needs_pair_ && !pair_ && !holds_texts(at(like.text_pair))) return;
    take(text_, at(like.text));
    take(pair_, at(like.text_pair));
    take(label_, label);
  }

  // Applies only when the columns left over are just enough for the roles left over.
  void take_by_content() {
    std::vector<size_t> left;
    for (size_t column = 0; column < profiles_.size(); ++column) {
      if (is_free(column) && (!profiles_[column].empty() || profiles_.size() == 1)) {
        left.push_back(column);
      }
    }
    const size_t texts = (text_ ? 0 : 1) + (needs_pair_ && !pair_ ? 1 : 0);
    if (!label_ && left.size() == texts + 1) {
      label_ = plain_label_column(left);
      std::erase(left, label_);
    }
    if (left.size() != texts) return;
    for (const size_t column : left) {
      if (!profiles_[column].numeric() && !numbers_rows(column))
        take(text_ ? pair_ : text_, column);
    }
  }

  Column plain_label_column(std::span<const size_t> columns) const {
    for (const size_t column : columns) {
      const ColumnProfile& profile = profiles_[column];
      // Without labels to read, it is enough to know that this is not the text.
      if (labels_ == Labels::ignored && (profile.numeric() || numbers_rows(column))) return column;
      const auto loses = [&](size_t other) {
        return other == column || profile.more_like_labels_than(profiles_[other]);
      };
      if (profile.could_be_labels() && !numbers_rows(column) &&
          std::ranges::all_of(columns, loses)) {
        return column;
      }
    }
    return std::nullopt;
  }

  bool numbers_rows(size_t column) const {
    return std::ranges::any_of(kRowNumberNames, [&](std::string_view name) {
      return same_column_name(name, table_.names[column]);
    });
  }

  void profile_columns() {
    for (size_t column = 0; column < table_.names.size(); ++column) {
      std::vector<std::string_view> cells;
      cells.reserve(table_.records.size());
      for (const Record& record : table_.records) cells.emplace_back(record.values[column].text);
      profiles_.emplace_back(cells);
    }
  }

  Column find(std::string_view reference) const {
    return is_position(reference) ? at(reference) : named(reference);
  }

  Column at(std::string_view reference) const {
    const double position = is_position(reference) ? parse_number(reference).value_or(0) : 0;
    if (position < 1 || position > static_cast<double>(table_.names.size())) return std::nullopt;
    return static_cast<size_t>(position) - 1;
  }

  // An exact match settles a choice between, say, "Text" and "text".
  Column named(std::string_view name) const {
    if (name.empty() || is_position(name)) return std::nullopt;
    std::vector<size_t> matches;
    for (size_t column = 0; column < table_.names.size(); ++column) {
      if (same_column_name(table_.names[column], name)) matches.push_back(column);
    }
    if (matches.size() > 1) {
      std::erase_if(matches, [&](size_t column) { return table_.names[column] != name; });
    }
    return matches.size() == 1 ? Column(matches.front()) : std::nullopt;
  }

  Column usual(std::span<const std::string_view> names) const {
    if (const Column first = named(names.front()); is_free(first)) return first;
    Column found;
    for (const std::string_view name : names) {
      if (const Column column = named(name); is_free(column)) {
        if (found) return std::nullopt;
        found = column;
      }
    }
    return found;
  }

  [[noreturn]] void refuse(std::string_view problem, std::string_view flag) const {
    std::string columns;
    const Record& first = table_.records.front();
    for (size_t i = 0; i < std::min(table_.names.size(), kMaxListedColumns); ++i) {
      const std::string& name = table_.names[i];
      columns +=
          std::format("{}{} {}", i > 0 ? ", " : "", i + 1,
                      name.empty() ? std::format("(no name; {})", excerpt(first.values[i].text))
                                   : excerpt(name));
    }
    fail("{}: {}. Its columns are: {}. Pass {} with a name or a position", table_.file, problem,
         columns.empty() ? "none" : columns, flag);
  }

  const Table& table_;
  Labels labels_;
  std::vector<ColumnProfile> profiles_;
  bool needs_pair_ = false;
  Column text_;
  Column pair_;
  Column label_;
};

}  // namespace

TableHints text_table_hints(const TextColumns& chosen, Labels labels, const TextColumns& like) {
  TableHints hints{.may_be_one_column = labels == Labels::ignored && chosen.text_pair.empty() &&
                                        like.text_pair.empty()};
  std::vector<std::string>& names = hints.column_names;
  names.insert(names.end(), kTextNames.begin(), kTextNames.end());
  names.insert(names.end(), kLabelNames.begin(), kLabelNames.end());
  names.insert(names.end(), kRowNumberNames.begin(), kRowNumberNames.end());
  for (const auto& [first, second] : kPairNames) {
    names.emplace_back(first);
    names.emplace_back(second);
  }
  for (const std::string& reference :
       {chosen.text, chosen.text_pair, chosen.label, like.text, like.text_pair, like.label}) {
    if (!reference.empty() && !is_position(reference)) names.push_back(reference);
  }
  return hints;
}

ColumnChoice choose_columns(const Table& table, const TextColumns& chosen, Labels labels,
                            const TextColumns& like) {
  return ColumnChooser(table, labels).choose(chosen, like);
}

std::string column_reference(const Table& table, size_t column) {
  const std::string& name = table.names[column];
  const bool usable =
      !name.empty() && !is_position(name) && std::ranges::count(table.names, name) == 1;
  return usable ? name : std::to_string(column + 1);
}

}  // namespace mezzo
