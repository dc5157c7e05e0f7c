#pragma once

// Readers for the records of each task. They take the formats that docs/data.md lists, return at
// least one record, in file order, and throw InputError with the file, the line and the cause. A
// record's `line` is where it starts, counted from 1.
//
// `chosen` holds the user's column options, which the file must satisfy. What they leave open is
// taken from `like`, the columns of the training file, where this file has them, and is otherwise
// found from the usual names or the content. If that leaves a doubt, the error gives the options
// that settle it.

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// By column: the names of the classes that its numbers stand for, from 0.
using ColumnClasses = std::map<std::string, std::vector<std::string>>;

/// A file to read: a path, a pattern of several such as `train-*.parquet`, or with more to say,
/// `{"train.csv", "windows-1251"}`.
struct DataFile {
  template <std::convertible_to<std::filesystem::path> Path>
  // NOLINTNEXTLINE(google-explicit-constructor): a path alone is the usual argument.
  DataFile(Path file, std::string encoding_name = {})
      : path(std::move(file)), encoding(std::move(encoding_name)) {}

  std::filesystem::path path;
  /// By iconv's name. Empty for UTF-8. A byte-order mark overrides it.
  std::string encoding;
  /// Whether a table's first row names its columns. Unless set, the file must show it.
  std::optional<bool> header;
  /// A label that means "none", as -100 always does. A text or a document with it is left out.
  std::optional<std::string> unlabelled;
  /// If there are any, these are read in order, and `path` only names them.
  std::vector<std::filesystem::path> shards;
  /// As a data set's card states them. A Parquet file may state its own.
  ColumnClasses column_classes;
  /// The caller's names. Numbers stay numbers unless these are empty or include those stated.
  std::vector<std::string> class_names;
};

/// Whether a reader takes the answers too. A file for prediction need not have them.
enum class Labels : std::uint8_t { required, ignored };

/// Each is a column's name in any letter case, its position counted from 1, or empty.
struct TextColumns {
  /// As `text_pair`: there is no second text, even if another column holds prose.
  static constexpr std::string_view kNone = "none";

  std::string text;
  std::string text_pair;  ///< The second text of a pair.
  std::string label;

  bool has_pair() const { return !text_pair.empty() && text_pair != kNone; }
};

/// What a record holds in a column such as `id`.
struct RecordId {
  std::string text;        ///< Empty if the record has none.
  bool is_number = false;  ///< It was one in JSON.
};

/// What a reader found in a file.
template <typename Row>
struct Records {
  std::vector<Row> rows;
  TextColumns columns;              ///< The columns that were read: `like` for the next file.
  std::vector<std::string> unread;  ///< The other columns.
  std::vector<RecordId> ids{};      ///< One a row, or none if the file has no such column.
  int64_t unlabelled = 0;           ///< How many records were left out for want of a label.
  std::vector<std::string> class_names{};  ///< In their order, if the file states its classes.
};

/// A text or a pair of texts. With Labels::ignored, `label` is empty or 0.
template <typename Label>
struct TextRecord {
  std::string text;
  std::optional<std::string> text_pair;
  Label label{};
  int64_t line = 0;
};

/// With the name of a class: normalized, never empty, and "1" for 1.0 unless it is a JSON string.
using LabelledText = TextRecord<std::string>;
/// With a finite number.
using ScoredText = TextRecord<double>;
/// With the names of any number of classes, each once.
using MultiLabelledText = TextRecord<std::vector<std::string>>;

/// Reads records for classification.
Records<LabelledText> read_labelled_texts(const DataFile& file, const TextColumns& chosen = {},
                                          Labels labels = Labels::required,
                                          const TextColumns& like = {});

/// Reads records for regression. The numbers may have decimal commas.
Records<ScoredText> read_scored_texts(const DataFile& file, const TextColumns& chosen = {},
                                      Labels labels = Labels::required,
                                      const TextColumns& like = {});

/// Reads records whose labels are a list, or a cell joined by commas. Lists of 0 and 1, one entry a
/// class, give the positions of their ones, counted from 0. A column of 0 and 1 for each class
/// gives the names of those columns.
Records<MultiLabelledText> read_multi_labelled_texts(const DataFile& file,
                                                     const TextColumns& chosen = {},
                                                     Labels labels = Labels::required,
                                                     const TextColumns& like = {});

/// A long text in parts, with a label as TextRecord has it.
template <typename Label>
struct DocumentRecord {
  std::vector<std::string> paragraphs;  ///< At least one, which may be empty.
  Label label{};
  int64_t line = 0;
};

using LabelledDocument = DocumentRecord<std::string>;
using ScoredDocument = DocumentRecord<double>;
using MultiLabelledDocument = DocumentRecord<std::vector<std::string>>;

/// As read_labelled_texts, for texts that are lists of paragraphs. A plain text is split at its
/// blank lines or, if it has none, at its line breaks.
Records<LabelledDocument> read_labelled_documents(const DataFile& file,
                                                  const TextColumns& chosen = {},
                                                  Labels labels = Labels::required,
                                                  const TextColumns& like = {});

/// The same with the labels of read_scored_texts.
Records<ScoredDocument> read_scored_documents(const DataFile& file, const TextColumns& chosen = {},
                                              Labels labels = Labels::required,
                                              const TextColumns& like = {});

/// The same with the labels of read_multi_labelled_texts.
Records<MultiLabelledDocument> read_multi_labelled_documents(const DataFile& file,
                                                             const TextColumns& chosen = {},
                                                             Labels labels = Labels::required,
                                                             const TextColumns& like = {});

/// A sentence as its file splits it. It may have no words, and a word may be blank.
struct TaggedSentence {
  std::vector<std::string> words;
  std::vector<std::string> tags;  ///< One a word, and "1" for 1.0. Empty with Labels::ignored.
  int64_t line = 0;
  std::string text{};  ///< The sentence as it was written, if the file did not list its words.
};

/// Reads CoNLL (word first, tag last), or records of `tokens` and `ner_tags`. `text` is the column
/// of the words and `label` that of the tags. With Labels::ignored, the file may also hold one word
/// or one sentence a line. For CoNLL, an empty entry of `columns` means its usual place.
Records<TaggedSentence> read_tagged_sentences(const DataFile& file, const TextColumns& chosen = {},
                                              Labels labels = Labels::required,
                                              const TextColumns& like = {});

/// A text to be found. `id` and `title` are empty if the file has none.
struct Passage {
  std::string id;
  std::string title;
  std::string text;
  int64_t line = 0;
  double grade = 1;  ///< How relevant a positive is, by BEIR's qrels.
};

/// A query with passages that answer it and passages that do not.
struct Query {
  std::string text;
  std::vector<Passage> positives;  ///< At least one.
  std::vector<Passage> negatives;
  int64_t line = 0;
  std::string id{};  ///< Empty if the file has none.
};

/// Reads Tevatron's `query`, `positive_passages` and `negative_passages`, or columns of queries,
/// passages and any negatives. `text` is the column of the queries and `text_pair` that of the
/// positives. Records with the same query stay apart.
Records<Query> read_queries(const DataFile& file, const TextColumns& chosen = {},
                            const TextColumns& like = {});

/// Reads the passages to search. Either none has an id, or each has its own.
std::vector<Passage> read_corpus(const DataFile& file);

/// Reads pairs with a score, as read_scored_texts does. In a file with a column of positives, as
/// read_queries takes them, each passage makes a pair with its query: first the positives, with the
/// score 1, and then the negatives, with 0.
Records<ScoredText> read_ranked_pairs(const DataFile& file, const TextColumns& chosen = {},
                                      Labels labels = Labels::required,
                                      const TextColumns& like = {});

/// A part of a question's context.
struct Answer {
  std::string text;
  int64_t begin = 0;  ///< In bytes.
};

struct Question {
  std::string text;
  std::string context;
  std::vector<Answer> answers;  ///< Empty if the context has none, and with Labels::ignored.
  int64_t line = 0;
};

/// Reads SQuAD 1 and 2, nested or flat. `text` is the column of the questions, `text_pair` that of
/// the contexts and `label` that of the answers.
Records<Question> read_questions(const DataFile& file, const TextColumns& chosen = {},
                                 Labels labels = Labels::required, const TextColumns& like = {});

/// A text, and what a model should write for it.
struct Translation {
  std::string source;
  std::vector<std::string> targets;  ///< The references. Empty only with Labels::ignored.
  int64_t line = 0;
};

/// Reads two fields, flat or under `translation`. `text` is the column of the sources and `label`
/// that of the targets, which may be lists of references. With Labels::ignored, the file may also
/// be plain lines.
Records<Translation> read_translations(const DataFile& file, const TextColumns& chosen = {},
                                       Labels labels = Labels::required,
                                       const TextColumns& like = {});

/// A text without a label.
struct PlainText {
  std::string text;
  int64_t line = 0;
};

/// Reads each line of prose that is not blank, or each text of a table, for a language model.
/// `columns.text` is empty for prose.
Records<PlainText> read_plain_texts(const DataFile& file, const TextColumns& chosen = {},
                                    const TextColumns& like = {});

}  // namespace MEZZO_PUBLIC mezzo
