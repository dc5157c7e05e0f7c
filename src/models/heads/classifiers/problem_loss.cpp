#include "models/heads/classifiers/problem_loss.h"

#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/zeros.h>

#include <set>

#include "base/describe.h"
#include "base/fail.h"
#include "mezzo/core/device.h"
#include "mezzo/nn/cross_entropy.h"

namespace mezzo {
namespace {

Loss squared_error(const at::Tensor& outputs, const at::Tensor& labels) {
  const int64_t records = outputs.size(0);
  if (!labels.defined() ||
      (labels.sizes() != outputs.sizes() && labels.sizes() != at::IntArrayRef(records))) {
    fail("regression labels must have the shape [{}]; got {}", records, describe(labels));
  }
  const at::Tensor targets = labels.to(outputs.scalar_type()).reshape(outputs.sizes());
  if (!targets.isfinite().all().item<bool>()) fail("regression labels must be finite");
  return {(outputs - to_device(targets, outputs.device())).square().sum(), records};
}

Loss loss_of_each_class(const at::Tensor& logits, const at::Tensor& labels) {
  if (!labels.defined() || labels.sizes() != logits.sizes()) {
    fail("multi-label labels must have the shape {}, as multi_hot gives them; got {}",
         describe(logits.sizes()), describe(labels));
  }
  const at::Tensor targets = labels.to(logits.scalar_type());
  if (!(targets.ge(0) & targets.le(1)).all().item<bool>()) {
    fail("multi-label labels must lie from 0 to 1");
  }
  return {at::binary_cross_entropy_with_logits(logits, to_device(targets, logits.device()), {}, {},
                                               at::Reduction::Sum),
          logits.numel()};
}

}  // namespace

Loss problem_loss(ProblemType problem, const at::Tensor& logits, const at::Tensor& labels) {
  if (problem == ProblemType::regression) return squared_error(logits, labels);
  if (problem == ProblemType::multi_label) return loss_of_each_class(logits, labels);
  return cross_entropy(logits, labels);
}

at::Tensor multi_hot(std::span<const std::vector<int64_t>> sets, int64_t classes) {
  at::Tensor labels = at::zeros({std::ssize(sets), classes}, at::kFloat);
  auto cells = labels.accessor<float, 2>();
  for (int64_t record = 0; record < std::ssize(sets); ++record) {
    for (const int64_t id : sets[record]) {
      if (id < 0 || id >= classes) {
        fail("label {} is out of range: the classes are 0 to {}", id, classes - 1);
      }
      cells[record][id] = 1;
    }
  }
  return labels;
}

std::map<std::string, double> label_shares(std::span<const std::vector<std::string>> sets) {
  std::map<std::string, double> shares;
  for (const std::vector<std::string>& set : sets) {
    for (const std::string& label : std::set(set.begin(), set.end())) ++shares[label];
  }
  for (auto& [label, share] : shares) share /= static_cast<double>(sets.size() + 1);
  return shares;
}

std::vector<std::vector<int64_t>> positive_classes(const at::Tensor& logits) {
  if (!logits.defined() || logits.dim() != 2) {
    fail("logits must have the shape [records, classes]; got {}", describe(logits));
  }
  const at::Tensor positive = logits.gt(0).cpu();
  const auto cells = positive.accessor<bool, 2>();
  std::vector<std::vector<int64_t>> sets(positive.size(0));
  for (int64_t record = 0; record < positive.size(0); ++record) {
    for (int64_t id = 0; id < positive.size(1); ++id) {
      if (cells[record][id]) sets[record].push_back(id);
    }
  }
  return sets;
}

}  // namespace mezzo
