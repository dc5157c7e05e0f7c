#pragma once

#include <optional>
#include <string>

#include "mezzo/core/encoding.h"
#include "mezzo/io/records.h"
#include "mezzo/io/tokenizer.h"
#include "tasks/input/encoded_file.h"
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
using EncodedProse = EncodedFile<PlainText, Encoding>;

RecordFiles<PlainText> read_plain_files(const Options& options,
                                        const std::optional<Settings>& trained);

// Blocks of the texts end to end or, line by line and for prediction, a sequence for each text.
// The file's `max_samples` counts sequences.
EncodedProse::Store prose_store(const Tokenizer& tokenizer, const Settings& settings);
EncodedRecords::Wording prose_wording(const Settings& settings, Split split);

}  // namespace mezzo::tasks
