#include "io/text/tables/table.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "base/fail.h"
#include "base/letter_case.h"
#include "io/strings/string_utils.h"
#include "mezzo/core/log.h"

namespace mezzo {
namespace {

constexpr auto kRecordIdNames =
    std::to_array<std::string_view>({"id", "_id", "uid", "guid", "uuid", "idx", "index"});
// "Text" and "label" in other languages. They show a header, and the content gives the roles.
constexpr auto kTranslatedNames = std::to_array<std::string_view>(
    {"texto", "texte",  "testo",     "tekst",     "satz",      "frase",     "текст",
     "Текст", "文本",   "テキスト",  "etiqueta",  "étiquette", "etichetta", "klasse",
     "clase", "classe", "kategorie", "categoria", "метка",     "Метка",     "класс",
     "Класс", "标签",   "类别",      "ラベル"});

bool holds_name(const std::vector<std::string>& names, std::string_view name) {
  return !trim(name).empty() && !is_digits(name) &&
         std::ranges::any_of(names, [&](auto& one) { return same_column_name(one, name); });
}

}  // namespace

bool TableHints::is_chosen(std::string_view name) const {
  return holds_name(chosen_names, name);
}

bool TableHints::is_column_name(std::string_view name) const {
  return is_id_name(name) || is_chosen(name) || holds_name(usual_names, name) ||
         is_one_of(name, kTranslatedNames);
}

void conform_columns(Table& table, const std::vector<std::string>& names, const TableHints& hints) {
  if (table.names == names) return;
  const auto is_unnamed = [](const auto& all) {
    return std::ranges::all_of(all, &std::string::empty);
  };
  const int64_t line = table.records.front().line;
  // For each of `names`, its column here; past the end if it has none.
  std::vector<size_t> sources;
  sources.reserve(names.size());
  for (const std::string& name : names) {
    sources.push_back(std::ranges::find(table.names, name) - table.names.begin());
  }
  if (is_unnamed(names) || is_unnamed(table.names) ||
      std::ranges::count(sources, table.names.size()) == std::ssize(names)) {
    fail("{}:{}: these records do not have the columns of the first ones; give all the same",
         table.file, line);
  }
  for (const std::string& name : table.names) {
    if (std::ranges::count(names, name) > 0 || !hints.is_column_name(name)) continue;
    fail(
        "{}:{}: from about here on, records have {}, which the first ones lack; give it to all, as "
        "null if need be",
        table.file, line, excerpt(name));
  }
  for (Record& record : table.records) {
    std::vector<Value> values(names.size());
    for (size_t column = 0; column < names.size(); ++column) {
      if (sources[column] < table.names.size())
        values[column] = std::move(record.values[sources[column]]);
    }
    record.values = std::move(values);
  }
  table.names = names;
}

std::vector<RecordId> record_ids(const Table& table, Names names) {
  for (const std::string_view name : names.empty() ? Names(kRecordIdNames) : names) {
    const auto column =
        std::ranges::find_if(table.names, [&](auto& one) { return same_column_name(one, name); });
    if (column == table.names.end()) continue;
    std::vector<RecordId> ids;
    for (const Record& record : table.records) {
      const Value& id = record.values[column - table.names.begin()];
      ids.push_back({id.text, table.has_lists && !id.is_string && parse_number(id.text)});
    }
    return ids;
  }
  return names.empty() ? std::vector<RecordId>() : record_ids(table);
}

void note_at(const std::string& file, int64_t line, std::string_view message) {
  log(LogLevel::info, std::format("{}:{}: {}", file, line, message));
}

bool same_column_name(std::string_view a, std::string_view b) {
  const auto canonical = [](char c) { return c == ' ' || c == '-' ? '_' : ascii_lower(c); };
  return std::ranges::equal(trim(a), trim(b), {}, canonical, canonical);
}

bool is_one_of(std::string_view name, Names names) {
  return std::ranges::any_of(names, [&](auto one) { return same_column_name(one, name); });
}

bool is_id_name(std::string_view name) {
  return is_one_of(name, kRecordIdNames);
}

}  // namespace mezzo
