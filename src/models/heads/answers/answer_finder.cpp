#include "mezzo/models/answer_finder.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>

#include <limits>
#include <utility>

#include <ATen/ops/cat.h>
#include "base/describe.h"
#include "base/fail.h"
#include "mezzo/core/device.h"
#include "mezzo/nn/cross_entropy.h"
#include "mezzo/nn/lora.h"
#include "models/heads/classifiers/classifier_head.h"
#include "models/heads/head_modules.h"

namespace mezzo {
namespace {

constexpr const char* kAnswerSuffix = "ForQuestionAnswering";

const ClassHead& answer_head_of(const Config& config) {
  const std::optional<ClassHead>& head = family_of(config).answer_head;
  if (head) return *head;
  config.reject("model_type",
                "that family has no head for answers. These do: " +
                    model_types([](const Family& other) { return other.answer_head.has_value(); }));
}

}  // namespace

AnswerFinder::AnswerFinder(std::shared_ptr<Encoder> encoder) : encoder_(std::move(encoder)) {
  if (!encoder_) fail("AnswerFinder needs an encoder");
  const Config config = config_of(*encoder_);
  register_module(family_of(config).prefix, encoder_);
  head_ = std::make_shared<ClassLayers>(
      *this, config, answer_head_of(config), encoder_->width(),
      HeadPurpose{HeadInput::tokens, ProblemType::single_label, {"start", "end"}});
}

std::shared_ptr<AnswerFinder> AnswerFinder::from_pretrained(const std::string& name_or_path,
                                                            const AnswerFinderOptions& options) {
  StoredModel pretrained(name_or_path);
  const Config& config = pretrained.config();
  const std::string& output = answer_head_of(config).output;
  // In some families a classifier of two classes has the same names and shapes.
  const bool is_for_classes = output == pretrained.family().text_head.output &&
                              config.architecture().ends_with("Classification");
  if (options.require_head &&
      (is_for_classes || !pretrained.has_module(output.substr(0, output.find('.'))))) {
    fail("{} has no head for answers. Train it with @task=question_answering first", name_or_path);
  }
  auto model = std::make_shared<AnswerFinder>(pretrained.build_encoder({.pooler = false}));
  if (options.require_head) {
    pretrained.load_into(*model);
    return model;
  }
  const std::vector<std::string>& head = model->head_->modules();
  pretrained.load_into(*model, head);
  train_whole(*model, head);
  if (options.new_head || is_for_classes) initialize_modules(*model, head, config);
  return model;
}

void AnswerFinder::save_pretrained(const std::filesystem::path& folder) const {
  Config config = config_of(*encoder_);
  config.set_labels({});  // Transformers sizes the head by their number, which defaults to 2.
  save_model(*this, config, kAnswerSuffix, folder);
}

at::Tensor AnswerFinder::forward(const Batch& batch) {
  return (*head_)(encoder_->forward(batch), is_training());
}

Loss AnswerFinder::loss(const Batch& batch) {
  return answer_loss(forward(batch), batch);
}

Loss answer_loss(const at::Tensor& logits, const Batch& batch) {
  const Packing& packing = batch.packing;
  const int64_t sequences = packing.sequences();
  if (!logits.defined() || logits.sizes() != at::IntArrayRef{packing.tokens(), 2}) {
    fail("logits must have the shape [{}, 2]; got {}", packing.tokens(), describe(logits));
  }
  const at::Tensor offsets =
      at::tensor(at::IntArrayRef(packing.offsets().data(), sequences + 1), at::kLong).unsqueeze(1);
  const at::Tensor lengths = offsets.diff(1, 0);
  const at::Tensor& labels = batch.labels;
  if (!labels.defined() || labels.scalar_type() != at::kLong ||
      labels.sizes() != at::IntArrayRef{sequences, 2} ||
      !(labels.cpu().ge(0) & labels.cpu().lt(lengths)).all().item<bool>()) {
    fail("labels must be an int64 tensor of shape [{}, 2], of places within each sequence; got {}",
         sequences, describe(labels));
  }
  // [sequences, longest]. Places past a sequence's end read one more row, which takes no
  // probability.
  const at::Tensor places = at::arange(packing.max_length(), at::kLong);
  const at::Tensor rows =
      (offsets.slice(0, 0, sequences) + places).masked_fill(places.ge(lengths), packing.tokens());
  const at::Tensor nothing = logits.new_full({1, 2}, -std::numeric_limits<double>::infinity());
  const at::Tensor padded = at::cat({logits, nothing}).index({to_device(rows, logits.device())});
  return cross_entropy(padded.transpose(1, 2).flatten(0, 1), labels.flatten());
}

}  // namespace mezzo
