#pragma once

#include <cstdint>
#include <filesystem>

#include "mezzo/models/seq2seq.h"
#include "models/generation/beam_search.h"
#include "models/loading/stored_model.h"

namespace mezzo {

// From `file` or, if that is empty, from the model.
Config read_generation_file(const StoredModel& pretrained, const std::filesystem::path& file);

// A model's generation_config.json. A key is checked when it is used, so that a model which asks
// for sampling can still be trained and saved.
class GenerationConfig {
 public:
  // Where `settings` do not name the start and the end tokens, these do.
  GenerationConfig(Config settings, int64_t start_token, const TokenIds& end_tokens);

  GenerationOptions defaults() const;
  void set_defaults(const GenerationOptions& options);

  // Throws InputError, naming the key, if one would change the text in a way that Mezzo lacks.
  SearchSettings search_settings(const GenerationOptions& options, int64_t vocab_size) const;

  void save(const std::filesystem::path& folder) const;

 private:
  Config settings_;
};

}  // namespace mezzo
