#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "io/files/json_outline.h"
#include "io/limits.h"
#include "io/strings/string_utils.h"
#include "io/text/tables/table_reader.h"

namespace mezzo {
namespace {

using Kind = Value::Kind;

// Reads consecutive JSON documents. It takes the parser's events because a parsed nlohmann::json
// has lost its line numbers and the spelling of its numbers.
class DocumentReader final : public nlohmann::json::json_sax_t {
 public:
  DocumentReader(std::string file, std::string content, int64_t first_line)
      : file_(std::move(file)), stream_(std::move(content)), line_(first_line) {}

  std::vector<Value> read_all() {
    open_.assign(1, Value{.kind = Kind::list});
    while ((stream_ >> std::ws).good()) {
      stream_.get();
      count_lines();
      stream_.unget();
      nlohmann::json::sax_parse(stream_, this, nlohmann::json::input_format_t::json,
                                /*strict=*/false);
    }
    return std::move(open_.front().items);
  }

  bool null() override { return add({.line = count_lines()}); }
  bool boolean(bool value) override { return add_text(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return add_text(std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return add_text(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return add_text(text); }
  bool string(std::string& text) override { return add_text(std::move(text), /*is_string=*/true); }
  bool binary(binary_t& /*value*/) override { return false; }  // Not in JSON text.
  bool start_object(size_t /*size*/) override { return open(Kind::object); }
  bool start_array(size_t /*size*/) override { return open(Kind::list); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    count_lines();
    open_.back().keys.push_back(std::move(name));
    return true;
  }

  // Names the line of the last good token: a record that was cut short fails only on the next one.
  bool parse_error(size_t /*position*/, const std::string& token,
                   const nlohmann::json::exception& error) override {
    std::string_view cause = error.what();
    cause = cause.substr(0, cause.find("; last read"));
    const size_t dash = cause.find(" - ");
    if (dash != std::string_view::npos) cause.remove_prefix(dash + 3);
    fail("{}:{}: not valid JSON near {}: {:.250}", file_, line_, excerpt(token), cause);
  }

 private:
  // The line of the token just read. Its last byte does not count: a number reads one too many.
  int64_t count_lines() {
    const std::streamoff position = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    const size_t end = std::max<size_t>(counted_, position - 1);
    line_ += std::ranges::count(stream_.view().substr(counted_, end - counted_), '\n');
    counted_ = end;
    return line_;
  }

  bool add(Value value) {
    open_.back().items.push_back(std::move(value));
    return true;
  }

  bool add_text(std::string text, bool is_string = false) {
    return add({.kind = Kind::text,
                .is_string = is_string,
                .line = count_lines(),
                .text = std::move(text)});
  }

  bool open(Kind kind) {
    count_lines();
    limits::kJsonDepth.check(open_.size(), file_, line_);
    open_.push_back({.kind = kind, .line = line_});
    return true;
  }

  bool close() {
    count_lines();
    Value finished = std::move(open_.back());
    open_.pop_back();
    return add(std::move(finished));
  }

  std::string file_;
  std::istringstream stream_;
  std::vector<Value> open_;  // The list of documents, then each unfinished list or object.
  size_t counted_ = 0;
  int64_t line_;
};

// A lone document is a list of records, an object around such a list, or the only record.
std::vector<Value> records_in(const std::string& file, Value document, const TableHints& hints) {
  if (document.kind == Kind::list) return std::move(document.items);
  const auto known_keys = [&](const Value& object) {
    return std::ranges::count_if(object.keys,
                                 [&](const std::string& key) { return hints.is_column_name(key); });
  };
  const int64_t document_keys = known_keys(document);
  std::vector<size_t> lists;
  for (size_t i = 0; i < document.items.size(); ++i) {
    const Value& member = document.items[i];
    const bool is_field = document_keys > 1 && hints.is_column_name(document.keys[i]);
    if (!is_field && member.kind == Kind::list && !member.items.empty() &&
        known_keys(member.items.front()) >= document_keys &&
        (member.items.front().kind == Kind::object || document.items.size() == 1)) {
      lists.push_back(i);
    }
  }
  if (lists.size() > 1) {
    fail("{}: both {} and {} hold a list of records; put each in a file of its own", file,
         excerpt(document.keys[lists[0]]), excerpt(document.keys[lists[1]]));
  }
  if (lists.empty()) return {std::move(document)};
  return std::move(document.items[lists.front()].items);
}

// The columns are counted first, since each record takes memory for all of them.
Table named_table(const std::string& file, std::vector<Value> objects) {
  Table table{.file = file, .has_lists = true};
  std::unordered_map<std::string_view, size_t> columns;
  size_t values = 0;
  for (const Value& object : objects) {
    values += std::max<size_t>(object.keys.size(), 1);
    for (const std::string& key : object.keys) {
      if (columns.try_emplace(key, columns.size()).second) table.names.push_back(key);
      limits::kColumns.check(columns.size(), file, object.line);
    }
  }
  if (const size_t cells = objects.size() * columns.size(); cells > limits::kSmallTableCells) {
    limits::kKeysPerValue.check((cells - 1) / values + 1, file);
  }
  for (Value& object : objects) {
    Record record{.line = object.line, .values = std::vector<Value>(columns.size())};
    for (size_t i = 0; i < object.keys.size(); ++i) {
      Value& value = record.values[columns.at(object.keys[i])];
      if (value.kind != Kind::null) {
        fail("{}:{}: the key {} appears twice", file, record.line, excerpt(object.keys[i]));
      }
      value = std::move(object.items[i]);
    }
    object.items = std::vector<Value>();
    table.records.push_back(std::move(record));
  }
  return table;
}

// A list is a row without names, and a bare value is a row of one.
Table positional_table(const std::string& file, std::vector<Value> rows) {
  Table table{.file = file, .has_lists = true};
  for (Value& row : rows) {
    Record record{.line = row.line};
    record.values = row.kind == Kind::list ? std::move(row.items) : std::vector{std::move(row)};
    limits::kColumns.check(record.values.size(), file, record.line);
    if (table.records.empty()) table.names.resize(record.values.size());
    if (record.values.size() != table.names.size()) {
      fail("{}:{}: expected {} values, as in the first record, but found {}", file, record.line,
           table.names.size(), record.values.size());
    }
    table.records.push_back(std::move(record));
  }
  return table;
}

Table table_of(const std::string& file, std::vector<Value> rows) {
  const bool named = !rows.empty() && rows.front().kind == Kind::object;
  for (const Value& row : rows) {
    if ((row.kind == Kind::object) != named) {
      fail("{}:{}: this record is {} JSON object, unlike the first", file, row.line,
           named ? "not a" : "a");
    }
  }
  return named ? named_table(file, std::move(rows)) : positional_table(file, std::move(rows));
}

// Where the last whole document ends or, in an array of a piece's size, the last whole item.
size_t end_of_documents(std::string_view text, bool is_in_array) {
  io::JsonOutline outline;
  if (is_in_array) outline.next('[');
  size_t document = 0;
  size_t item = 0;
  for (size_t i = 0; i < text.size(); i = outline.skip_text(text, i + 1)) {
    const bool is_comma = outline.next(text[i]) == io::JsonOutline::Mark::comma;
    if (text[i] == '\n' && outline.open().empty()) document = i + 1;
    if (is_comma && outline.open() == "[") item = i + 1;
  }
  return document > 0 || text.size() < kPieceBytes ? document : item;
}

}  // namespace

TablePieces json_pieces(TextStream& text, const TableHints& hints) {
  return [&text, &hints, is_first = true, is_in_array = false]() mutable -> std::optional<Table> {
    std::optional<TextPiece> piece =
        text.take([&](std::string_view held) { return end_of_documents(held, is_in_array); });
    if (!piece) return std::nullopt;
    // A piece of an array is made an array itself.
    const bool may_be_alone = std::exchange(is_first, false) || is_in_array;
    if (is_in_array) piece->text.insert(0, "[");
    is_in_array = !piece->is_last && piece->text.ends_with(',');
    if (is_in_array) piece->text.back() = ']';

    const std::string file = text.file().path.string();
    std::vector<Value> rows =
        DocumentReader(file, std::move(piece->text), piece->first_line).read_all();
    if (rows.size() == 1 && may_be_alone) rows = records_in(file, std::move(rows.front()), hints);
    Table table = table_of(file, std::move(rows));
    table.is_last = piece->is_last;
    return table;
  };
}

Table nested_table(Table table, size_t column) {
  if (table.records.front().values[column].kind != Kind::object) return table;
  std::vector<Value> objects;
  for (Record& record : table.records) {
    Value& object = objects.emplace_back(std::move(record.values[column]));
    if (object.kind != Kind::object) {
      fail("{}:{}: {} is not a JSON object, unlike in the first record", table.file, record.line,
           excerpt(table.names[column]));
    }
    object.line = record.line;
  }
  return named_table(table.file, std::move(objects));
}

}  // namespace mezzo
