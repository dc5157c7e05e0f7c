// Both sides of bench.py's rows for a stock torch::nn::TransformerEncoder of BERT-base's sizes. A
// step is the forward and the backward pass, and only the scope differs. worker.py describes the
// job.

#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <c10/util/ScopeExit.h>
#include <torch/nn/modules/transformercoder.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "kernels/trace.h"
#include "mezzo/core/autocast.h"

namespace {

using Json = nlohmann::json;
namespace nn = torch::nn;

constexpr int64_t kWidth = 768;

class StockTraining {
 public:
  explicit StockTraining(const Json& job)
      : in_mezzo_(job.at("library") == "Mezzo"), precision_(job.at("precision")) {}

  // The batch gives only the sizes. The gradients stay until the next step.
  double step(const Json& batch, bool accumulates = false) {
    const Json& ids = batch.at("input_ids");
    const at::Tensor x = at::randn({std::ssize(ids.at(0)), std::ssize(ids), kWidth});
    if (!accumulates) encoder_->zero_grad();
    const at::Tensor loss = forward(x).select(0, 0).mul(x.select(0, 0)).mean();
    loss.backward();
    return loss.item<double>();
  }

 private:
  at::Tensor forward(const at::Tensor& x) {
    if (in_mezzo_) {
      const mezzo::Autocast scope(precision_ == "bf16" ? mezzo::Precision::bf16
                                                       : mezzo::Precision::fp16);
      return encoder_(x);
    }
    at::autocast::set_autocast_enabled(at::kCPU, precision_ == "bf16");
    const auto leave = c10::make_scope_exit([] {
      at::autocast::set_autocast_enabled(at::kCPU, false);
      at::autocast::clear_cache();
    });
    return encoder_(x);
  }

  bool in_mezzo_;
  std::string precision_;
  nn::TransformerEncoder encoder_{nn::TransformerEncoderOptions(
      nn::TransformerEncoderLayerOptions(kWidth, 12).dim_feedforward(4 * kWidth), 12)};
};

void serve(const Json& job) {
  at::set_num_threads(job.at("threads"));
  StockTraining training(job);
  training.step(job.at("primer"));
  std::cout << "{}\n" << std::flush;

  std::optional<mezzo::kernels::Trace> first_run(std::in_place);
  size_t run = 0;
  for (std::string request; std::getline(std::cin, request); first_run.reset()) {
    const auto start = std::chrono::steady_clock::now();
    const double loss = training.step(job.at("runs").at(run++).at(0), job.at("with_gradients"));
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    Json reply{{"seconds", time.count()}, {"loss", loss}, {"caveats", Json::array()}};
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
    std::cerr << "stock_step: error: " << error.what() << '\n';
    return 1;
  }
}
