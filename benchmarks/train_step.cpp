// Mezzo's side of bench.py. worker.py describes the job and the replies.

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <torch/cuda.h>

#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <format>
#include <functional>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/trace.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/core/log.h"
#include "mezzo/models/adapter.h"
#include "mezzo/models/masked_language_model.h"
#include "mezzo/models/seq2seq.h"
#include "mezzo/models/sequence_classifier.h"
#include "mezzo/nn/layer_stack.h"
#include "ops/accelerator.h"

namespace {

using Json = nlohmann::json;
using mezzo::Batch;
using mezzo::Precision;

Precision parse_precision(const std::string& name) {
  if (name == "fastest") return mezzo::fastest_precision();
  for (const Precision precision :
       {Precision::fp32, Precision::fp16, Precision::bf16, Precision::int16}) {
    if (to_string(precision) == name) return precision;
  }
  throw mezzo::InputError(std::format("'{}' is not fp32, fp16, bf16, int16 or fastest", name));
}

Batch pack(const Json& rows) {
  std::vector<mezzo::Encoding> sequences;
  for (const Json& ids : rows) sequences.push_back({.ids = ids.get<std::vector<int32_t>>()});
  return Batch::pack(sequences);
}

struct Model {
  std::shared_ptr<torch::nn::Module> module;
  std::function<mezzo::Loss(const Batch& inputs, const Batch& labels)> loss;
};

template <class Head>
Model with_labels_in_batch(const std::shared_ptr<Head>& model) {
  return {model, [model](Batch inputs, const Batch& labels) {
            inputs.labels = labels.input_ids;
            return model->loss(inputs);
          }};
}

Model load(const std::string& name, const std::string& task) {
  if (task == "seq2seq") {
    const auto model = mezzo::Seq2Seq::from_pretrained(name);
    return {model, std::bind_front(&mezzo::Seq2Seq::loss, model)};
  }
  if (task == "mlm") return with_labels_in_batch(mezzo::MaskedLanguageModel::from_pretrained(name));
  return with_labels_in_batch(mezzo::SequenceClassifier::from_pretrained(name, {.num_labels = 2}));
}

// The scale is the peer's, which skips no step.
mezzo::MixedPrecisionOptions options_of(const Json& job) {
  return {.precision = parse_precision(job.at("precision")),
          .optimizer =
              mezzo::AdamW{.lr = job.at("learning_rate"), .weight_decay = job.at("weight_decay")},
          .max_grad_norm = job.at("max_grad_norm"),
          .loss_scaler = {.initial_scale = 256},
          .range_scaling = job.at("range_scaling")};
}

Model load_onto(at::Device device, const Json& job) {
  at::manual_seed(0);
  Model model = load(job.at("model"), job.at("task"));
  if (job.at("lora")) mezzo::add_lora(*model.module, job.at("model").get<std::string>(), {});
  model.module->to(device);
  model.module->train();
  mezzo::set_gradient_checkpointing(*model.module, job.at("checkpointing"));
  return model;
}

struct Training {
  explicit Training(const Json& job)
      : device(job.at("device") == "cuda" ? at::Device(at::kCUDA, 0) : at::kCPU),
        model(load_onto(device, job)),
        amp(*model.module, options_of(job)) {}

  struct Steps {
    double seconds = 0;
    std::vector<double> losses;
  };

  Steps timed_steps(const Json& batches) {
    std::vector<std::pair<Batch, Batch>> packed;
    for (const Json& batch : batches) {
      packed.emplace_back(pack(batch.at("input_ids")), pack(batch.at("labels")));
    }
    Steps steps;
    const auto start = std::chrono::steady_clock::now();
    for (const auto& batch : packed) {
      amp.backward([&] { return model.loss(batch.first, batch.second); });
      steps.losses.push_back(amp.step().loss.value_or(NAN));
    }
    if (device.is_cuda()) torch::cuda::synchronize();
    steps.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return steps;
  }

  at::Device device;
  Model model;
  mezzo::MixedPrecision amp;
};

std::vector<double> curve(const Json& job) {
  Training training(job);
  training.model.module->eval();
  const std::vector<Json> batches(job.at("curve_steps").get<size_t>(), job.at("runs").at(0).at(0));
  return training.timed_steps(batches).losses;
}

Json next_run(Training& training, const Json& batches) {
  const auto [seconds, losses] = training.timed_steps(batches);
  Json reply{
      {"seconds", seconds},
      {"loss", std::reduce(losses.begin(), losses.end()) / static_cast<double>(losses.size())},
      {"caveats", Json::array()}};
  if (training.device.is_cuda()) {
    reply["gpu_bytes"] = mezzo::ops::accelerator()->peak_memory(training.device);
  }
  if (training.amp.skipped_steps() > 0) {
    reply["caveats"].push_back("Mezzo skipped updates, which flatters its speed");
  }
  return reply;
}

void serve(const Json& job) {
  mezzo::set_log_handler([](mezzo::LogLevel, std::string_view) {});
  at::set_num_threads(job.at("threads"));
  Training training(job);
  const Json& primer = job.at("primer");
  training.timed_steps(Json::array({primer}));
  if (job.at("with_gradients")) {
    training.amp.backward([&] {
      return training.model.loss(pack(primer.at("input_ids")), pack(primer.at("labels")));
    });
  }
  std::cout << "{}\n" << std::flush;

  std::optional<mezzo::kernels::Trace> first_run(std::in_place);
  size_t run = 0;
  for (std::string request; std::getline(std::cin, request); first_run.reset()) {
    Json reply = request == "curve" ? Json{{"losses", curve(job)}}
                                    : next_run(training, job.at("runs").at(run++));
    if (job.at("precision") == "fastest") {
      reply["caveats"].push_back(std::format("Mezzo is fastest in {} on this processor",
                                             to_string(mezzo::fastest_precision())));
    }
    if (first_run) {
      reply["flops"] = 2 * first_run->multiply_adds();
      reply["fallbacks"] = first_run->fallbacks();
    }
    std::cout << reply << '\n' << std::flush;
  }
}

}  // namespace

int main() {
  try {
    std::string job;
    std::getline(std::cin, job);
    serve(Json::parse(job));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "train_step: error: " << error.what() << '\n';
    return 1;
  }
}
