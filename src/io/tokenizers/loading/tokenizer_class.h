#pragma once

#include <cstdint>
#include <string>

#include "io/tokenizers/loading/json_document.h"
#include "io/tokenizers/loading/standard_form.h"
#include "io/tokenizers/loading/tokenizer_files.h"

namespace mezzo::tokenizers {

// What a model's config.json says of its tokenizer. Either may be empty.
struct ModelHints {
  std::string tokenizer_class;
  std::string model_type;
};

// Whether the model gets type ids if `model_input_names` does not say.
enum class TypeIds : uint8_t {
  given,
  withheld,
  given_if_listed,  // Mezzo gives them, but has to list them for Transformers to do so too.
};

struct TokenizerClass {
  const StandardForm* form = nullptr;  // Null if tokenizer.json is run as it stands.
  TypeIds type_ids = TypeIds::withheld;
};

// Decides how the files are read, and writes that into their tokenizer_config.json, so that
// Transformers reads a saved copy in the same way, even without config.json.
TokenizerClass settle_class(TokenizerFiles& files, const JsonDocument& pipeline,
                            const ModelHints& hints);

}  // namespace mezzo::tokenizers
