#include "tasks/retrieval_input.h"

#include <algorithm>
#include <format>
#include <span>
#include <string_view>
#include <unordered_map>

#include "core/log.h"
#include "io/text/string_utils.h"
#include "tasks/record_files.h"

namespace mezzo::tasks {
namespace {

// Ids that start afresh in each record would make unrelated passages count as one.
void warn_of_reused_passage_ids(const QueryFile& file) {
  std::unordered_map<std::string_view, const Passage*> seen;
  for (const Query& query : file.records.rows) {
    for (const std::vector<Passage>* passages : {&query.positives, &query.negatives}) {
      for (const Passage& passage : *passages) {
        const Passage& first = *seen.try_emplace(passage.id, &passage).first->second;
        if (passage.id.empty() || first.text == passage.text) continue;
        log(LogLevel::warning,
            std::format("{}:{}: the id {} has another text on line {}. Passages with one id count "
                        "as one; if they are not, give each its own",
                        file.name, passage.line, excerpt(passage.id), first.line));
        return;
      }
    }
  }
}

void warn_of_missing_positives(const QueryFile& file, const std::vector<Judgement>& judgements,
                               const std::string& corpus, int64_t corpus_size) {
  int64_t positives = 0;
  int64_t missing = 0;
  int64_t line = 0;
  for (const auto& [record, relevant] : judgements) {
    positives += std::ssize(relevant);
    missing += relevant.end() - std::ranges::lower_bound(relevant, corpus_size);
    if (missing > 0 && line == 0) line = file.records.rows[record].line;
  }
  if (missing == 0) return;
  log(LogLevel::warning,
      std::format("{}: {} of {} positives are not in {}, by id or by text, and count as misses. "
                  "The first is for the query on line {}",
                  file.name, missing, positives, corpus, line));
}

RetrievalSet encode_queries(const QueryFile& file, const Tokenizer& tokenizer,
                            const Settings& settings) {
  const TextColumns& columns = file.records.columns;
  RetrievalSet set(file.records.rows, tokenizer,
                   {.train_group_size = settings.train_group_size,
                    .query_max_len = settings.query_max_len,
                    .passage_max_len = settings.passage_max_len});
  log(LogLevel::info,
      std::format("{}: {} queries, {} truncated to {} tokens; {} passages, {} truncated to {} "
                  "tokens{}",
                  file.name, set.queries().size(),
                  std::ranges::count_if(set.queries(), &Encoding::truncated),
                  settings.query_max_len, set.passages().size(),
                  std::ranges::count_if(set.passages(), &Encoding::truncated),
                  settings.passage_max_len,
                  describe_columns({{"query", columns.text}, {"positive", columns.text_pair}},
                                   file.records.unread)));
  return set;
}

EncodedPassages encode_passages(const std::string& name, std::span<const Passage> passages,
                                const Tokenizer& tokenizer, int64_t length) {
  EncodedPassages texts;
  for (const Passage& passage : passages) {
    texts.encodings.push_back(tokenizer.encode(full_text(passage), length));
    texts.ids.push_back(passage.id);
  }
  log(LogLevel::info,
      std::format("{}: {} texts, {} truncated to {} tokens", name, passages.size(),
                  std::ranges::count_if(texts.encodings, &Encoding::truncated), length));
  return texts;
}

}  // namespace

RetrievalFiles read_retrieval_files(const Options& options,
                                    const std::optional<Settings>& trained) {
  RetrievalFiles files;
  TextColumns like = trained ? trained->columns : TextColumns{};
  for (const InputFile& input : input_files(options)) {
    const auto keep_first = [&](auto& rows) { rows.resize(used_rows(input, std::ssize(rows))); };
    if (input.split == Split::test) {
      files.test = read_texts_to_embed(input.path, options.settings.columns, like);
      keep_first(files.test.texts.rows);
      continue;
    }
    QueryFile& file = files.queries[input.split];
    file = {input.path.string(), read_queries(input.path, options.settings.columns, like)};
    keep_first(file.records.rows);
    warn_of_reused_passage_ids(file);
    if (input.split == Split::train) like = file.records.columns;
  }
  if (options.corpus_file.empty()) return files;
  if (options.validation_file.empty() && options.test_file.empty()) {
    log(LogLevel::warning, "--corpus_file has no effect without --validation_file");
  } else {
    files.corpus = read_corpus(options.corpus_file);
  }
  return files;
}

RetrievalInput encode_retrieval_files(const RetrievalFiles& files, const Options& options,
                                      const Tokenizer& tokenizer, const Settings& settings) {
  RetrievalInput input;
  for (const auto& [split, file] : files.queries) {
    input.sets.emplace(split, encode_queries(file, tokenizer, settings));
  }

  const auto validation = files.queries.find(Split::validation);
  const bool validates = validation != files.queries.end();
  std::string corpus_name = options.corpus_file.string();
  std::span<const Passage> corpus = files.corpus;
  std::vector<Passage> own;
  if (corpus.empty() && validates) {
    corpus_name = "no --corpus_file, so searching the passages of " + validation->second.name;
    own = distinct_passages(validation->second.records.rows);
    corpus = own;
  }
  if (!corpus.empty()) {
    input.corpus = encode_passages(corpus_name, corpus, tokenizer, settings.passage_max_len);
  }
  if (validates) {
    input.judgements = judge_queries(validation->second.records.rows, corpus);
    warn_of_missing_positives(validation->second, input.judgements, options.corpus_file.string(),
                              std::ssize(corpus));
  }

  if (!options.test_file.empty()) {
    using Kind = TextsToEmbed::Kind;
    const bool are_queries = files.test.kind == Kind::queries ||
                             (files.test.kind == Kind::unknown && !files.corpus.empty());
    input.test = encode_passages(options.test_file.string(), files.test.texts.rows, tokenizer,
                                 are_queries ? settings.query_max_len : settings.passage_max_len);
  }
  return input;
}

}  // namespace mezzo::tasks
