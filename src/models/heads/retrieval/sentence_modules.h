#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/files/model_source.h"
#include "mezzo/models/retriever.h"
#include "mezzo/nn/linear.h"

// What a sentence-transformers folder says beside its encoder: modules.json, a folder for each
// module, sentence_bert_config.json and config_sentence_transformers.json.
namespace mezzo {

struct DenseModule {
  Linear linear;
  bool has_tanh;
};

// The defaults are those of an encoder that has none of these files.
struct SentenceModel {
  RetrievalSetOptions texts;
  std::map<std::string, std::string> prompts;  // By name, as the folder has them.
  std::string default_prompt_name;
  std::string plain_prefix;

  Pooling pooling = Pooling::cls;
  bool include_prompt = true;
  std::vector<DenseModule> dense;
  bool normalize = false;
  std::optional<int64_t> truncate_dim;
  Similarity similarity = Similarity::dot;
};

// Whether its modules.json lists a Pooling.
bool is_sentence_model(const io::ModelSource& source);

// Throws InputError for a module or a setting that Mezzo lacks, unless `options` replaces it. The
// lengths may be past the encoder's limit.
SentenceModel read_sentence_model(const io::ModelSource& source, const RetrieverOptions& options);

void apply_options(const RetrieverOptions& options, SentenceModel& model);

// `width` is the encoder's.
void write_sentence_model(const std::filesystem::path& folder, const SentenceModel& model,
                          int64_t width);

}  // namespace mezzo
