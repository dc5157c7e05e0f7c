#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tasks/options.h"

// Whether the lengths and the tokenizer of a run fit its model.
namespace mezzo::tasks {

// `length`, which `flag` sets. A default or a remembered one gives way to the model's limit, and
// one that the user passed is an InputError.
int64_t fit_length(const Options& options, const std::string& flag, int64_t length,
                   int64_t model_limit);

// --max_seq_length: the flag's, else the one that the model was trained with, else 512 or the
// model's limit. Throws InputError if it is over that limit.
int64_t choose_max_length(const Options& options, const std::optional<Settings>& trained,
                          int64_t model_limit);

// Throws InputError if the tokenizer has ids that the model has no embedding for.
void check_vocabulary(std::string_view model, int64_t tokenizer_size, int64_t embedding_rows);

}  // namespace mezzo::tasks
