#include "models/heads/classifier_head.h"

#include <algorithm>
#include <format>
#include <set>
#include <string_view>

#include "core/fail.h"
#include "mezzo/core/log.h"
#include "models/family.h"
#include "models/modules.h"

namespace mezzo {
namespace {

std::string_view name_in_config(ProblemType problem) {
  if (problem == ProblemType::regression) return "regression";
  return problem == ProblemType::multi_label ? "multi_label_classification"
                                             : "single_label_classification";
}

int64_t outputs_in_config(const Config& config) {
  const std::vector<std::string> known = config.labels();
  return known.empty() ? config.size("num_labels", 2) : std::ssize(known);
}

std::vector<std::string> name_classes(const Config& config, const ClassifierOptions& options) {
  std::vector<std::string> known = config.labels();
  if (!options.labels.empty()) {
    if (options.num_labels != 0 && options.num_labels != std::ssize(options.labels)) {
      fail("num_labels is {}, but {} labels are named", options.num_labels, options.labels.size());
    }
    std::set<std::string_view> seen;
    for (const std::string& label : options.labels) {
      if (!seen.insert(label).second) fail("the label '{}' is named twice", label);
    }
    return std::ranges::is_permutation(known, options.labels) ? known : options.labels;
  }
  int64_t count = options.num_labels;
  if (count == 0) {
    count = options.problem_type == ProblemType::regression ? 1 : outputs_in_config(config);
  }
  if (count == std::ssize(known)) return known;
  std::vector<std::string> labels;
  labels.reserve(std::max<int64_t>(count, 0));
  for (int64_t id = 0; id < count; ++id) labels.push_back(std::format("LABEL_{}", id));
  return labels;
}

}  // namespace

std::vector<std::string> choose_classes(const Config& config, const ClassifierOptions& options) {
  std::vector<std::string> classes = name_classes(config, options);
  if (options.problem_type == ProblemType::regression && classes.size() != 1) {
    fail("a regression head has 1 output; got {} labels", classes.size());
  }
  // With one class the loss is always 0, and nothing would be learnt.
  if (options.problem_type == ProblemType::single_label && classes.size() < 2) {
    fail("a classifier needs at least 2 classes; got {}", classes.size());
  }
  if (classes.empty()) fail("a multi-label classifier needs at least 1 class");
  return classes;
}

void require_problem_type(const Config& config, ProblemType problem) {
  const std::string_view wanted = name_in_config(problem);
  const std::string stated = config.text("problem_type", "");
  if (!stated.empty() && stated != wanted) {
    config.reject("problem_type", std::format("this model's head must be one for {}", wanted));
  }
  if (problem == ProblemType::regression && outputs_in_config(config) != 1) {
    config.reject("id2label", "a head for regression must have one output");
  }
  if (problem == ProblemType::multi_label && stated.empty()) {
    log(LogLevel::warning,
        "config.json has no problem_type, so the head may not be one for multi-label; reading each "
        "logit as a class of its own");
  }
}

void reset_foreign_head(Checkpoint& checkpoint, torch::nn::Module& model, const std::string& head,
                        ProblemType problem) {
  const Config& config = checkpoint.config();
  const std::string trained_for = config.text("problem_type", name_in_config(problem));
  if (trained_for == name_in_config(problem) || !checkpoint.has_module(head)) return;
  initialize(container(model, head), config);
  log(LogLevel::info, std::format("{}: {} was trained for {}, so it starts fresh",
                                  checkpoint.source().name(), head, trained_for));
}

Config classifier_config(const Encoder& encoder, const std::vector<std::string>& classes,
                         ProblemType problem) {
  Config config = config_of(encoder);
  config.set_labels(classes);
  config.set("problem_type", name_in_config(problem));
  return config;
}

}  // namespace mezzo
