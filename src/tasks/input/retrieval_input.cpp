#include "tasks/input/retrieval_input.h"

#include <algorithm>
#include <format>
#include <span>
#include <string_view>
#include <unordered_map>

#include "base/fail.h"
#include "io/strings/string_utils.h"
#include "mezzo/core/log.h"
#include "tasks/input/record_files.h"

namespace mezzo::tasks {
namespace {

// Ids that start afresh in each record would make unrelated passages count as one.
void refuse_reused_passage_ids(const QueryFile& file) {
  std::unordered_map<std::string_view, const Passage*> seen;
  for (const Query& query : file.records.rows) {
    for (const std::vector<Passage>* passages : {&query.positives, &query.negatives}) {
      for (const Passage& passage : *passages) {
        const Passage& first = *seen.try_emplace(passage.id, &passage).first->second;
        if (passage.id.empty() || first.text == passage.text) continue;
        fail(
            "{}:{}: the id {} has another text on line {}. Passages with one id count as one, so "
            "give each its own",
            file.name, passage.line, excerpt(passage.id), first.line);
      }
    }
  }
}

// A few are misses, as in BEIR. If all are missing, the two files do not belong together.
void check_missing_positives(const QueryFile& file, const std::vector<Judgement>& judgements,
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
  if (missing == positives) {
    fail(
        "{}:{}: none of the positives is in {}, by id or by text. Pass the @corpus_file that "
        "holds them",
        file.name, line, corpus);
  }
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
                    .passage_max_len = settings.passage_max_len,
                    .query_prefix = settings.query_prefix,
                    .passage_prefix = settings.passage_prefix});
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
                                const Tokenizer& tokenizer, const std::string& prefix,
                                int64_t length) {
  EncodedPassages texts;
  for (const Passage& passage : passages) {
    texts.encodings.push_back(tokenizer.encode(prefix + full_text(passage), length));
    texts.ids.push_back(passage.id);
  }
  log(LogLevel::info,
      std::format("{}: {} texts, {} truncated to {} tokens", name, passages.size(),
                  std::ranges::count_if(texts.encodings, &Encoding::truncated), length));
  return texts;
}

void note_queries(InputNotes& notes, Split split, const QueryFile& file, const RetrievalSet& set,
                  const Tokenizer& tokenizer) {
  UnknownCounter in_queries(tokenizer);
  UnknownCounter in_passages(tokenizer);
  for (const Encoding& query : set.queries()) in_queries.add_ids(query.ids);
  for (const Encoding& passage : set.passages()) in_passages.add_ids(passage.ids);
  for (const Query& query : file.records.rows) {
    in_queries.add_text(query.text, query.line);
    for (const std::vector<Passage>* passages : {&query.positives, &query.negatives}) {
      for (const Passage& passage : *passages)
        in_passages.add_text(full_text(passage), passage.line);
    }
  }
  notes.add_unknown(split, file.name, "queries", in_queries);
  notes.add_unknown(split, file.name, "passages", in_passages);
}

void note_passages(InputNotes& notes, Split split, const std::filesystem::path& file,
                   std::span<const Passage> passages, const EncodedPassages& encoded,
                   const Tokenizer& tokenizer) {
  UnknownCounter counter(tokenizer);
  for (size_t row = 0; row < passages.size(); ++row) {
    counter.add_ids(encoded.encodings[row].ids);
    counter.add_text(full_text(passages[row]), passages[row].line);
  }
  notes.add_unknown(split, file, "texts", counter);
}

}  // namespace

RetrievalFiles read_retrieval_files(const Options& options,
                                    const std::optional<Settings>& trained) {
  RetrievalFiles files;
  TextColumns like = trained ? trained->columns : TextColumns{};
  for (const InputFile& input : input_files(options)) {
    const auto keep_first = [&](auto& rows) { rows.resize(used_rows(input, std::ssize(rows))); };
    if (input.split == Split::test) {
      files.test =
          read_texts_to_embed(data_file(options, input.path), options.settings.columns, like);
      keep_first(files.test.texts.rows);
      continue;
    }
    QueryFile& file = files.queries[input.split];
    file = {input.path.string(),
            read_queries(data_file(options, input.path), options.settings.columns, like)};
    keep_first(file.records.rows);
    refuse_reused_passage_ids(file);
    if (input.split == Split::train) like = file.records.columns;
  }
  if (options.corpus_file.empty()) return files;
  if (options.validation_file.empty() && options.test_file.empty()) {
    log(LogLevel::warning, message("@corpus_file has no effect without @validation_file"));
  } else {
    files.corpus = read_corpus(data_file(options, options.corpus_file));
  }
  return files;
}

TextKind test_kind(const RetrievalFiles& files) {
  using Kind = TextsToEmbed::Kind;
  if (files.test.kind == Kind::passages) return TextKind::passage;
  return files.test.kind == Kind::queries || !files.corpus.empty() ? TextKind::query
                                                                   : TextKind::plain;
}

RetrievalInput encode_retrieval_files(const RetrievalFiles& files, const Options& options,
                                      const Tokenizer& tokenizer, const Settings& settings) {
  RetrievalInput input;
  for (const auto& [split, file] : files.queries) {
    input.sets.emplace(split, encode_queries(file, tokenizer, settings));
    note_queries(input.notes, split, file, input.sets.at(split), tokenizer);
  }

  const auto validation = files.queries.find(Split::validation);
  const bool validates = validation != files.queries.end();
  std::string corpus_name = options.corpus_file.string();
  std::span<const Passage> corpus = files.corpus;
  std::vector<Passage> own;
  if (corpus.empty() && validates) {
    corpus_name =
        message("no @corpus_file, so searching the passages of {}", validation->second.name);
    own = distinct_passages(validation->second.records.rows);
    corpus = own;
  }
  if (!corpus.empty()) {
    input.corpus = encode_passages(corpus_name, corpus, tokenizer, settings.passage_prefix,
                                   settings.passage_max_len);
  }
  if (!files.corpus.empty()) {
    note_passages(input.notes, validates ? Split::validation : Split::test, options.corpus_file,
                  corpus, input.corpus, tokenizer);
  }
  if (validates) {
    input.own_rows = find_in_corpus(validation->second.records.rows, corpus);
    input.judgements = judge_queries(validation->second.records.rows, corpus);
    check_missing_positives(validation->second, input.judgements, options.corpus_file.string(),
                            std::ssize(corpus));
  }

  if (!options.test_file.empty()) {
    const bool are_queries = test_kind(files) == TextKind::query;
    input.test = encode_passages(options.test_file.string(), files.test.texts.rows, tokenizer,
                                 are_queries ? settings.query_prefix : settings.passage_prefix,
                                 are_queries ? settings.query_max_len : settings.passage_max_len);
    const Records<Passage>& texts = files.test.texts;
    note_passages(input.notes, Split::test, options.test_file, texts.rows, input.test, tokenizer);
    input.notes.add_records(Split::test, texts, texts.rows.size());
    input.own_rows = find_in_corpus(texts.rows, corpus);
  }
  const auto found = std::ranges::count_if(input.own_rows, [](int64_t row) { return row >= 0; });
  if (found > 0) {
    log(LogLevel::info,
        std::format("{} queries are in the corpus too, and are left out of their own hits", found));
  }
  return input;
}

}  // namespace mezzo::tasks
