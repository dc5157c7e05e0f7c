#include "io/text/columns/column_finder.h"

#include <algorithm>
#include <format>
#include <utility>

#include "base/letter_case.h"
#include "io/strings/string_utils.h"

namespace mezzo {
namespace {

using Need = Role::Need;

// An object, such as a passage, counts as its longest member.
void gather_texts(const Value& value, std::vector<std::string_view>& texts) {
  if (value.items.empty()) {
    texts.emplace_back(value.text);
  } else if (value.kind == Value::Kind::object) {
    const auto size = [](const Value& item) { return item.text.size(); };
    texts.emplace_back(std::ranges::max_element(value.items, {}, size)->text);
  } else {
    for (const Value& item : value.items) gather_texts(item, texts);
  }
}

}  // namespace

TableHints hints_for(const Roles& roles) {
  TableHints hints;
  int required = 0;
  for (const Role* role : roles) {
    hints.usual_names.insert(hints.usual_names.end(), role->usual.begin(), role->usual.end());
    if (role->like != TextColumns::kNone) hints.usual_names.push_back(role->like);
    if (role->chosen != TextColumns::kNone) hints.chosen_names.push_back(role->chosen);
    if (role->need != Need::required) continue;
    required += is_digits(role->chosen) && role->chosen != "1" ? 2 : 1;
  }
  hints.may_be_lines = required == 1;
  return hints;
}

ColumnFinder::ColumnFinder(const Table& table, Roles roles)
    : table_(table),
      roles_(std::move(roles)),
      taken_(table.names.size()),
      profiles_(taken_.size()) {
  for (Role* role : roles_) {
    const std::string& chosen = role->chosen;
    role->given = !chosen.empty();
    if (!role->given || role->need == Need::on_request || role->need == Need::impossible) continue;
    const Column column = is_digits(chosen) ? at(chosen) : named(chosen);
    if (!is_free(column) && role->need == Need::required) {
      bad_option_ = column ? std::format("column {} is given twice", excerpt(chosen))
                           : std::format("there is no column {}", excerpt(chosen));
    }
    if (role->need == Need::required || !is_digits(chosen)) take(role->column, column);
    if (!role->column) role->like = chosen;
  }
  for (Role* role : roles_) {
    if (role->need == Need::on_request || role->need == Need::impossible) continue;
    take(role->column, named(role->like));
    role->given = role->column.has_value();
  }
}

void ColumnFinder::take_usual_names() {
  for (Role* role : roles_) take(role->column, usual(role->usual));
}

void ColumnFinder::take_by_place_or_content() {
  take_positions();
  const Roles texts = open_roles(/*of_texts=*/true);
  const auto required = static_cast<size_t>(std::ranges::count(texts, Need::required, &Role::need));
  for (Role* answer : open_roles(/*of_texts=*/false)) {
    const std::vector<size_t> columns = left();
    for (const size_t column : columns) {
      const auto loses = [&](size_t other) {
        return other == column || !could_answer(*answer, other) ||
               (answer->holds == Role::Holds::label &&
                profile(column).more_like_labels_than(profile(other)));
      };
      if (columns.size() == required + 1 && could_answer(*answer, column) &&
          std::ranges::all_of(columns, loses)) {
        take(answer->column, column);
      }
    }
  }
  std::vector<size_t> columns = texts_left();
  if (columns.size() > texts.size()) {
    std::erase_if(columns, [&](size_t column) { return !profile(column).mostly_phrases(); });
  }
  // The order of two names, such as "de" and "en", says nothing of their roles.
  if (columns.size() < required || columns.size() > texts.size()) return;
  if (columns.size() > 1 && has_names()) return;
  for (size_t i = 0; i < columns.size(); ++i) take(texts[i]->column, columns[i]);
}

// They hold unless they would put ids, numbers or labels in a text's place, or prose in a label's.
void ColumnFinder::take_positions() {
  const Roles texts = open_roles(/*of_texts=*/true);
  const Roles answers = open_roles(/*of_texts=*/false);
  Column answer = answers.empty() ? Column() : at(answers.front()->like);
  if (answer && is_prose(*answer) && !profile(*answer).holds_classes() &&
      (answers.front()->need == Need::ignored || left().size() > texts.size() + 1)) {
    answer.reset();
  }
  const auto fits = [&](const Role* role) {
    const Column column = at(role->like);
    if (!column) return role->need == Need::ignored;
    return std::ranges::count(texts_left(), *column) > 0 &&
           !(answer && profile(*column).more_like_labels_than(profile(*answer)));
  };
  if (!std::ranges::all_of(texts, fits)) return;
  for (Role* role : texts) {
    take(role->column, at(role->like));
    role->given = role->column.has_value();
  }
  if (answer) take(answers.front()->column, answer);
}

Roles ColumnFinder::open_roles(bool of_texts) const {
  Roles open = roles_;
  std::erase_if(open, [&](const Role* role) {
    return role->column || (role->holds == Role::Holds::text) != of_texts ||
           role->need == Need::on_request || role->need == Need::impossible;
  });
  return open;
}

// Scores need not repeat, as classes do.
bool ColumnFinder::could_answer(const Role& role, size_t column) const {
  const ColumnProfile& own = profile(column);
  if (role.holds == Role::Holds::score) return own.mostly_numeric();
  return own.could_be_labels() && (!is_prose(column) || own.holds_classes());
}

// Sentences, or phrases about as long as the texts that are read. A named constant is metadata.
bool ColumnFinder::is_prose(size_t column) const {
  const std::string name = ascii_lower(table_.names[column]);
  if (name.starts_with("label") || name.ends_with("_parse")) return false;
  if (table_.records.front().values[column].kind == Value::Kind::object) return false;
  const ColumnProfile& own = profile(column);
  const Column text = roles_.front()->column;
  const bool is_constant = text && has_names() && own.distinct() == 1 && own.filled() > 1;
  if (!own.mostly_phrases() || is_constant) return false;
  return own.mean_words() >= 3 ||
         (text && own.mean_words() > 1 && 2 * own.mean_words() > profile(*text).mean_words());
}

// An exact match settles a choice between, say, "Text" and "text".
Column ColumnFinder::named(std::string_view reference) const {
  if (reference.empty() || is_digits(reference)) return std::nullopt;
  std::vector<size_t> matches;
  for (size_t column = 0; column < table_.names.size(); ++column) {
    if (same_column_name(table_.names[column], reference)) matches.push_back(column);
  }
  if (matches.size() > 1) {
    std::erase_if(matches, [&](size_t column) { return table_.names[column] != reference; });
  }
  return matches.size() == 1 ? Column(matches.front()) : std::nullopt;
}

Column ColumnFinder::at(std::string_view reference) const {
  const double position = is_digits(reference) ? parse_number(reference).value_or(0) : 0;
  if (position < 1 || position > static_cast<double>(table_.names.size())) return std::nullopt;
  return static_cast<size_t>(position) - 1;
}

Column ColumnFinder::usual(Names names) const {
  Column found;
  for (const std::string_view name : names) {
    const Column column = named(name);
    if (!is_free(column)) continue;
    if (name == names.front()) return column;
    if (std::exchange(found, column)) return std::nullopt;
  }
  return found;
}

void ColumnFinder::take(Column& role, Column column) {
  if (role || !column || taken_[*column]) return;
  role = column;
  taken_[*column] = true;
}

// Under no name, pandas numbers the rows, and a spreadsheet keeps stray cells beside a few of them.
std::vector<size_t> ColumnFinder::left() const {
  std::vector<size_t> columns;
  const bool is_named = has_names();
  for (size_t column = 0; column < taken_.size(); ++column) {
    const std::string& name = table_.names[column];
    if (taken_[column] || is_id_name(name)) continue;
    const ColumnProfile& own = profile(column);
    const bool is_stray = is_named && (name.empty() || name.starts_with("Unnamed: ")) &&
                          (column == 0 ? own.numeric() : 2 * own.filled() <= table_.records.size());
    if (taken_.size() == 1 || !(own.empty() || is_stray)) columns.push_back(column);
  }
  return columns;
}

std::vector<size_t> ColumnFinder::texts_left() const {
  std::vector<size_t> columns = left();
  std::erase_if(columns, [&](size_t column) {
    return taken_.size() > 1 && (profile(column).numeric() || profile(column).mostly_codes());
  });
  return columns;
}

std::vector<size_t> ColumnFinder::prose_left() const {
  std::vector<size_t> columns = left();
  std::erase_if(columns, [&](size_t column) {
    return !is_prose(column) && std::ranges::count(roles_, column, &Role::suggestion) == 0;
  });
  return columns;
}

std::vector<std::string> ColumnFinder::unread() const {
  std::vector<std::string> references;
  for (size_t column = 0; column < taken_.size(); ++column) {
    const auto ignores = [&](const Role* role) {
      return role->need == Need::ignored && role->column == column;
    };
    const std::string& name = table_.names[column];
    if (!taken_[column] || std::ranges::any_of(roles_, ignores)) {
      references.push_back(name.empty() || is_digits(name) ? std::to_string(column + 1) : name);
    }
  }
  return references;
}

bool ColumnFinder::has_names() const {
  return !std::ranges::all_of(
      table_.names, [](const std::string& name) { return name.empty() || is_digits(name); });
}

const ColumnProfile& ColumnFinder::profile(size_t column) const {
  std::optional<ColumnProfile>& made = profiles_[column];
  if (made) return *made;
  std::vector<std::string_view> cells;
  for (const Record& record : table_.records) gather_texts(record.values[column], cells);
  return made.emplace(cells);
}

std::string column_reference(const Table& table, Column column) {
  if (!column) return "";
  const std::string& name = table.names[*column];
  const bool usable = !name.empty() && !is_digits(name) && name != TextColumns::kNone &&
                      std::ranges::count(table.names, name) == 1;
  return usable ? name : std::to_string(*column + 1);
}

}  // namespace mezzo
