#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "mezzo/models/token_classifier.h"
#include "tasks/input/encoded_file.h"
#include "tasks/labels/classes.h"

// From files to token ids, for ner.
namespace mezzo::tasks {

using TaggedFile = RecordFile<TaggedSentence>;
using Windows = std::vector<WordWindow>;  // Of one sentence.
using EncodedSentences = EncodedFile<TaggedSentence, Windows>;

// Without the sentences whose every word is unlabelled.
RecordFiles<TaggedSentence> read_tagged_files(const Options& options,
                                              const std::optional<Settings>& trained);

// Without those that mean "none".
FileLabels tags_of(const Options& options, const TaggedFile& file);

// In the sentences that the run uses. Logs them, if there are any.
int64_t count_unlabelled_words(const TaggedFile& file, const LabelReading& reading);

// Its windows have no labels.
EncodedSentences::Store sentence_store(const Tokenizer& tokenizer, const Settings& settings,
                                       Split split);
EncodedRecords::Wording sentence_wording(const Settings& settings, Split split);

}  // namespace mezzo::tasks
