#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "io/text/labelled_texts.h"
#include "mezzo/core/encoding.h"
#include "mezzo/io/tokenizer.h"
#include "tasks/options.h"

// From files to token ids, for the jobs whose record is a text or a pair with a label.
namespace mezzo::tasks {

struct TextFile {
  std::filesystem::path path;
  LabelledTexts all;
  std::optional<int64_t> max_samples;

  // The first `max_samples` rows.
  std::span<const LabelledText> used() const;
};

using TextFiles = std::map<Split, TextFile>;

// Reads each file that `options` names, by the columns of the training file where it has them.
TextFiles read_text_files(const Options& options, const std::optional<Settings>& trained);

// The flag's, else the one that the model was trained with, else 512 or the model's limit.
// Throws InputError if it is over that limit.
int64_t choose_max_length(const Options& options, const std::optional<Settings>& trained,
                          int64_t model_limit);

// Throws InputError if the tokenizer has ids that the model has no embedding for.
void check_vocabulary(std::string_view model, int64_t tokenizer_size, int64_t embedding_rows);

// Encodes the used rows, and logs how many there are and how many were cut.
std::vector<Encoding> encode_texts(const TextFile& file, const Tokenizer& tokenizer,
                                   int64_t max_length);

}  // namespace mezzo::tasks
