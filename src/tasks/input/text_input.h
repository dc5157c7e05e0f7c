#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mezzo/io/document.h"
#include "mezzo/io/records.h"
#include "mezzo/io/tokenizer.h"
#include "tasks/input/input_notes.h"
#include "tasks/settings/options.h"

// From files to token ids, for the jobs whose record is a text, a pair or a document with a label.
namespace mezzo::tasks {

struct TextRow {
  std::vector<std::string> texts;  // One, a pair, or the paragraphs of a document.
  int64_t line = 0;
};

struct TextFile {
  std::filesystem::path path;
  Records<TextRow> texts;  // The rows that the run uses.
};

using TextFiles = std::map<Split, TextFile>;

template <class Label>
struct LabelledFiles {
  TextFiles files;
  std::map<Split, std::vector<Label>> labels;   // Of every row, used or not. None for prediction.
  std::map<Split, std::vector<int64_t>> lines;  // One for each of `labels`.

  std::span<const Label> used_labels(Split split) const {
    return std::span(labels.at(split)).first(files.at(split).texts.rows.size());
  }
};

template <class Label>
using TextReader = Records<TextRecord<Label>> (*)(const DataFile&, const TextColumns&, Labels,
                                                  const TextColumns&);

// Reads each file that `options` names, by the columns of the training file where it has them.
// Label is std::string, double or std::vector<std::string>. `read` may replace its usual reader.
template <class Label>
LabelledFiles<Label> read_labelled_files(const Options& options,
                                         const std::optional<Settings>& trained,
                                         TextReader<Label> read = nullptr);

// Encodes the rows, and logs how many there are and how many were cut. Unless the settings are
// hierarchical, each has one paragraph: its text or pair.
std::vector<Document> encode_texts(const TextFile& file, const Tokenizer& tokenizer,
                                   const Settings& settings);

// For what encode_texts gave.
void note_texts(InputNotes& notes, Split split, const TextFile& file,
                std::span<const Document> encoded, const Tokenizer& tokenizer);

}  // namespace mezzo::tasks
