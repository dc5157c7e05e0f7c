#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <utility>

#include "base/fail.h"
#include "io/questions/question_readers.h"
#include "io/strings/string_utils.h"
#include "io/text/tables/cell.h"

namespace mezzo {
namespace {

using ValueKind = Value::Kind;

constexpr auto kQuestionNames = std::to_array<std::string_view>({"question", "query"});
constexpr auto kContextNames =
    std::to_array<std::string_view>({"context", "passage", "paragraph", "document"});
constexpr auto kAnswerNames = std::to_array<std::string_view>({"answers", "answer", "answer_text"});
constexpr std::string_view kStart = "answer_start";

// A null value if the object has no such key.
const Value& member_of(const Value& object, std::string_view key) {
  static const Value absent;
  const auto found = std::ranges::find(object.keys, key);
  return found == object.keys.end() ? absent : object.items[found - object.keys.begin()];
}

// A list's items. Any other value is a list of one, and null of none.
std::span<const Value> items_of(const Value& value) {
  if (value.kind == ValueKind::list) return value.items;
  return {&value, value.kind == ValueKind::null ? 0U : 1U};
}

// SQuAD's own files list articles, which list paragraphs, which list questions.
Table with_a_record_for_each_question(Table table) {
  const auto articles = std::ranges::find(table.names, "paragraphs");
  if (articles == table.names.end()) return table;
  Table flat{
      .file = table.file, .names = {"id", "question", "context", "answers"}, .has_lists = true};
  for (const Record& article : table.records) {
    for (const Value& paragraph : items_of(article.values[articles - table.names.begin()])) {
      const Value& questions = member_of(paragraph, "qas");
      if (questions.kind != ValueKind::list)
        fail(R"({}:{}: this paragraph has no list "qas")", table.file, paragraph.line);
      for (const Value& entry : questions.items) {
        flat.records.push_back({entry.line,
                                {member_of(entry, "id"), member_of(entry, "question"),
                                 member_of(paragraph, "context"), member_of(entry, "answers")}});
      }
    }
  }
  if (flat.records.empty()) fail("{} holds no question", table.file);
  return flat;
}

// Finds one record's answers in its context.
class AnswerReader {
 public:
  AnswerReader(const Cell& cell, std::string_view context) : cell_(cell), context_(context) {}

  // `starts` is the record's own column of them.
  std::vector<Answer> read(const Value& value, const Value& starts) {
    if (value.kind == ValueKind::null)
      cell_.refuse("is missing or null; give an empty list if there is no answer");
    if (value.text.starts_with('{') && value.text.find(kStart) != std::string::npos) {
      cell_.refuse("holds an object written out as a text; save the file as JSON Lines");
    }
    const std::span<const Value> items = items_of(value);
    if (!items.empty() && items.front().kind == ValueKind::object) {
      for (const Value& object : items) {
        if (member_of(object, "text").kind == ValueKind::null)
          cell_.refuse(R"(holds an answer without a "text")");
        add_all(member_of(object, "text"), member_of(object, kStart));
      }
    } else {
      add_all(value, starts);
    }
    return std::move(answers_);
  }

 private:
  void add_all(const Value& texts, const Value& starts) {
    const std::span<const Value> all = items_of(texts);
    const std::span<const Value> places = items_of(starts);
    if (!places.empty() && places.size() != all.size()) {
      cell_.refuse(
          std::format("holds {} texts for {} values of answer_start", all.size(), places.size()));
    }
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i].kind != ValueKind::text) cell_.refuse("holds an answer that is not a text");
      const std::string_view text = trim(all[i].text);
      if (text.empty()) continue;
      const size_t begin = places.empty() ? only_place(text)
                                          : stated_place(all[i].text, places[i].text) +
                                                (text.data() - all[i].text.data());
      answers_.push_back({std::string(text), static_cast<int64_t>(begin)});
    }
  }

  size_t only_place(std::string_view text) const {
    const size_t first = context_.find(text);
    if (first == std::string_view::npos)
      cell_.refuse(std::format("holds {}, which is not in the context", excerpt(text)));
    if (first != context_.rfind(text)) {
      cell_.refuse(
          std::format("holds {}, which is in the context more than once; give its answer_start",
                      excerpt(text)));
    }
    return first;
  }

  size_t stated_place(std::string_view text, const std::string& start) const {
    const double place = parse_number(start).value_or(-1);
    if (place >= 0 && place == std::floor(place) &&
        place < 2 * static_cast<double>(context_.size())) {
      // Reading has turned each CRLF of a quoted cell into one character.
      for (const int line_break : {1, 2}) {
        std::string_view rest = context_;
        for (auto left = static_cast<int64_t>(place); left > 0 && !rest.empty();) {
          left -= pop_code_point(rest) == U'\n' ? line_break : 1;
        }
        if (rest.starts_with(text)) return context_.size() - rest.size();
      }
    }
    const size_t first = context_.find(text);
    cell_.refuse(
        std::format("holds {} with the answer_start {}, but {}", excerpt(text), excerpt(start),
                    first == std::string_view::npos
                        ? "the context does not have that text"
                        : std::format("the context has it at {}, counted in characters from 0",
                                      count_code_points(context_.substr(0, first)))));
  }

  const Cell& cell_;
  std::string_view context_;
  std::vector<Answer> answers_;
};

}  // namespace

RecordReader<Question> open_questions(const DataFile& file, const TextColumns& chosen,
                                      Labels labels, const TextColumns& like) {
  Role question{"questions", "text_column_name", chosen.text, like.text, kQuestionNames};
  Role context{"contexts", "text_pair_column_name", chosen.text_pair, like.text_pair,
               kContextNames};
  Role answers{"answers",    "label_column_name", chosen.label,    like.label,
               kAnswerNames, Role::Holds::label,  need_for(labels)};
  TableHints hints = hints_for({&question, &context, &answers});
  hints.usual_names.insert(hints.usual_names.end(), {"paragraphs", std::string(kStart)});
  const auto tables = std::make_shared<TableReader>(file, hints);
  const Table first = with_a_record_for_each_question(tables->first());
  ColumnFinder finder(first, {&question, &context, &answers});
  finder.take_usual_names();
  Column starts;
  finder.take(starts, finder.named(kStart));
  context.given = context.column.has_value();  // Other prose is a title, or the like.
  question.given = question.column.has_value();
  finder.settle();

  const Column answered = labels == Labels::required ? answers.column : Column();
  const Records<Question> about{
      .columns = {column_reference(first, question.column), column_reference(first, context.column),
                  column_reference(first, answered)},
      .unread = finder.unread()};
  return reader_of<Question>(tables, [=](Table& piece) {
    Table table = with_a_record_for_each_question(std::move(piece));
    Records<Question> records = about;
    records.ids = record_ids(table);
    for (Record& record : table.records) {
      Question row{.text = Cell(table, record, question).take_text(),
                   .context = Cell(table, record, context).take_text(),
                   .line = record.line};
      if (answered) {
        const Cell cell(table, record, *answered);
        row.answers =
            AnswerReader(cell, row.context)
                .read(record.values[*answered], starts ? record.values[*starts] : Value());
      }
      records.rows.push_back(std::move(row));
    }
    return records;
  });
}

Records<Question> read_questions(const DataFile& file, const TextColumns& chosen, Labels labels,
                                 const TextColumns& like) {
  return read_all(open_questions(file, chosen, labels, like), file);
}

}  // namespace mezzo
