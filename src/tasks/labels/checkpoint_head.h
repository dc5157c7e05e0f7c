#pragma once

#include <optional>

#include "mezzo/models/classifier_options.h"
#include "models/loading/stored_model.h"
#include "tasks/labels/classes.h"
#include "tasks/settings/options.h"

// What a run does with the head that its checkpoint has.
namespace mezzo::tasks {

// `labels` are those of the run's first file, and empty for prediction.
Classes settle_classes(const Options& options, const std::optional<Settings>& trained,
                       const FileLabels& labels);

// To train `classes`, or else the checkpoint's head as it is.
ClassifierOptions head_for(const Options& options, ProblemType problem,
                           const std::vector<std::string>& classes = {});

// A cross-encoder's one output is a logit. Throws InputError if training would drop that head
// unasked, or fit it by squared error to a regression's labels, which may all be 0 or 1.
void protect_cross_encoder(const Options& options, ProblemType problem,
                           bool labels_are_bits = false);

// Whether sentence-transformers saved it with one output.
bool is_cross_encoder(const StoredModel& model);

}  // namespace mezzo::tasks
