#include "tasks/settings/adapter_choice.h"

#include <algorithm>
#include <format>
#include <string>
#include <system_error>
#include <vector>

#include "base/fail.h"
#include "base/join.h"
#include "mezzo/core/log.h"
#include "mezzo/models/adapter.h"
#include "models/loading/stored_model.h"

namespace mezzo::tasks {
namespace {

LoraOptions with_choices(LoraOptions lora, const LoraChoices& chosen) {
  lora.r = chosen.r.value_or(lora.r);
  lora.alpha = chosen.alpha.value_or(lora.alpha);
  lora.dropout = chosen.dropout.value_or(lora.dropout);
  if (!chosen.target_modules.empty()) lora.target_modules = chosen.target_modules;
  return lora;
}

void require_agreement(const Options& options, const LoraChoices& chosen, const LoraOptions& own) {
  const LoraOptions asked = with_choices(own, chosen);
  const bool same_targets = asked.target_modules == std::vector<std::string>{"all-linear"} ||
                            std::ranges::is_permutation(asked.target_modules, own.target_modules);
  if (asked.r == own.r && asked.alpha == own.alpha && asked.dropout == own.dropout && same_targets)
    return;
  fail(
      "{} is an adapter with @lora_r={}, @lora_alpha={} and @lora_dropout={}, on {}. Leave such "
      "options out to go on with it, or merge it first",
      options.model, own.r, own.alpha, own.dropout, join(own.target_modules));
}

}  // namespace

void settle_adapter(const Options& options, torch::nn::Module& model) {
  if (const auto own = lora_of(model)) {
    if (options.lora) require_agreement(options, *options.lora, *own);
  } else if (options.lora) {
    add_lora(model, options.model, with_choices({}, *options.lora));
  } else {
    return;
  }
  int64_t trained = 0;
  int64_t all = 0;
  for (const at::Tensor& parameter : model.parameters()) {
    all += parameter.numel();
    if (parameter.requires_grad()) trained += parameter.numel();
  }
  const auto lora = lora_of(model);
  log(LogLevel::info, std::format("LoRA of rank {} on {}: training {} of {} parameters", lora->r,
                                  join(lora->target_modules, 8), trained, all));
}

void protect_base(const Options& options, const std::filesystem::path& output_dir) {
  if (std::error_code ignored; !std::filesystem::is_directory(options.model, ignored)) return;
  const io::ModelSource source(options.model);
  if (options.lora || source.is_adapter()) require_apart(source.base().name(), output_dir);
}

}  // namespace mezzo::tasks
