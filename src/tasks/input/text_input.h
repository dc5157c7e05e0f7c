#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mezzo/io/document.h"
#include "mezzo/io/tokenizer.h"
#include "tasks/input/encoded_file.h"
#include "tasks/labels/labels.h"

// From files to token ids, for the jobs whose record is a text, a pair or a document with a label.
namespace mezzo::tasks {

struct TextRow {
  std::vector<std::string> texts;   // One, a pair, or the paragraphs of a document.
  std::vector<std::string> labels;  // A task reads these or the score.
  double score = 0;
  int64_t line = 0;
};

using TextFile = RecordFile<TextRow>;
using TextFiles = RecordFiles<TextRow>;

// Unless the settings are hierarchical, a document has one paragraph: its text or pair.
using EncodedTexts = EncodedFile<TextRow, Document>;

// Reads each file that `options` names, by the columns of the training file where it has them.
// Label is std::string, double or std::vector<std::string>.
template <class Label>
TextFiles read_text_files(
    const Options& options, const std::optional<Settings>& trained,
    OpenRecords<TextRecord<Label>>* open_texts = &open_records<TextRecord<Label>>);

// Of every row, used or not. Empty for prediction.
FileLabels labels_in(const TextFile& file, LabelForm form);

// Of the rows that the run uses.
std::vector<double> scores_in(const TextFile& file);

EncodedTexts::Store text_store(const Tokenizer& tokenizer, const Settings& settings);
EncodedRecords::Wording text_wording(const Settings& settings);

}  // namespace mezzo::tasks
