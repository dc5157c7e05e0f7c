#include "tasks/text_input.h"

#include <algorithm>
#include <format>
#include <utility>

#include "core/fail.h"
#include "mezzo/core/log.h"

namespace mezzo::tasks {
namespace {

// A wrong guess at the columns must show in the log.
std::string describe_columns(const LabelledTexts& texts) {
  constexpr size_t kMaxUnread = 8;
  const auto& [text, text_pair, label] = texts.columns;
  std::string line = "text: column " + text;
  if (!text_pair.empty()) line += " and " + text_pair;
  if (!label.empty()) line += "; label: column " + label;
  for (size_t i = 0; i < std::min(texts.unread.size(), kMaxUnread); ++i) {
    line += (i == 0 ? "; not read: " : ", ") + texts.unread[i];
  }
  return texts.unread.size() > kMaxUnread ? line + ", ..." : line;
}

}  // namespace

std::span<const LabelledText> TextFile::used() const {
  const int64_t rows = std::ssize(all.rows);
  return std::span(all.rows).first(std::min(rows, max_samples.value_or(rows)));
}

TextFiles read_text_files(const Options& options, const std::optional<Settings>& trained) {
  TextFiles files;
  TextColumns like = trained ? trained->columns : TextColumns{};
  for (const auto& [split, path, max_samples] : input_files(options)) {
    LabelledTexts texts =
        read_labelled_texts(path, options.settings.columns,
                            split == Split::test ? Labels::ignored : Labels::required, like);
    if (split == Split::train) like = texts.columns;
    if (!like.text.empty() && like.text_pair.empty() != texts.columns.text_pair.empty()) {
      log(LogLevel::warning,
          std::format("{} holds {}, unlike the training file; see --text_pair_column_name",
                      path.string(), like.text_pair.empty() ? "pairs of texts" : "single texts"));
    }
    files[split] = {.path = path, .all = std::move(texts), .max_samples = max_samples};
  }
  return files;
}

int64_t choose_max_length(const Options& options, const std::optional<Settings>& trained,
                          int64_t model_limit) {
  constexpr int64_t kDefault = 512;
  const int64_t chosen = options.settings.max_seq_length;
  if (chosen > model_limit) {
    fail("--max_seq_length is {}, but {} takes at most {} tokens", chosen, options.model,
         model_limit);
  }
  if (chosen > 0) return chosen;
  const bool remembered = trained && trained->max_seq_length > 0;
  return std::min(remembered ? trained->max_seq_length : kDefault, model_limit);
}

void check_vocabulary(std::string_view model, int64_t tokenizer_size, int64_t embedding_rows) {
  if (tokenizer_size > embedding_rows) {
    fail(
        "{}: the tokenizer has {} ids, but vocab_size in config.json is {}. Are they from the "
        "same model?",
        model, tokenizer_size, embedding_rows);
  }
}

std::vector<Encoding> encode_texts(const TextFile& file, const Tokenizer& tokenizer,
                                   int64_t max_length) {
  std::vector<Encoding> texts;
  texts.reserve(file.used().size());
  try {
    for (const LabelledText& row : file.used()) {
      texts.push_back(row.text_pair ? tokenizer.encode(row.text, *row.text_pair, max_length)
                                    : tokenizer.encode(row.text, max_length));
    }
  } catch (const InputError& error) {  // The tokenizer refuses a length, never a text.
    fail("--max_seq_length: {}", error.what());
  }
  log(LogLevel::info,
      std::format("{}: {} {}, {} truncated to {} tokens ({})", file.path.string(), texts.size(),
                  file.all.columns.text_pair.empty() ? "texts" : "pairs",
                  std::ranges::count_if(texts, &Encoding::truncated), max_length,
                  describe_columns(file.all)));
  return texts;
}

}  // namespace mezzo::tasks
