#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "mezzo/io/tokenizer.h"
#include "tasks/settings/options.h"

// Whether the lengths and the tokenizer of a run fit its model.
namespace mezzo::tasks {

// `length`, which `option` sets. One that the user passed must be within the model's limit. A
// default or a remembered one gives way to it.
int64_t fit_length(const Options& options, const std::string& option, int64_t length,
                   int64_t model_limit);

// max_seq_length: the option's, else the one that the model was trained with, else the tokenizer's
// model_max_length, else 512. The option's must be within the model's limit; the others give way.
int64_t choose_max_length(const Options& options, const std::optional<Settings>& trained,
                          const Tokenizer& tokenizer, int64_t model_limit);

// Throws InputError if the tokenizer has ids that the model has no embedding for.
void check_vocabulary(std::string_view model, int64_t tokenizer_size, int64_t embedding_rows);

}  // namespace mezzo::tasks
