#include "tasks/input/retrieval_input.h"

#include <algorithm>
#include <format>
#include <span>
#include <utility>

#include "base/fail.h"
#include "io/files/checksum.h"
#include "io/questions/retrieval.h"
#include "mezzo/core/log.h"
#include "mezzo/models/retrieval_set.h"

namespace mezzo::tasks {
namespace {

// A few are misses, as in BEIR. If all are missing, the two files do not belong together.
void check_missing_positives(const RecordFile<Query>& file,
                             const std::vector<Corpus::Judged>& judgements,
                             const RecordFile<Passage>& corpus) {
  int64_t positives = 0;
  int64_t missing = 0;
  int64_t line = 0;
  for (const auto& [record, ranking] : judgements) {
    positives += std::ssize(ranking.relevant);
    missing +=
        ranking.relevant.end() - std::ranges::lower_bound(ranking.relevant, corpus.rows().size());
    if (missing > 0 && line == 0) line = file.rows()[record].line;
  }
  if (missing == 0) return;
  if (missing == positives) {
    fail(
        "{}: none of the positives is in {}, by id or by text. Pass the @corpus_file that holds "
        "them",
        file.places().of(line), corpus.name());
  }
  log(LogLevel::warning,
      std::format("{}: {} of {} positives are not in {}, by id or by text, and count as misses. "
                  "The first is for the query {}",
                  file.name(), missing, positives, corpus.name(), file.places().beside(line)));
}

std::unique_ptr<EncodedPassages> encode_passages(const RecordFile<Passage>& file,
                                                 const Tokenizer& tokenizer,
                                                 const Settings& settings,
                                                 const std::string& prefix, int64_t length) {
  const auto encode = [tokenizer, prefix, length](const Passage& passage) {
    return tokenizer.encode(prefix + full_text(passage), length);
  };
  const auto count = [](const Passage& passage, const Encoding& encoding, Tally& tally) {
    tally.add_if(Tally::kTruncated, encoding.truncated);
    tally.add_ids(encoding.ids);
    tally.add_text(full_text(passage), passage.line);
  };
  const auto describe = [length](const Tally& tally, const FileSummary& /*file*/) {
    return std::format("{} texts, {} truncated to {} tokens", tally[Tally::kRecords],
                       tally[Tally::kTruncated], length);
  };
  return std::make_unique<EncodedPassages>(file, tokenizer, settings,
                                           EncodedPassages::one_each(encode, count),
                                           EncodedRecords::Wording{describe});
}

RecordFile<Query> read_query_file(const Options& options, const InputFile& input,
                                  const TextColumns& like, const Corpus* corpus) {
  PassageLookup lookup;
  std::vector<std::string> sources;
  if (corpus != nullptr) {
    lookup = [&](const std::string& id) { return corpus->find(id); };
    sources.push_back(corpus->file().recipe());
  }
  const DataFile file = data_file(options, input.path);
  if (!options.qrels.contains(input.path)) {
    return {options, input,
            [&] { return open_queries(file, options.settings.columns, like, lookup); },
            [&] { return recipe_of(options, input, like, sources); }};
  }
  const DataFile queries = data_file(options, options.queries_file);
  sources.push_back(io::checksum_of_all(paths_of(queries)));
  return {options, input,
          [&] { return open_qrels(file, queries, lookup, input.split == Split::validation); },
          [&] { return recipe_of(options, input, like, sources); }};
}

}  // namespace

RetrievalFiles::RetrievalFiles(const Options& options, const std::optional<Settings>& trained) {
  if (!options.corpus_file.empty()) corpus = std::make_unique<Corpus>(options);
  TextColumns like = trained ? trained->columns : TextColumns{};
  for (const InputFile& input : input_files(options)) {
    if (input.split != Split::test) {
      const RecordFile<Query>& file =
          queries.emplace(input.split, read_query_file(options, input, like, corpus.get()))
              .first->second;
      if (input.split == Split::train) like = file.summary().columns;
      continue;
    }
    const TextsToEmbed found =
        open_texts_to_embed(data_file(options, input.path), options.settings.columns, like);
    test.emplace(options, input, [&] { return found.texts; }, nullptr);
    if (found.kind == TextsToEmbed::Kind::passages) {
      test_kind = TextKind::passage;
    } else if (found.kind == TextsToEmbed::Kind::queries || corpus) {
      test_kind = TextKind::query;
    }
  }
}

RetrievalInput::RetrievalInput(RetrievalFiles files, const Options& options,
                               const Tokenizer& tokenizer, const Settings& settings,
                               const std::string& test_prefix)
    : corpus(std::move(files.corpus)) {
  for (const auto& [split, file] : files.queries)
    sets.try_emplace(split, file, tokenizer, settings);
  const auto validation = files.queries.find(Split::validation);
  const bool validates = validation != files.queries.end();
  std::vector<Query> queries;
  if (validates) queries = validation->second.rows().first(validation->second.used());
  if (validates && !corpus) {
    corpus = std::make_unique<Corpus>(
        options,
        message("no @corpus_file, so searching the passages of {}", validation->second.name()),
        queries);
  }
  if (files.test) {
    const int64_t length =
        files.test_kind == TextKind::query ? settings.query_max_len : settings.passage_max_len;
    test = encode_passages(*files.test, tokenizer, settings, test_prefix, length);
  }
  if (!corpus || (!validates && !test)) return;
  passages = encode_passages(corpus->file(), tokenizer, settings, settings.passage_prefix,
                             settings.passage_max_len);
  if (!validates) return;
  if (!options.corpus_file.empty()) sets.at(Split::validation).records().adopt_unknown(*passages);
  judgements = corpus->judge(queries);
  check_missing_positives(validation->second, judgements, corpus->file());
  own_rows = corpus->own_rows(queries);
  const auto found = std::ranges::count_if(own_rows, [](int64_t row) { return row >= 0; });
  if (found > 0) {
    log(LogLevel::info,
        std::format("{} queries are in the corpus too, and are left out of their own hits", found));
  }
}

}  // namespace mezzo::tasks
