#include "mezzo/core/processes.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <numeric>
#include <span>

namespace mezzo {

Processes::Share Processes::share_of(int64_t items) const {
  const int64_t each = items / size();
  const int64_t extra = items % size();
  return {rank() * each + std::min<int64_t>(rank(), extra), each + (rank() < extra ? 1 : 0)};
}

std::vector<double> Processes::sum(std::vector<double> values) const {
  if (alone()) return values;
  const at::Tensor totals = at::tensor(values, at::kDouble);
  communicator_->start_sum(totals)->wait();
  std::copy_n(totals.const_data_ptr<double>(), values.size(), values.begin());
  return values;
}

at::Tensor Processes::gather(const at::Tensor& rows) const {
  if (alone()) return rows;
  std::vector<double> own_count(size());
  own_count[rank()] = static_cast<double>(rows.size(0));
  const std::vector<double> totals = sum(std::move(own_count));
  const std::vector<int64_t> counts(totals.begin(), totals.end());

  std::vector<int64_t> sizes = rows.sizes().vec();
  sizes[0] = std::reduce(counts.begin(), counts.end());
  at::Tensor all = rows.new_empty(sizes);
  const std::vector<at::Tensor> parts = all.split_with_sizes(counts);
  parts[rank()].copy_(rows.detach());
  for (int root = 0; root < size(); ++root) communicator_->broadcast(parts[root], root);
  return all;
}

std::vector<std::string> Processes::gather(std::vector<std::string> texts) const {
  if (alone()) return texts;
  std::vector<int64_t> own_lengths;
  std::string own_bytes;
  for (const std::string& text : texts) {
    own_lengths.push_back(std::ssize(text));
    own_bytes += text;
  }
  const at::Tensor lengths = gather(at::tensor(own_lengths, at::kLong));
  const at::Tensor bytes =
      gather(at::from_blob(own_bytes.data(), {std::ssize(own_bytes)}, at::kChar));

  texts.clear();
  const auto* next = static_cast<const char*>(bytes.const_data_ptr());
  for (const int64_t length : std::span(lengths.const_data_ptr<int64_t>(), lengths.numel())) {
    texts.emplace_back(next, next + length);
    next += length;
  }
  return texts;
}

}  // namespace mezzo
