#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/questions/retrieval.h"
#include "mezzo/models/retrieval_set.h"
#include "tasks/input/input_notes.h"
#include "tasks/settings/options.h"

// From files to token ids, for retrieval.
namespace mezzo::tasks {

struct QueryFile {
  std::string name;
  Records<Query> records;
};

// The records that the run uses.
struct RetrievalFiles {
  std::map<Split, QueryFile> queries;  // For training and validation.
  TextsToEmbed test;
  std::vector<Passage> corpus;
};

RetrievalFiles read_retrieval_files(const Options& options, const std::optional<Settings>& trained);

// Texts that do not say what they are count as queries if there is a corpus.
TextKind test_kind(const RetrievalFiles& files);

struct EncodedPassages {
  std::vector<Encoding> encodings;
  std::vector<std::string> ids;  // Each is empty if the file has none.
};

struct RetrievalInput {
  std::map<Split, RetrievalSet> sets;
  EncodedPassages corpus;  // Without a corpus file, the passages of the validation records.
  EncodedPassages test;
  std::vector<Judgement> judgements;  // Of the validation queries, against `corpus`.
  std::vector<int64_t> own_rows;  // For each validation or test query: itself in `corpus`, or -1.
  InputNotes notes;
};

// Encodes with the prefixes and lengths of `settings`, and logs how many texts were cut.
RetrievalInput encode_retrieval_files(const RetrievalFiles& files, const Options& options,
                                      const Tokenizer& tokenizer, const Settings& settings);

}  // namespace mezzo::tasks
