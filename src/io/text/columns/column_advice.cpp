// The half of ColumnFinder that stops, and says which options would settle a file.

#include <algorithm>
#include <cctype>
#include <format>
#include <tuple>

#include "base/fail.h"
#include "base/join.h"
#include "io/strings/string_utils.h"
#include "io/text/columns/column_finder.h"
#include "mezzo/core/log.h"

namespace mezzo {
namespace {

constexpr size_t kMaxListedColumns = 30;

// A name that needs no quotes in a shell, or else the position.
std::string as_argument(const Table& table, size_t column, bool by_position) {
  constexpr size_t kMaxBytes = 64;
  const std::string name = column_reference(table, column);
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const bool by_name =
      !by_position && name.size() <= kMaxBytes && std::ranges::all_of(name, is_plain);
  return by_name ? name : std::to_string(column + 1);
}

std::string listed(const Table& table, const std::vector<size_t>& columns) {
  constexpr size_t kShown = 5;
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const size_t column : columns) names.push_back(as_argument(table, column, false));
  return (names.size() > 1 ? "columns " : "column ") + join(names, kShown);
}

}  // namespace

void ColumnFinder::settle(std::string_view remark) {
  std::string problem = open_problem();
  if (problem.empty() && table_.doubtful_header == 0) return;
  std::string advice;
  Role& first = *roles_.front();
  take(first.column, first.suggestion);
  for (Role* role : open_roles(/*of_texts=*/false)) advice += propose_answer(*role);
  advice += propose_texts();
  if (!remark.empty()) advice += std::format("{}. ", remark);
  if (table_.doubtful_header == 0) refuse(problem, advice + "Pass" + choices(false));
  refuse("cannot tell whether this line is a header or a record",
         message("{}For a record, pass @header=false{} and for a header, @header=true{}", advice,
                 choices(true), choices(false)));
}

std::string ColumnFinder::open_problem() const {
  if (!bad_option_.empty()) return bad_option_;
  bool all_given = true;
  bool declined = false;
  for (const Role* role : roles_) {
    if (role->need == Role::Need::ignored) continue;
    if (role->need == Role::Need::required && !role->column) {
      return std::format("cannot tell which column holds the {}", role->noun);
    }
    if (role->holds != Role::Holds::text) continue;
    all_given = all_given && role->given;
    declined = declined || (role->given && !role->column);
    const auto is_empty = [&](const Record& record) {
      return record.values[*role->column].text.empty() &&
             record.values[*role->column].items.empty();
    };
    if (role->column && table_.records.size() > 1 &&
        std::ranges::all_of(table_.records, is_empty)) {
      refuse(std::format("{} is empty in every record", listed(table_, {*role->column})),
             std::format("Fill it in, or name another with {}", option_name(role->option)));
    }
  }
  if (all_given || declined) return "";
  const std::vector<size_t> prose = prose_left();
  return prose.empty() ? ""
                       : std::format("the prose in {} would be left out", listed(table_, prose));
}

// Fills the role with its likeliest column, and returns a sentence on any others.
std::string ColumnFinder::propose_answer(Role& role) {
  if (role.need == Role::Need::ignored) return "";
  std::vector<size_t> columns = left();
  std::erase_if(columns, [&](size_t column) { return !could_answer(role, column); });
  if (columns.empty()) return "";
  const auto doubts = [&](size_t column) {
    const ColumnProfile& own = profile(column);
    return std::tuple(!is_one_of(table_.names[column], role.usual), own.distinct() == 1,
                      own.has_fractions() != (role.holds == Role::Holds::score),
                      own.mostly_phrases(), own.distinct(), own.bytes());
  };
  take(role.column, role.suggestion);
  take(role.column, std::ranges::min(columns, {}, doubts));
  std::erase(columns, role.column);
  if (columns.empty()) return "";
  return std::format("The {} could also be in {}. ", role.noun, listed(table_, columns));
}

// Fills the open roles with the first prose, or else the longest texts, and says what becomes of
// the other prose.
std::string ColumnFinder::propose_texts() {
  Roles open = open_roles(/*of_texts=*/true);
  std::erase_if(open, [](const Role* role) { return role->need == Role::Need::ignored; });
  const auto pair = std::ranges::find(roles_, Role::Need::on_request, &Role::need);
  std::vector<size_t> columns = prose_left();
  const auto is_single = [&](size_t column) {
    return table_.records.front().values[column].kind == Value::Kind::text;
  };
  const bool trained_on_one = roles_.front()->given && !roles_.front()->like.empty();
  const bool offers_pair = !trained_on_one && pair != roles_.end() && !(*pair)->column &&
                           !(*pair)->given && columns.size() > open.size() &&
                           std::ranges::all_of(columns, is_single);
  if (offers_pair) open.push_back(*pair);
  if (columns.size() < open.size()) {
    columns = texts_left();
    std::ranges::stable_sort(columns, std::greater(),
                             [&](size_t one) { return profile(one).bytes(); });
  }
  columns.resize(std::min(columns.size(), open.size()));
  std::ranges::sort(columns);
  for (size_t i = 0; i < columns.size(); ++i) take(open[i]->column, columns[i]);

  std::string remarks;
  if (offers_pair) {
    remarks = std::format("For single texts, give none in place of the second, {}. ",
                          listed(table_, {columns.back()}));
  } else if (columns.size() > 1) {
    remarks =
        std::format("The {} and the {} may be the other way round. ", open[0]->noun, open[1]->noun);
  }
  if (const std::vector<size_t> prose = prose_left(); !prose.empty()) {
    remarks += std::format("These choices leave out {}. ", listed(table_, prose));
  }
  return remarks;
}

std::string ColumnFinder::choices(bool by_position) const {
  std::string text;
  for (const Role* role : roles_) {
    if (role->need == Role::Need::ignored || role->option.empty()) continue;
    if (role->column) {
      text += ' ' + option_name(role->option, as_argument(table_, *role->column, by_position));
    } else if (role->need == Role::Need::required) {
      text += ' ' + option_name(role->option, "COLUMN");
    } else if (!prose_left().empty()) {
      text += ' ' + option_name(role->option, TextColumns::kNone);
    }
  }
  return text;
}

void ColumnFinder::refuse(std::string_view problem, std::string_view advice) const {
  const Record& first = table_.records.front();
  std::vector<std::string> columns;
  for (size_t i = 0; i < table_.names.size(); ++i) {
    const std::string& name = table_.names[i];
    columns.push_back(name.empty()
                          ? std::format("{} (no name; {})", i + 1, excerpt(first.values[i].text))
                          : std::format("{} {}", i + 1, excerpt(name)));
  }
  fail("{}:{}: {}. Its columns are: {}. {}", table_.file,
       table_.doubtful_header > 0 ? table_.doubtful_header : first.line, problem,
       columns.empty() ? "none" : join(columns, kMaxListedColumns), advice);
}

}  // namespace mezzo
