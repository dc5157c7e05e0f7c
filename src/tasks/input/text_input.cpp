#include "tasks/input/text_input.h"

#include <algorithm>
#include <format>
#include <type_traits>
#include <utility>

#include "base/fail.h"
#include "mezzo/core/log.h"
#include "tasks/input/record_files.h"

namespace mezzo::tasks {
namespace {

using Texts = Records<TextRow>;

// For texts, and for documents.
template <class Label>
constexpr auto readers_of() {
  if constexpr (std::is_same_v<Label, std::string>) {
    return std::pair(&read_labelled_texts, &read_labelled_documents);
  } else if constexpr (std::is_same_v<Label, double>) {
    return std::pair(&read_scored_texts, &read_scored_documents);
  } else {
    return std::pair(&read_multi_labelled_texts, &read_multi_labelled_documents);
  }
}

template <class Label>
std::vector<std::string> take_texts(TextRecord<Label>& row) {
  std::vector<std::string> texts{std::move(row.text)};
  if (row.text_pair) texts.push_back(std::move(*row.text_pair));
  return texts;
}

template <class Label>
std::vector<std::string> take_texts(DocumentRecord<Label>& row) {
  return std::move(row.paragraphs);
}

template <class Row, class Label>
void add_file(const InputFile& file, Records<Row> records, LabelledFiles<Label>& input) {
  Texts texts{.columns = std::move(records.columns),
              .unread = std::move(records.unread),
              .ids = std::move(records.ids),
              .unlabelled = records.unlabelled};
  const int64_t used = used_rows(file, std::ssize(records.rows));
  for (Row& row : records.rows) {
    if (std::ssize(texts.rows) < used) texts.rows.push_back({take_texts(row), row.line});
    if (file.split == Split::test) continue;
    input.labels[file.split].push_back(std::move(row.label));
    input.lines[file.split].push_back(row.line);
  }
  input.files[file.split] = {file.path, std::move(texts)};
}

Document encode_row(const std::vector<std::string>& row, const Tokenizer& tokenizer,
                    const Settings& settings) {
  if (settings.hierarchical) {
    return encode_document(tokenizer, row, settings.max_segments, settings.max_seg_length);
  }
  const Encoding text = row.size() == 2 ? tokenizer.encode(row[0], row[1], settings.max_seq_length)
                                        : tokenizer.encode(row[0], settings.max_seq_length);
  return {{text}, text.truncated};
}

std::string describe_truncation(const Texts& texts, std::span<const Document> encoded,
                                const Settings& settings) {
  const int64_t truncated = std::ranges::count_if(encoded, &Document::truncated);
  if (!settings.hierarchical) {
    return std::format("{} {}, {} truncated to {} tokens", encoded.size(),
                       texts.columns.has_pair() ? "pairs" : "texts", truncated,
                       settings.max_seq_length);
  }
  size_t dropped = 0;
  int64_t cut = 0;
  for (size_t row = 0; row < encoded.size(); ++row) {
    dropped += texts.rows[row].texts.size() - encoded[row].paragraphs.size();
    cut += std::ranges::count_if(encoded[row].paragraphs, &Encoding::truncated);
  }
  return std::format(
      "{} documents, {} truncated: {} paragraphs dropped after the first {}, and {} cut to {} "
      "tokens",
      encoded.size(), truncated, dropped, settings.max_segments, cut, settings.max_seg_length);
}

}  // namespace

template <class Label>
LabelledFiles<Label> read_labelled_files(const Options& options,
                                         const std::optional<Settings>& trained,
                                         TextReader<Label> read) {
  const auto [usual_reader, read_documents] = readers_of<Label>();
  const TextReader<Label> read_texts = read != nullptr ? read : usual_reader;
  const TextColumns& chosen = options.settings.columns;
  LabelledFiles<Label> input;
  TextColumns like = trained ? trained->columns : TextColumns{};
  for (const InputFile& file : input_files(options)) {
    const Labels labels = labels_for(file.split);
    if (options.settings.hierarchical) {
      add_file(file, read_documents(data_file(options, file.path), chosen, labels, like), input);
    } else {
      add_file(file, read_texts(data_file(options, file.path), chosen, labels, like), input);
    }
    const TextColumns& found = input.files.at(file.split).texts.columns;
    if (file.split == Split::train) like = found;
    if (!like.text.empty() && !like.has_pair() && found.has_pair() && chosen.text_pair.empty()) {
      fail(
          "{} holds pairs of texts, but training used single ones. To read one text a record, pass "
          "@text_column_name={} @text_pair_column_name=none",
          file.path.string(), found.text);
    }
  }
  return input;
}

template LabelledFiles<std::string> read_labelled_files(const Options&,
                                                        const std::optional<Settings>&,
                                                        TextReader<std::string>);
template LabelledFiles<double> read_labelled_files(const Options&, const std::optional<Settings>&,
                                                   TextReader<double>);
template LabelledFiles<std::vector<std::string>> read_labelled_files(
    const Options&, const std::optional<Settings>&, TextReader<std::vector<std::string>>);

std::vector<Document> encode_texts(const TextFile& file, const Tokenizer& tokenizer,
                                   const Settings& settings) {
  std::vector<Document> encoded;
  encoded.reserve(file.texts.rows.size());
  try {
    for (const TextRow& row : file.texts.rows) {
      encoded.push_back(encode_row(row.texts, tokenizer, settings));
    }
  } catch (const InputError& error) {  // The tokenizer refuses a length, never a text.
    fail("{}: {}", option_name(settings.hierarchical ? "max_seg_length" : "max_seq_length"),
         error.what());
  }
  const auto has_parts = [](const TextRow& row) { return row.texts.size() > 1; };
  const auto cut = std::ranges::find_if(encoded, &Document::truncated);
  if (settings.hierarchical && !file.texts.columns.label.empty() && cut != encoded.end() &&
      std::ranges::none_of(file.texts.rows, has_parts)) {
    fail(
        "{}:{}: no text is a list or has a line break, so @hierarchical would read only the first "
        "{} "
        "tokens of each. Split the texts into paragraphs, or raise @max_seg_length",
        file.path.string(), file.texts.rows[cut - encoded.begin()].line, settings.max_seg_length);
  }
  const TextColumns& columns = file.texts.columns;
  log(LogLevel::info,
      std::format(
          "{}: {}{}", file.path.string(), describe_truncation(file.texts, encoded, settings),
          describe_columns({text_role(columns), {"label", columns.label}}, file.texts.unread)));
  return encoded;
}

void note_texts(InputNotes& notes, Split split, const TextFile& file,
                std::span<const Document> encoded, const Tokenizer& tokenizer) {
  UnknownCounter counter(tokenizer);
  for (size_t row = 0; row < encoded.size(); ++row) {
    const auto& [texts, line] = file.texts.rows[row];
    for (const Encoding& paragraph : encoded[row].paragraphs) counter.add_ids(paragraph.ids);
    for (const std::string& text : texts) counter.add_text(text, line);
  }
  notes.add_unknown(split, file.path, "texts", counter);
  notes.add_records(split, file.texts, encoded.size());
}

}  // namespace mezzo::tasks
