#pragma once

// Each reader behind one signature, with its records as one string that a test can spell out.

#include <filesystem>
#include <format>
#include <string>
#include <vector>

#include "io/questions/retrieval.h"
#include "mezzo/io/records.h"

namespace mezzo::test {

inline std::string show(const std::string& text) {
  return text;
}
inline std::string show(double value) {
  return std::format("{}", value);
}
inline std::string show(const Passage& passage) {
  return (passage.id.empty() ? "" : passage.id + ":") +
         (passage.title.empty() ? "" : passage.title + "/") + passage.text;
}
template <typename Item>
std::string show(const std::vector<Item>& items) {
  std::string shown;
  for (const Item& item : items) shown += "<" + show(item) + ">";
  return shown;
}
template <typename Label>
std::string show(const TextRecord<Label>& row) {
  return row.text + (row.text_pair ? "+" + *row.text_pair : "") + "=" + show(row.label);
}
template <typename Label>
std::string show(const DocumentRecord<Label>& row) {
  return show(row.paragraphs) + "=" + show(row.label);
}
inline std::string show(const TaggedSentence& row) {
  return show(row.words) + "=" + show(row.tags);
}
inline std::string show(const Query& row) {
  return row.text + "+" + show(row.positives) + "-" + show(row.negatives);
}
inline std::string show(const Translation& row) {
  return row.source + "=" + show(row.targets);
}
inline std::string show(const Question& row) {
  std::string shown = row.text + "+" + row.context + "=";
  for (const Answer& answer : row.answers)
    shown += "<" + row.context.substr(answer.begin, answer.text.size()) + ">";
  return shown;
}
inline std::string show(const PlainText& row) {
  return row.text;
}

template <typename Row>
std::string show_rows(const std::vector<Row>& rows) {
  std::string shown;
  for (const Row& row : rows) shown += "[" + show(row) + "]";
  return shown;
}

struct Request {
  TextColumns chosen;
  Labels labels = Labels::required;
  TextColumns like;
};

using Path = std::filesystem::path;
using ShowFile = std::string (*)(const Path&, const Request&);

template <auto Read>
std::string labelled(const Path& path, const Request& request) {
  return show_rows(Read(path, request.chosen, request.labels, request.like).rows);
}
template <auto Read>
std::string unlabelled(const Path& path, const Request& request) {
  return show_rows(Read(path, request.chosen, request.like).rows);
}

inline constexpr ShowFile kClasses = labelled<read_labelled_texts>;
inline constexpr ShowFile kScores = labelled<read_scored_texts>;
inline constexpr ShowFile kClassSets = labelled<read_multi_labelled_texts>;
inline constexpr ShowFile kDocumentClasses = labelled<read_labelled_documents>;
inline constexpr ShowFile kDocumentScores = labelled<read_scored_documents>;
inline constexpr ShowFile kDocumentClassSets = labelled<read_multi_labelled_documents>;
inline constexpr ShowFile kTags = labelled<read_tagged_sentences>;
inline constexpr ShowFile kQueries = unlabelled<read_queries>;
inline constexpr ShowFile kPlain = unlabelled<read_plain_texts>;
inline constexpr ShowFile kCorpus = [](const Path& path, const Request&) {
  return show_rows(read_corpus(path));
};
inline constexpr ShowFile kToEmbed = [](const Path& path, const Request& request) {
  const auto [reader, kind] = open_texts_to_embed(path, request.chosen, request.like);
  const Records<Passage> texts = read_all(reader, path);
  if (kind == TextsToEmbed::Kind::unknown) return show_rows(texts.rows);
  return (kind == TextsToEmbed::Kind::queries ? "queries" : "passages") + show_rows(texts.rows);
};
inline constexpr ShowFile kTranslations = labelled<read_translations>;
inline constexpr ShowFile kQuestions = labelled<read_questions>;
inline constexpr ShowFile kRankedPairs = labelled<read_ranked_pairs>;

}  // namespace mezzo::test
