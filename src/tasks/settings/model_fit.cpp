#include "tasks/settings/model_fit.h"

#include <algorithm>

#include "base/fail.h"
#include "mezzo/core/log.h"

namespace mezzo::tasks {
namespace {

void check_length(const Options& options, std::string_view option, int64_t length, int64_t limit) {
  if (length > limit) {
    fail("{} is {}, but {} takes at most {} tokens", option_name(option), length, options.model,
         limit);
  }
}

}  // namespace

int64_t fit_length(const Options& options, const std::string& option, int64_t length,
                   int64_t model_limit) {
  if (options.given.contains(option)) check_length(options, option, length, model_limit);
  return std::min(length, model_limit);
}

int64_t choose_max_length(const Options& options, const std::optional<Settings>& trained,
                          const Tokenizer& tokenizer, int64_t model_limit) {
  constexpr int64_t kDefault = 512;
  const int64_t chosen = options.settings.max_seq_length;
  check_length(options, "max_seq_length", chosen, model_limit);
  if (chosen > 0) return chosen;
  const bool remembered = trained && trained->max_seq_length > 0;
  const int64_t stated = tokenizer.model_max_length().value_or(kDefault);
  return std::min(remembered ? trained->max_seq_length : stated, model_limit);
}

void check_vocabulary(std::string_view model, int64_t tokenizer_size, int64_t embedding_rows) {
  if (tokenizer_size > embedding_rows) {
    fail(
        "{}: the tokenizer has {} ids, but vocab_size in config.json is {}. Are they from the "
        "same model?",
        model, tokenizer_size, embedding_rows);
  }
}

}  // namespace mezzo::tasks
