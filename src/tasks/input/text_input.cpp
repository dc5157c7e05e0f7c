#include "tasks/input/text_input.h"

#include <algorithm>
#include <format>
#include <type_traits>
#include <utility>

#include "base/fail.h"

namespace mezzo::tasks {
namespace {

constexpr size_t kDroppedParagraphs = Tally::kOwn;
constexpr size_t kCutParagraphs = Tally::kOwn + 1;

template <class Record>
TextRow as_text_row(Record& record) {
  TextRow row{.line = record.line};
  if constexpr (requires { record.paragraphs; }) {
    row.texts = std::move(record.paragraphs);
  } else {
    row.texts.push_back(std::move(record.text));
    if (record.text_pair) row.texts.push_back(*std::move(record.text_pair));
  }
  if constexpr (std::is_same_v<decltype(record.label), double>) {
    row.score = record.label;
  } else {
    row.labels = {std::move(record.label)};
  }
  return row;
}

template <class Record>
RecordReader<TextRow> as_text_rows(RecordReader<Record> reader) {
  return converted<TextRow>(std::move(reader), [](Records<Record>& piece) {
    Records<TextRow> texts{
        {}, piece.columns, piece.unread, std::move(piece.ids), piece.unlabelled, piece.class_names};
    texts.rows.reserve(piece.rows.size());
    for (Record& record : piece.rows) texts.rows.push_back(as_text_row(record));
    return texts;
  });
}

Document encode_row(const std::vector<std::string>& row, const Tokenizer& tokenizer,
                    const Settings& settings) {
  try {
    if (settings.hierarchical) {
      return encode_document(tokenizer, row, settings.max_segments, settings.max_seg_length);
    }
    Document document;
    document.paragraphs.push_back(row.size() == 2
                                      ? tokenizer.encode(row[0], row[1], settings.max_seq_length)
                                      : tokenizer.encode(row[0], settings.max_seq_length));
    document.truncated = document.paragraphs.front().truncated;
    return document;
  } catch (const InputError& error) {  // The tokenizer refuses a length, never a text.
    fail("{}: {}", option_name(settings.hierarchical ? "max_seg_length" : "max_seq_length"),
         error.what());
  }
}

void count_document(const TextRow& row, const Document& document, Tally& tally) {
  tally.add_if(Tally::kTruncated, document.truncated);
  tally.add(kDroppedParagraphs, std::ssize(row.texts) - std::ssize(document.paragraphs));
  for (const Encoding& paragraph : document.paragraphs) {
    tally.add_if(kCutParagraphs, paragraph.truncated);
    tally.add_ids(paragraph.ids);
  }
  for (const std::string& text : row.texts) tally.add_text(text, row.line);
}

}  // namespace

template <class Label>
TextFiles read_text_files(const Options& options, const std::optional<Settings>& trained,
                          OpenRecords<TextRecord<Label>>* open_texts) {
  const TextColumns& chosen = options.settings.columns;
  TextFiles files = read_record_files<TextRow>(
      options, trained, [&](const DataFile& file, Labels labels, const TextColumns& like) {
        return options.settings.hierarchical
                   ? as_text_rows(open_records<DocumentRecord<Label>>(file, chosen, labels, like))
                   : as_text_rows(open_texts(file, chosen, labels, like));
      });
  TextColumns like = trained ? trained->columns : TextColumns{};
  for (const auto& [split, file] : files) {
    const TextColumns& found = file.summary().columns;
    if (split == Split::train) like = found;
    if (!like.text.empty() && !like.has_pair() && found.has_pair() && chosen.text_pair.empty()) {
      fail(
          "{} holds pairs of texts, but training used single ones. To read one text a record, pass "
          "@text_column_name={} @text_pair_column_name=none",
          file.name(), found.text);
    }
  }
  return files;
}

template TextFiles read_text_files<std::string>(const Options&, const std::optional<Settings>&,
                                                OpenRecords<LabelledText>*);
template TextFiles read_text_files<double>(const Options&, const std::optional<Settings>&,
                                           OpenRecords<ScoredText>*);
template TextFiles read_text_files<std::vector<std::string>>(const Options&,
                                                             const std::optional<Settings>&,
                                                             OpenRecords<MultiLabelledText>*);

FileLabels labels_in(const TextFile& file, LabelForm form) {
  if (file.split() == Split::test) return {.form = form};
  FileLabels found{.file = file.name(),
                   .shards = file.summary().shards,
                   .form = form,
                   .stated = file.summary().class_names};
  int64_t number = 0;
  file.rows().each(file.rows().size(), [&](const TextRow& row) {
    const bool in_run = number++ < file.used();
    for (const std::string& label : row.labels) found.add(label, row.line, in_run);
  });
  return found;
}

std::vector<double> scores_in(const TextFile& file) {
  std::vector<double> scores;
  file.rows().each(file.used(), [&](const TextRow& row) { scores.push_back(row.score); });
  return scores;
}

EncodedTexts::Store text_store(const Tokenizer& tokenizer, const Settings& settings) {
  return [tokenizer, settings](const TextFile& file, Tally& tally, const EncodedTexts::Add& add) {
    int64_t first_cut = 0;
    bool has_parts = false;
    const auto encode = [&](const TextRow& row) {
      return encode_row(row.texts, tokenizer, settings);
    };
    const auto count = [&](const TextRow& row, const Document& document, Tally& own) {
      count_document(row, document, own);
      if (first_cut == 0 && document.truncated) first_cut = row.line;
      has_parts = has_parts || row.texts.size() > 1;
    };
    EncodedTexts::one_each(encode, count)(file, tally, add);
    if (settings.hierarchical && !file.summary().columns.label.empty() && first_cut > 0 &&
        !has_parts) {
      fail(
          "{}: no text is a list or has a line break, so @hierarchical would read only the first "
          "{} tokens of each. Split the texts into paragraphs, or raise @max_seg_length",
          file.places().of(first_cut), settings.max_seg_length);
    }
  };
}

EncodedRecords::Wording text_wording(const Settings& settings) {
  return {[settings](const Tally& tally, const FileSummary& file) {
    const TextColumns& columns = file.columns;
    const std::string roles =
        describe_columns({text_role(columns), {"label", columns.label}}, file.unread);
    if (!settings.hierarchical) {
      return std::format("{} {}, {} truncated to {} tokens{}", tally[Tally::kRecords],
                         columns.has_pair() ? "pairs" : "texts", tally[Tally::kTruncated],
                         settings.max_seq_length, roles);
    }
    return std::format(
        "{} documents, {} truncated: {} paragraphs dropped after the first {}, and {} cut to {} "
        "tokens{}",
        tally[Tally::kRecords], tally[Tally::kTruncated], tally[kDroppedParagraphs],
        settings.max_segments, tally[kCutParagraphs], settings.max_seg_length, roles);
  }};
}

}  // namespace mezzo::tasks
