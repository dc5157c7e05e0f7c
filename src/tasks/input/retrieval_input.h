#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tasks/input/corpus.h"
#include "tasks/input/query_set.h"

// From files to token ids, for retrieval.
namespace mezzo::tasks {

struct RetrievalFiles {
  RetrievalFiles(const Options& options, const std::optional<Settings>& trained);

  std::unique_ptr<Corpus> corpus;
  RecordFiles<Query> queries;  // For training and validation.
  std::optional<RecordFile<Passage>> test;
  // Texts that do not say what they are count as queries if there is a corpus.
  TextKind test_kind = TextKind::plain;
};

using EncodedPassages = EncodedFile<Passage, Encoding>;

// With the prefixes and lengths of `settings`. `test_prefix` is that of the texts to predict.
struct RetrievalInput {
  RetrievalInput(RetrievalFiles files, const Options& options, const Tokenizer& tokenizer,
                 const Settings& settings, const std::string& test_prefix);

  std::map<Split, QuerySet> sets;
  std::unique_ptr<EncodedPassages> test;
  std::unique_ptr<Corpus> corpus;  // Without a corpus file, the passages of the validation records.
  std::unique_ptr<EncodedPassages> passages;  // Of `corpus`, if it is searched.
  std::vector<Corpus::Judged> judgements;     // Of the validation queries.
  std::vector<int64_t> own_rows;              // For each of those: itself in `corpus`, or -1.
};

}  // namespace mezzo::tasks
