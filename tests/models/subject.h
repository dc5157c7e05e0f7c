#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <string>

#include "mezzo/models/seq2seq.h"
#include "mezzo/models/sequence_classifier.h"
#include "models/fixtures.h"
#include "support/tensors.h"

namespace mezzo::test {

// NaN if any is.
inline double worst(const std::map<std::string, double>& errors) {
  double largest = 0;
  for (const auto& [name, error] : errors) {
    if (std::isnan(error)) return error;
    largest = std::max(largest, error);
  }
  return largest;
}

// A fixture of scripts/make_family_fixtures.py, loaded as the kind of model that it is.
class Subject {
 public:
  explicit Subject(const std::string& name) : Subject(name, fixture(name)) {}

  // The fixture's batch and results, with the model in another folder.
  Subject(const std::string& name, const std::filesystem::path& folder) : data(name) {
    if (data.expected.contains("target_ids")) {
      targets = Batch::from_padded(data.expected.at("target_ids"), data.expected.at("target_mask"));
      module = seq2seq = Seq2Seq::from_pretrained(folder);
    } else if (data.expected.contains("logits")) {
      module = classifier = SequenceClassifier::from_pretrained(folder, {.require_head = true});
    } else {
      module = encoder = Encoder::from_pretrained(folder);
    }
  }

  at::Tensor states() const {
    return encoder ? encoder->forward(data.batch) : classifier->encoder().forward(data.batch);
  }

  at::Tensor logits() const {
    return seq2seq ? seq2seq->forward(data.batch, targets) : classifier->forward(data.batch);
  }

  Loss loss() const {
    if (encoder) return {states().sin().sum(), data.batch.packing.tokens()};
    return seq2seq ? seq2seq->loss(data.batch, targets) : classifier->loss(data.batch);
  }

  void save(const std::filesystem::path& folder) const {
    if (encoder) encoder->save_pretrained(folder);
    if (classifier) classifier->save_pretrained(folder);
    if (seq2seq) seq2seq->save_pretrained(folder);
  }

  // The worse of the states' and the logits' errors against Transformers, as far as it gives them.
  double output_error() const {
    const Tensors& exact = data.expected;
    std::map<std::string, double> errors;
    if (exact.contains("logits")) errors["logits"] = relative_error(logits(), exact.at("logits"));
    if (exact.contains("last_hidden_state")) {
      errors["states"] = relative_error(states(), exact.at("last_hidden_state"));
    }
    return worst(errors);
  }

  // Multiplies the parameters whose names end so. Whoever does that must keep the function the
  // same.
  void rescale(const std::string& ending, double factor) {
    bool found = false;
    for (const auto& parameter : module->named_parameters()) {
      if (!parameter.key().ends_with(ending)) continue;
      parameter->detach().mul_(factor);
      factors_.emplace(parameter.key(), 1).first->second *= factor;
      found = true;
    }
    EXPECT_TRUE(found) << ending;
  }

  // Each parameter's error against Transformers, after backward on `weight` times the mean loss.
  std::map<std::string, double> gradient_errors(double weight = 1) const {
    module->zero_grad();
    const Loss total = loss();
    (total.sum * (weight / static_cast<double>(total.count))).backward();

    std::map<std::string, double> errors;
    for (const auto& parameter : module->named_parameters()) {
      const std::string& name = parameter.key();
      const double factor = factors_.contains(name) ? factors_.at(name) : 1;
      const at::Tensor grad = parameter->grad().defined()
                                  ? parameter->grad().to(at::kCPU, at::kDouble) * (factor / weight)
                                  : at::zeros(parameter->sizes());
      const at::Tensor exact = expected_gradient(name, grad);
      const auto size = expected_gradient(yardstick(name), grad).norm().item<double>();
      const auto error = (grad - exact).norm().item<double>();
      errors[name] = error == 0 ? 0 : error / size;
    }
    return errors;
  }

  Fixture data;
  Batch targets;
  std::shared_ptr<torch::nn::Module> module;
  std::shared_ptr<Encoder> encoder;
  std::shared_ptr<SequenceClassifier> classifier;
  std::shared_ptr<Seq2Seq> seq2seq;

 private:
  // Zeros for a parameter that the loss does not depend on.
  at::Tensor expected_gradient(const std::string& name, const at::Tensor& like) const {
    const std::string key = "grad." + name.substr(name.starts_with("transformer.") ? 12 : 0);
    return data.expected.contains(key) ? data.expected.at(key) : at::zeros_like(like);
  }

  // Softmax ignores a bias of the keys, so its gradient is rounding noise, to be judged against
  // that of its twin for the queries.
  static std::string yardstick(const std::string& name) {
    if (name.ends_with("key.bias")) return name.substr(0, name.rfind("key")) + "query.bias";
    if (name.ends_with(".k.bias")) return name.substr(0, name.rfind('k')) + "q.bias";
    if (name.ends_with("k_lin.bias")) return name.substr(0, name.rfind("k_lin")) + "q_lin.bias";
    if (name.ends_with("k_head.bias")) return name.substr(0, name.rfind("k_head")) + "r_w_bias";
    return name;
  }

  std::map<std::string, double> factors_;
};

}  // namespace mezzo::test
