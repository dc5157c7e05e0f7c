#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mezzo/core/encoding.h"
#include "mezzo/io/records.h"
#include "mezzo/io/tokenizer.h"
#include "tasks/input/input_notes.h"
#include "tasks/input/record_files.h"
#include "tasks/settings/options.h"

// What masked language modelling starts from: a model or a config, and plain text.
namespace mezzo::tasks {

struct ModelOrigin {
  std::string model;  // From scratch, this is only read for its config, and may be that file.
  std::string tokenizer;
  bool from_scratch = false;
};

// Settles model_name_or_path, config_name and tokenizer_name against each other.
ModelOrigin find_origin(const Options& options);

using PlainFile = RecordFile<PlainText>;

// Each file that `options` names, the training file first.
std::vector<PlainFile> read_plain_files(const Options& options,
                                        const std::optional<Settings>& trained);

// Blocks of the texts end to end or, line by line and for prediction, a sequence for each text.
// The file's `max_samples` counts sequences. Logs how many there are and how many were cut.
std::vector<Encoding> encode_plain_file(const PlainFile& file, const Tokenizer& tokenizer,
                                        const Settings& settings, InputNotes& notes);

}  // namespace mezzo::tasks
