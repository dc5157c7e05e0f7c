#include "train/runtime/runtime.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>
#include "base/fail.h"
#include "io/files/model_source.h"
#include "mezzo/core/log.h"
#include "mezzo/core/nccl_communicator.h"
#include "train/runtime/device_choice.h"
#include "train/runtime/machine.h"

namespace mezzo::train {
namespace {

// The processes on this machine.
struct Neighbours {
  explicit Neighbours(const Processes& processes) {
    const std::string host = host_name();
    const std::vector<std::string> hosts = processes.gather(std::vector{host});
    count = static_cast<int>(std::ranges::count(hosts, host));
    rank = static_cast<int>(std::count(hosts.begin(), hosts.begin() + processes.rank(), host));
  }

  int count;
  int rank;
};

// Processes on one machine would otherwise each take all of its cores.
int default_threads(const Neighbours& neighbours) {
  const bool is_set = std::getenv("OMP_NUM_THREADS") != nullptr;
  return is_set || neighbours.count == 1 ? at::get_num_threads() : share_of_cores(neighbours.count);
}

// Processes that differ in their device or its precision would wait for each other forever.
void require_alike(const Processes& processes, Precision precision, bool on_gpu) {
  const std::vector<std::string> all = processes.gather(
      std::vector{std::format("{} on {}", to_string(precision), on_gpu ? "a GPU" : "the CPU")});
  const auto other = std::ranges::find_if(all, [&](const auto& own) { return own != all[0]; });
  if (other == all.end()) return;
  fail("rank 0 would run in {}, but rank {} in {}. Pass @device and a precision that all have",
       all[0], other - all.begin(), *other);
}

// NCCL takes one process for each GPU.
void require_own_gpu(const Processes& processes, const Gpu& gpu) {
  const std::vector<std::string> all = processes.gather(std::vector{host_name() + gpu.uuid});
  for (auto later = all.begin(); later != all.end(); ++later) {
    const auto first = std::ranges::find(all, *later);
    if (first == later) continue;
    fail(
        "ranks {} and {} would share a GPU. Start one process for each GPU, with no number in "
        "@device, or pass @device=cpu",
        first - all.begin(), later - all.begin());
  }
}

// The cache keeps a Hub model's files in a folder that is named after their commit.
std::string origin_of(const std::string& model, std::string_view file) {
  if (std::error_code ignored; std::filesystem::is_directory(model, ignored)) return "a folder";
  const auto path = io::ModelSource(model).find(file);
  return path ? "commit " + path->parent_path().filename().string() : "the Hub";
}

// Each process asks the Hub itself. A branch may move between them, or one may be left with an
// older commit from its cache. `file` is one that they have loaded.
void require_one_commit(const Processes& processes, const std::string& model,
                        std::string_view file) {
  if (model.empty() || processes.alone()) return;
  const std::vector<std::string> all = processes.gather(std::vector{origin_of(model, file)});
  const auto other = std::ranges::find_if(all, [&](const auto& own) { return own != all[0]; });
  if (other == all.end()) return;
  fail("rank 0 took {} from {}, but rank {} from {}. Pass one commit as @model_revision", model,
       all[0], other - all.begin(), *other);
}

}  // namespace

Runtime prepare_runtime(const TrainerOptions& options) {
  describe_cpu(Precision::fp32);  // Throws if the environment asks for kernels that are not there.
  Processes processes(options.communicator);
  const Neighbours neighbours(processes);
  // LibTorch would otherwise size its thread team at its first parallel operation.
  at::set_num_threads(options.threads.value_or(default_threads(neighbours)));
  const std::optional<Gpu> gpu = choose_gpu(options.device, neighbours.rank);
  if (gpu && options.full_determinism) {
    fail(
        "@full_determinism: runs on a GPU differ by rounding. Leave it out, or pass "
        "@device=cpu");
  }
  const Precision precision = choose_precision(options, gpu);
  require_alike(processes, precision, gpu.has_value());
  if (gpu) require_own_gpu(processes, *gpu);
  if (gpu && !processes.alone()) {
    const std::chrono::seconds timeout(options.ddp_timeout);
    processes = Processes(with_nccl(options.communicator, gpu->device, timeout));
  }
  std::string description(to_string(precision));
  if (precision == Precision::fp16) {
    description += options.range_scaling ? " with range scaling" : " without range scaling";
  }
  description += " on " + (gpu ? to_string(*gpu) : describe_cpu(precision));
  return {precision, options.eval_precision.value_or(precision), gpu, std::move(processes),
          description};
}

void require_same_models(const Processes& processes, const tasks::Options& task) {
  require_one_commit(processes, task.model, "config.json");
  require_one_commit(processes, task.config_name, "config.json");
  require_one_commit(processes, task.tokenizer_name, "tokenizer_config.json");
}

void require_same_records(const Processes& processes, const nlohmann::json& checksums) {
  if (processes.alone()) return;
  const std::vector<std::string> all = processes.gather(std::vector{checksums.dump()});
  const auto other = std::ranges::find_if(all, [&](const auto& own) { return own != all[0]; });
  if (other == all.end()) return;
  const std::string path =
      nlohmann::json::diff(nlohmann::json::parse(all[0]), nlohmann::json::parse(*other))
          .at(0)
          .at("path");
  fail("rank {} has another {} than rank 0. Give every machine the same", other - all.begin(),
       option_name(path.substr(1)));
}

void place_model(torch::nn::Module& model, const Runtime& runtime, const TrainerOptions& options) {
  model.to(runtime.gpu ? runtime.gpu->device : at::Device(at::kCPU));
  std::string line = "running in " + runtime.description;
  if (!runtime.processes.alone())
    line += std::format(", in each of {} processes", runtime.processes.size());
  if (!options.precision && runtime.precision != Precision::fp32) {
    line += std::format("; {} is this device's fastest", to_string(runtime.precision));
  }
  if (runtime.eval_precision != runtime.precision) {
    line += std::format("; evaluating in {}", to_string(runtime.eval_precision));
  }
  log(LogLevel::info, line);
}

}  // namespace mezzo::train
