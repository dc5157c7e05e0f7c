#include <algorithm>
#include <map>
#include <utility>

#include "base/letter_case.h"
#include "io/limits.h"
#include "io/strings/string_utils.h"
#include "io/text/readers/conll.h"

namespace mezzo {
namespace {

using Lines = std::span<const std::string_view>;
using Cells = std::vector<std::string>;

constexpr size_t kSampleLines = 1000;
constexpr size_t kMaxTitleLines = 20;
// Paragraphs with this many sentences do not have them all of one length.
constexpr size_t kTooRegularForProse = 8;
// Rarest in a word or a sentence first, which settles ties.
constexpr std::string_view kSeparators = "\t;|, ";

bool holds(std::string_view text, std::string_view characters) {
  return text.find_first_of(characters) != std::string_view::npos;
}

std::vector<std::string_view> sample_of(Lines lines) {
  std::vector<std::string_view> sample;
  for (const std::string_view line : lines) {
    if (sample.size() == kSampleLines) break;
    const bool blank = line.find_first_not_of(kSeparators) == std::string_view::npos;
    if (!blank && !is_conll_comment(line) && !line.starts_with("-DOCSTART-"))
      sample.push_back(line);
  }
  return sample;
}

// Between tabs and spaces a quote is a word, unless the file shows that it was saved with quoting.
bool is_quoted(Lines lines, char separator) {
  if (holds(";|,", {&separator, 1})) return true;
  bool shows_quoting = false;
  for (const std::string_view line : lines) {
    if (!holds(line, "\"")) continue;
    for (std::string_view rest = line; !rest.empty();) {
      const std::string_view cell = pop_piece(rest, separator == ' ' ? " \t" : "\t");
      if (!holds(cell, "\"")) continue;
      if (cell.size() < 2 || !cell.starts_with('"') || !cell.ends_with('"')) return false;
      shows_quoting = shows_quoting || cell.find(R"("")", 1) < cell.size() - 2;
    }
  }
  return shows_quoting ||
         mostly(sample_of(lines), [](std::string_view line) { return line.ends_with('"'); });
}

char commonest_separator(Lines sample) {
  char best = kNoSeparator;
  int64_t most = std::ssize(sample) / 2;
  for (const char separator : kSeparators) {
    const std::string marks = separator == ' ' ? " \t" : std::string(1, separator);
    const int64_t count = std::ranges::count_if(
        sample, [&](std::string_view line) { return holds(trim(line), marks); });
    if (count > most) {
      best = separator;
      most = count;
    }
    if (best == '\t') break;
  }
  return best;
}

// The column of the words, if `cells` name it and another column.
std::optional<size_t> word_column(const Cells& cells, const Role& words, const Role& tags) {
  const auto find = [&](const Role& role) {
    const std::string& own = role.chosen.empty() ? role.like : role.chosen;
    return std::ranges::find_if(cells, [&](const std::string& cell) {
      return is_one_of(cell, role.usual) ||
             (!own.empty() && !is_digits(own) && same_column_name(cell, own));
    });
  };
  auto word = find(words);
  if (word == cells.end()) word = find({.usual = kSentenceNames});
  const bool numbered = tags.need == Role::Need::ignored && cells.size() > 1 &&
                        (cells.front().empty() || is_id_name(cells.front()) ||
                         ascii_lower(cells.front()).starts_with("sent"));
  if (word == cells.end() || (!numbered && find(tags) == cells.end())) return std::nullopt;
  return word - cells.begin();
}

std::vector<Cells> rows_of(Lines lines, const ConllLayout& layout) {
  std::vector<Cells> rows;
  for (const std::string_view line : sample_of(lines)) {
    if (Cells cells = layout.cells(line); !cells.empty()) rows.push_back(std::move(cells));
  }
  return rows;
}

size_t commonest_width(const std::vector<Cells>& rows) {
  std::map<size_t, int> counts{{1, 0}};
  for (const Cells& row : rows) ++counts[row.size()];
  const auto rank = [](const auto& entry) { return std::pair(entry.second, entry.first > 1); };
  return std::ranges::max_element(counts, {}, rank)->first;
}

bool is_sentence(std::string_view cell) {
  return holds(cell, " ") || cell.starts_with("['") || cell.starts_with("[\"");
}

// Tells "EU NNP B-ORG" from "EU rejects call" in a file that need not have tags.
bool shows_tags(Lines lines, const std::vector<Cells>& rows, size_t width) {
  if (mostly(rows, [](const Cells& row) { return std::ranges::any_of(row, is_entity_tag); }))
    return true;
  if (std::ranges::any_of(rows, [&](auto& row) { return row.size() != width; })) return false;
  const auto ends_in_code = [](const Cells& row) {
    const std::string& last = row.back();
    return !holds(last, "abcdefghijklmnopqrstuvwxyz") &&
           (is_numeric(last) || last == "_" || ascii_lower(last) != last);
  };
  const bool has_breaks = std::ranges::count(lines.first(lines.size() - 1), "") > 0;
  return (has_breaks && rows.size() >= kTooRegularForProse) ||
         (rows.size() > 1 && mostly(rows, ends_in_code));
}

}  // namespace

std::vector<std::string> ConllLayout::cells(std::string_view line) const {
  char mark = separator;
  if (mark == ' ' && holds(trim(line), "\t")) mark = '\t';
  if (mark == '\t' && !holds(trim(line), "\t") &&
      is_entity_tag(trim(line).substr(trim(line).rfind(' ') + 1)) && holds(trim(line), " ")) {
    mark = ' ';
  }
  Cells cells;
  if (quoted && mark != ' ') {
    std::vector<Row> rows = split_rows(line, mark, /*quoting=*/true);
    if (!rows.empty()) cells = std::move(rows.front().cells);
  } else {
    for (const std::string_view piece : split(line, {&mark, 1}, limits::kColumns.most)) {
      if (mark != ' ' || !trim(piece).empty()) cells.emplace_back(trim(piece));
    }
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::optional<ConllLayout> detect_conll(const DataFile& file, Lines lines, const Role& words,
                                        const Role& tags) {
  for (size_t i = 0; file.header != false && i < std::min(lines.size(), kMaxTitleLines); ++i) {
    for (const char separator : kSeparators) {
      ConllLayout layout{.separator = separator, .quoted = true, .header = i};
      const Cells header = layout.cells(lines[i]);
      const std::optional<size_t> word = word_column(header, words, tags);
      if (!word) continue;
      layout.width = header.size();
      layout.quoted = is_quoted(lines, separator);
      const std::vector<Cells> rows = rows_of(lines.subspan(i + 1), layout);
      // Names among the words of a sentence make no header.
      if (separator == ' ' && commonest_width(rows) != layout.width) continue;
      const auto has_sentence = [&](const Cells& row) {
        return *word < row.size() && is_sentence(row[*word]);
      };
      return mostly(rows, has_sentence) ? std::nullopt : std::optional(layout);
    }
  }

  ConllLayout layout{.separator = commonest_separator(sample_of(lines))};
  layout.quoted = is_quoted(lines, layout.separator);
  const std::vector<Cells> rows = rows_of(lines, layout);
  layout.width = commonest_width(rows);
  const auto has_sentence = [](const Cells& row) {
    return is_sentence(row.front()) || is_sentence(row.back());
  };
  if (mostly(rows, has_sentence)) return std::nullopt;
  const bool may_be_prose = tags.need == Role::Need::ignored && layout.separator != '\t';
  if (may_be_prose && layout.width > 1 && !shows_tags(lines, rows, layout.width))
    return std::nullopt;
  return layout;
}

bool is_entity_tag(std::string_view tag) {
  return tag == "O" || (tag.size() > 2 && tag[1] == '-' && holds("BIESLU", tag.substr(0, 1)));
}

bool is_conll_comment(std::string_view line) {
  return (line.starts_with("# ") && holds(line, "=")) || line.starts_with("#sent_id=") ||
         line.starts_with("#text=");
}

}  // namespace mezzo
