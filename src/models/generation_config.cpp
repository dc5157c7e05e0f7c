#include "models/generation_config.h"

#include <nlohmann/json.hpp>

#include <format>
#include <string>

#include "core/log.h"
#include "io/files/json_file.h"

namespace mezzo {

void warn_of_generation_settings(const Checkpoint& checkpoint) {
  // Older checkpoints keep them in config.json.
  const auto file = checkpoint.source().find("generation_config.json");
  const nlohmann::json settings =
      file ? io::read_json_object(*file) : nlohmann::json::parse(checkpoint.config().dump());
  const nlohmann::json neutral = nlohmann::json::parse(R"({
    "num_beams": 1, "length_penalty": 1, "early_stopping": false, "do_sample": false,
    "min_length": 0, "min_new_tokens": 0, "no_repeat_ngram_size": 0, "repetition_penalty": 1,
    "encoder_no_repeat_ngram_size": 0, "num_beam_groups": 1, "bad_words_ids": [],
    "suppress_tokens": [], "forced_bos_token_id": null, "forced_eos_token_id": null})");

  std::string unused;
  for (const auto& [key, value] : neutral.items()) {
    const nlohmann::json asked = settings.value(key, value);
    if (asked.is_null() || asked == value) continue;
    unused += std::format("{}{} = {:.40}", unused.empty() ? "" : ", ", key, asked.dump());
  }
  if (unused.empty()) return;
  log(LogLevel::warning,
      std::format("{}: Mezzo generates by the options that it is given, and does not apply the "
                  "checkpoint's: {}",
                  checkpoint.source().name(), unused));
}

}  // namespace mezzo
