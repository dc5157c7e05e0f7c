#pragma once

#include <torch/nn/module.h>

#include <string>
#include <vector>

#include "mezzo/models/sequence_classifier.h"
#include "models/checkpoint.h"
#include "models/config.h"

// The classes and the problem type of a head, from its options and to and from its checkpoint.
namespace mezzo {

// Only a HierarchicalClassifier's checkpoint has this module.
inline constexpr const char* kDocumentEncoder = "document_encoder";

// A name for each output.
std::vector<std::string> choose_classes(const Config& config, const ClassifierOptions& options);

// Throws InputError if the config describes a head for another problem.
void require_problem_type(const Config& config, ProblemType problem);

// Draws the module `head` of a loaded model afresh if it was trained for another problem.
void reset_foreign_head(Checkpoint& checkpoint, torch::nn::Module& model, const std::string& head,
                        ProblemType problem);

// The encoder's config, with the head described.
Config classifier_config(const Encoder& encoder, const std::vector<std::string>& classes,
                         ProblemType problem);

}  // namespace mezzo
