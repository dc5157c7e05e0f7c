#include "mezzo/models/seq2seq.h"

#include <utility>

#include "base/fail.h"
#include "io/files/model_folder.h"
#include "mezzo/core/modules.h"
#include "models/common/sequences.h"
#include "models/generation/generation_config.h"
#include "models/loading/stored_model.h"

namespace mezzo {

struct Seq2Seq::Settings {
  std::string config_json;
  int64_t start_token;
  TokenIds end_tokens;
  GenerationConfig generation{Config("{}", "the generation settings"), start_token, end_tokens};
};

Seq2Seq::Seq2Seq(const Config& config, int64_t start_token, const std::vector<int64_t>& end_tokens)
    : settings_(std::make_shared<Settings>(Settings{config.dump(), start_token, end_tokens})) {}

std::shared_ptr<Seq2Seq> Seq2Seq::from_pretrained(const std::string& name_or_path,
                                                  const std::filesystem::path& generation_config) {
  StoredModel pretrained(name_or_path);
  const Config& config = pretrained.config();
  const Family& family = pretrained.family();
  if (!family.seq2seq) {
    config.reject("model_type",
                  "writing text takes a decoder, which only these have: " +
                      model_types([](const Family& other) { return other.seq2seq != nullptr; }));
  }
  const Uninitialized weights_follow;
  // First, so that a config is refused before the weights are fetched.
  std::shared_ptr<Seq2Seq> model = family.seq2seq(config, /*has_own_output_layer=*/false);
  GenerationConfig generation(read_generation_file(pretrained, generation_config),
                              model->settings_->start_token, model->settings_->end_tokens);
  if (!pretrained.has_module("decoder")) {
    fail("{} holds an encoder alone, and writing text takes a decoder too; use a whole checkpoint",
         name_or_path);
  }
  if (pretrained.has_own_output_layer()) model = family.seq2seq(config, true);
  model->settings_->generation = std::move(generation);
  pretrained.allocate_if_stored(*model);
  pretrained.load_into(*model);
  return model;
}

void Seq2Seq::save_pretrained(const std::filesystem::path& folder) const {
  Config config(settings_->config_json, "the model's config");
  torch::nn::Module saved;
  for (const auto& child : named_children()) saved.register_module(child.key(), child.value());
  for (const auto& own : named_parameters(/*recurse=*/false)) {
    saved.register_parameter(own.key(), own->detach());
  }
  amend_saved(config, saved);
  io::save_files(folder, io::Part::model, [&](const std::filesystem::path& staging) {
    save_model(saved, config, "ForConditionalGeneration", staging);
    settings_->generation.save(staging);
  });
}

std::vector<std::vector<int32_t>> Seq2Seq::generate(const Batch& sources,
                                                    const GenerationOptions& options) {
  check_sequences(sources, Encoder::kUnlimitedLength);
  const SearchSettings search = settings_->generation.search_settings(options, vocab_size());
  const c10::NoGradGuard no_grad;
  const EvaluationMode no_dropout(*this);
  return beam_search(*start_writing(sources), ids_by_sequence(sources), search);
}

GenerationOptions Seq2Seq::generation_defaults() const {
  return settings_->generation.defaults();
}

void Seq2Seq::set_generation_defaults(const GenerationOptions& options) {
  settings_->generation.set_defaults(options);
}

}  // namespace mezzo
