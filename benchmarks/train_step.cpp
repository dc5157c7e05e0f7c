// Mezzo's side of compare.py, which describes the job and the reply.

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <torch/types.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <format>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "mezzo/amp/mixed_precision.h"
#include "mezzo/core/log.h"
#include "mezzo/models/sequence_classifier.h"

namespace {

using Json = nlohmann::json;
using mezzo::Precision;

Precision parse_precision(const std::string& name) {
  for (const Precision precision : {Precision::fp32, Precision::fp16, Precision::bf16}) {
    if (to_string(precision) == name) return precision;
  }
  throw mezzo::InputError(std::format("'{}' is not fp32, fp16 or bf16", name));
}

mezzo::Batch collate(const Json& batch) {
  std::vector<mezzo::Encoding> sequences;
  for (const Json& ids : batch.at("input_ids")) {
    sequences.push_back({.ids = ids.get<std::vector<int32_t>>()});
  }
  return mezzo::Batch::pack(sequences,
                            torch::tensor(batch.at("labels").get<std::vector<int64_t>>()));
}

Json run(const Json& job) {
  mezzo::set_log_handler([](mezzo::LogLevel, std::string_view) {});
  at::set_num_threads(job.at("threads"));
  at::manual_seed(0);
  const auto model = mezzo::SequenceClassifier::from_pretrained(job.at("model"), {.num_labels = 2});
  model->train();
  mezzo::MixedPrecision amp(*model, {.precision = parse_precision(job.at("precision")),
                                     .optimizer = mezzo::AdamW{.lr = job.at("learning_rate")},
                                     .max_grad_norm = job.at("max_grad_norm")});

  const auto timed_step = [&](const Json& description) {
    const mezzo::Batch batch = collate(description);
    const auto start = std::chrono::steady_clock::now();
    amp.backward([&] { return model->loss(batch); });
    amp.step();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };

  // A skipped step allocates no optimizer state, and the first ones may only lower the loss scale.
  while (amp.applied_steps() == 0) timed_step(job.at("primer"));
  const int64_t skipped_while_priming = amp.skipped_steps();

  std::vector<double> seconds;
  for (const Json& batch : job.at("batches")) seconds.push_back(timed_step(batch));

  std::vector<std::string> caveats;
  if (const int64_t skipped = amp.skipped_steps() - skipped_while_priming; skipped > 0) {
    caveats.push_back(std::format("Mezzo skipped {} updates, which flatters its speed", skipped));
  }
  return {{"step_seconds", seconds}, {"caveats", caveats}};
}

}  // namespace

int main() {
  try {
    std::cout << run(Json::parse(std::cin)) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "train_step: " << error.what() << '\n';
    return 1;
  }
}
