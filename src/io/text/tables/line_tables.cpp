// The formats in which each line is a record, and has no cells: prose, and fastText's.

#include <algorithm>
#include <utility>

#include "io/strings/string_utils.h"
#include "io/text/tables/table_reader.h"

namespace mezzo {
namespace {

constexpr std::string_view kLabelMark = "__label__";

Value text_value(std::string_view text, int64_t line) {
  return {.kind = Value::Kind::text, .is_string = true, .line = line, .text = std::string(text)};
}

// `values_of` makes a record of each line that is not blank.
template <class ValuesOf>
TablePieces line_pieces(TextStream& text, std::vector<std::string> names,
                        const ValuesOf& values_of) {
  return [&text, names = std::move(names), values_of]() -> std::optional<Table> {
    const std::optional<TextPiece> piece = text.take(end_of_lines);
    if (!piece) return std::nullopt;
    Table table{.file = text.file().path.string(), .names = names, .is_last = piece->is_last};
    int64_t number = piece->first_line;
    for (std::string_view rest = piece->text; !rest.empty(); ++number) {
      const std::string_view line = trim(pop_piece(rest, "\n"));
      if (!line.empty()) table.records.push_back({number, values_of(line, number)});
    }
    return table;
  };
}

}  // namespace

TablePieces prose_pieces(TextStream& text) {
  return line_pieces(text, {""}, [](std::string_view line, int64_t number) {
    return std::vector{text_value(line, number)};
  });
}

// A table's cell may hold such a label too.
bool is_fasttext(std::string_view start) {
  const std::string_view line = pop_piece(start = trim(start), "\n");
  if (line.starts_with(kLabelMark)) {
    const size_t end = line.find_first_of(" \t,;|");
    return end != std::string_view::npos && (line[end] == ' ' || line[end] == '\t');
  }
  const size_t last = line.rfind(' ');
  return last != std::string_view::npos && last > 0 &&
         line.substr(last + 1).starts_with(kLabelMark) && line[last - 1] != ',';
}

// As in fastText, a label is any word that starts with the mark.
TablePieces fasttext_pieces(TextStream& text, const TableHints& hints) {
  const bool has_sets = hints.has_label_sets;
  const std::string file = text.file().path.string();
  const auto values_of = [has_sets, file](std::string_view line, int64_t number) {
    Value words = text_value("", number);
    Value labels{.kind = Value::Kind::list, .line = number};
    while (!line.empty()) {
      const std::string_view word = line.substr(0, line.find_first_of(" \t"));
      const std::string_view spaced = line.substr(0, word.size() + 1);
      line.remove_prefix(spaced.size());
      if (!word.starts_with(kLabelMark)) {
        words.text += spaced;
        continue;
      }
      labels.items.push_back(text_value(word.substr(kLabelMark.size()), number));
      limits::kRecordValues.check(labels.items.size(), file, number);
    }
    words.text = std::string(trim(words.text));
    if (!has_sets && labels.items.size() < 2)
      labels = labels.items.empty() ? Value() : Value(labels.items.front());
    return std::vector{std::move(words), std::move(labels)};
  };
  return line_pieces(text, {"text", "label"}, values_of);
}

}  // namespace mezzo
