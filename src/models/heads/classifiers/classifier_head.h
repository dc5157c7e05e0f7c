#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "mezzo/models/classifier_options.h"
#include "mezzo/models/config.h"
#include "mezzo/nn/linear.h"
#include "models/loading/stored_model.h"

// The classes and the problem type of a head, from its options and to and from its checkpoint.
namespace mezzo {

// Only a HierarchicalClassifier's checkpoint has this module.
inline constexpr const char* kDocumentEncoder = "document_encoder";

// The outputs of the head that the config describes.
int64_t outputs_in_config(const Config& config);

// Their names: LABEL_0 and so on, if it gives none.
std::vector<std::string> classes_in_config(const Config& config);

// A name for each output.
std::vector<std::string> choose_classes(const Config& config, const ClassifierOptions& options);

// Throws InputError if the config describes a head for another problem.
void require_problem_type(const Config& config, ProblemType problem);

// Heads for texts and for tokens may have the same names and shapes.
enum class HeadInput : std::uint8_t { texts, tokens };

// Throws InputError if the checkpoint's head reads the other, or has other outputs than its config.
void require_head(StoredModel& pretrained, HeadInput input);

// What a head is about to be trained for.
struct HeadPurpose {
  HeadInput input;
  ProblemType problem;
  std::vector<std::string> classes;
  std::map<std::string, double> shares;  // As ClassifierOptions::label_shares.
  bool starts_fresh = false;
};

HeadPurpose purpose_for_texts(const ClassifierOptions& options, std::vector<std::string> classes);

// From an encoder's states to logits. It holds handles to what the model owns.
class ClassLayers {
 public:
  // Registers them in `model`, under modules that it does not have yet, with fresh weights.
  ClassLayers(torch::nn::Module& model, const Config& config, const ClassHead& form, int64_t width,
              const HeadPurpose& purpose);

  at::Tensor operator()(const at::Tensor& states, bool training);

  // Keeps, in a model that is loaded, only what suits the purpose. A head for another job is drawn
  // afresh. If both sides name their classes, each keeps the row of its name.
  void adapt(StoredModel& pretrained, const torch::nn::Module& model,
             const HeadPurpose& purpose) const;

  // The model's children that it consists of.
  const std::vector<std::string>& modules() const { return modules_; }

 private:
  void start_fresh(const torch::nn::Module& model, const Config& config,
                   const HeadPurpose& purpose) const;
  void match_rows(StoredModel& pretrained, const HeadPurpose& purpose) const;

  std::vector<std::string> modules_;
  Transform transform_;
  double dropout_;
  std::string output_path_;
  Linear output_{nullptr};
};

// The encoder's config, with the head described.
Config classifier_config(const Encoder& encoder, const std::vector<std::string>& classes,
                         ProblemType problem);

}  // namespace mezzo
