#include "models/heads/classifiers/classifier_head.h"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <optional>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "base/fail.h"
#include "io/strings/label_spelling.h"
#include "mezzo/core/log.h"
#include "mezzo/core/modules.h"
#include "mezzo/nn/dropout.h"
#include "mezzo/nn/lora.h"
#include "models/heads/head_modules.h"
#include "models/loading/families.h"

namespace mezzo {
namespace {

std::string_view name_in_config(ProblemType problem) {
  if (problem == ProblemType::regression) return "regression";
  return problem == ProblemType::multi_label ? "multi_label_classification"
                                             : "single_label_classification";
}

std::vector<std::string> placeholder_classes(int64_t count) {
  std::vector<std::string> labels;
  labels.reserve(std::max<int64_t>(count, 0));
  for (int64_t id = 0; id < count; ++id) labels.push_back(std::format("LABEL_{}", id));
  return labels;
}

// In any order. `b` has no name twice.
bool are_same_classes(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  using Set = std::unordered_set<std::string_view>;
  return a.size() == b.size() && Set(a.begin(), a.end()) == Set(b.begin(), b.end());
}

std::vector<std::string> name_classes(const Config& config, const ClassifierOptions& options) {
  std::vector<std::string> known = config.labels();
  if (!options.labels.empty()) {
    if (options.num_labels != 0 && options.num_labels != std::ssize(options.labels)) {
      fail("num_labels is {}, but {} labels are named", options.num_labels, options.labels.size());
    }
    std::unordered_set<std::string_view> seen;
    for (const std::string& label : options.labels) {
      if (!seen.insert(label).second) fail("the label '{}' is named twice", label);
    }
    return !options.keep_order && are_same_classes(known, options.labels) ? known : options.labels;
  }
  int64_t count = options.num_labels;
  if (count == 0) {
    count = options.problem_type == ProblemType::regression ? 1 : outputs_in_config(config);
  }
  return count == std::ssize(known) ? known : placeholder_classes(count);
}

bool reads_other_input(const Config& config, HeadInput input) {
  const std::string name = config.architecture();
  if (input == HeadInput::texts) return name.ends_with("ForTokenClassification");
  return name.ends_with(family_of(config).classifier_suffix) &&
         (name.ends_with("Classification") || !config.text("problem_type", "").empty());
}

// Unlike LABEL_0 or 1, which only number their classes.
bool are_names(const std::vector<std::string>& classes) {
  return !std::ranges::all_of(classes, [](const std::string& name) {
    return name.starts_with("LABEL_") || name.find_first_not_of("-0123456789") == std::string::npos;
  });
}

void start_at_odds(const at::Tensor& output_bias, const HeadPurpose& purpose) {
  for (int64_t row = 0; row < std::ssize(purpose.classes); ++row) {
    const auto found = purpose.shares.find(purpose.classes[row]);
    if (found == purpose.shares.end()) continue;
    output_bias.detach()[row].fill_(std::log(found->second / (1 - found->second)));
  }
}

}  // namespace

int64_t outputs_in_config(const Config& config) {
  const std::vector<std::string> known = config.labels();
  return known.empty() ? config.size("num_labels", 2) : std::ssize(known);
}

std::vector<std::string> classes_in_config(const Config& config) {
  return name_classes(config, {});
}

std::vector<std::string> choose_classes(const Config& config, const ClassifierOptions& options) {
  if (options.new_head && options.require_head)
    fail("new_head and require_head exclude each other");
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
  if (problem == ProblemType::multi_label && stated.empty() && outputs_in_config(config) > 1) {
    log(LogLevel::warning,
        "config.json has no problem_type, so the head may not be one for multi-label; reading each "
        "logit as a class of its own");
  }
}

void require_head(StoredModel& pretrained, HeadInput input) {
  if (reads_other_input(pretrained.config(), input)) {
    const bool tokens = input == HeadInput::tokens;
    fail("{} classifies {}. Train it with @task={} first", pretrained.source().name(),
         tokens ? "whole texts, not words" : "words, not whole texts",
         tokens ? "ner" : "classification");
  }
  const Family& family = pretrained.family();
  const ClassHead& head = input == HeadInput::texts ? family.text_head : family.token_head;
  pretrained.require_rows(head.output + ".weight", outputs_in_config(pretrained.config()),
                          "id2label or num_labels");
}

HeadPurpose purpose_for_texts(const ClassifierOptions& options, std::vector<std::string> classes) {
  if (!options.label_shares.empty() && options.problem_type != ProblemType::multi_label) {
    fail("label_shares is for ProblemType::multi_label; leave it empty");
  }
  const std::unordered_set<std::string> known(classes.begin(), classes.end());
  for (const auto& [label, share] : options.label_shares) {
    if (!known.contains(label)) {
      fail("label_shares names '{}', which is not one of the classes", label);
    }
    if (!(share > 0) || share >= 1) {
      fail("the share of label '{}' must be above 0 and below 1; got {}", label, share);
    }
  }
  return {HeadInput::texts, options.problem_type, std::move(classes), options.label_shares,
          options.new_head};
}

ClassLayers::ClassLayers(torch::nn::Module& model, const Config& config, const ClassHead& form,
                         int64_t width, const HeadPurpose& purpose)
    : dropout_(form.dropout ? form.dropout(config) : 0), output_path_(form.output) {
  const auto before = std::ssize(model.children());
  if (form.transform) transform_ = form.transform(model, config, width);
  output_ = add_module(model, output_path_, Linear(width, std::ssize(purpose.classes)));
  modules_ = model.named_children().keys();
  modules_.erase(modules_.begin(), modules_.begin() + before);
  start_fresh(model, config, purpose);
}

at::Tensor ClassLayers::operator()(const at::Tensor& states, bool training) {
  return output_(
      mezzo::dropout(transform_ ? transform_(states, training) : states, training ? dropout_ : 0));
}

void ClassLayers::start_fresh(const torch::nn::Module& model, const Config& config,
                              const HeadPurpose& purpose) const {
  initialize_modules(model, modules_, config);
  start_at_odds(output_->bias, purpose);
}

// Gives each class the row that the stored output layer has for its name, or a fresh one.
void ClassLayers::match_rows(StoredModel& pretrained, const HeadPurpose& purpose) const {
  const std::vector<std::string>& classes = purpose.classes;
  const std::vector<std::string> known = pretrained.config().labels();
  initialize(*output_, pretrained.config());
  start_at_odds(output_->bias, purpose);
  const ClassFinder finder(known);
  std::vector<int64_t> rows;
  std::vector<int64_t> stored_rows;
  for (int64_t row = 0; row < std::ssize(classes); ++row) {
    if (const std::optional<int64_t> from = finder.alike(classes[row])) {
      rows.push_back(row);
      stored_rows.push_back(*from);
    }
  }
  size_t kept = 0;
  for (const auto& parameter : output_->named_parameters()) {
    const at::Tensor stored = pretrained.read(output_path_ + "." + parameter.key());
    if (!stored.defined() || stored.dim() != parameter->dim() ||
        stored.size(0) != std::ssize(known) || stored[0].sizes() != (*parameter)[0].sizes()) {
      continue;
    }
    parameter->detach().index_copy_(
        0, at::tensor(rows, at::kLong),
        stored.index_select(0, at::tensor(stored_rows, at::kLong)).to(parameter->scalar_type()));
    kept = rows.size();
  }
  log(LogLevel::info,
      std::format(
          "{} has other classes, or another order: {} of the {} keep their row of {} by name{}",
          pretrained.source().name(), kept, classes.size(), output_path_,
          kept < classes.size() ? ", and the rest start fresh" : ""));
}

void ClassLayers::adapt(StoredModel& pretrained, const torch::nn::Module& model,
                        const HeadPurpose& purpose) const {
  train_whole(model, modules_);
  if (const at::Tensor stored = pretrained.read(output_path_ + ".bias");
      !stored.defined() || stored.sizes() != output_->bias.sizes()) {
    start_at_odds(output_->bias, purpose);  // Loading has left it fresh.
  }
  const std::string head = output_path_.substr(0, output_path_.find('.'));
  if (!pretrained.has_module(head)) return;

  const Config& config = pretrained.config();
  const std::string_view problem = name_in_config(purpose.problem);
  std::string trained_for = config.text("problem_type", problem);
  if (purpose.input == HeadInput::tokens) trained_for = problem;  // The key means nothing to those.
  if (reads_other_input(config, purpose.input)) trained_for = "another task";
  if (purpose.starts_fresh) {
    start_fresh(model, config, purpose);
    return;
  }
  if (trained_for != problem) {
    start_fresh(model, config, purpose);
    log(LogLevel::info, std::format("{}: {} was trained for {}, so it starts fresh",
                                    pretrained.source().name(), head, trained_for));
    return;
  }
  const std::vector<std::string> known = config.labels();
  if (known == purpose.classes) return;
  if ((are_names(known) && are_names(purpose.classes)) ||
      are_same_classes(known, purpose.classes)) {
    match_rows(pretrained, purpose);
  }
}

Config classifier_config(const Encoder& encoder, const std::vector<std::string>& classes,
                         ProblemType problem) {
  Config config = config_of(encoder);
  config.set_labels(classes);
  config.set("problem_type", name_in_config(problem));
  return config;
}

}  // namespace mezzo
