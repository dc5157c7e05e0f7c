// Every task trains, is scored and predicts on the GPU as it does on the CPU.

#include <cmath>
#include <sstream>
#include <string>

#include "gpu/jobs.h"
#include "gpu/on_gpu.h"
#include "mezzo/core/nccl_communicator.h"

namespace mezzo::test {
namespace {

nlohmann::json fields_of(const std::string& json_lines) {
  nlohmann::json all;
  std::istringstream lines(json_lines);
  for (std::string line; std::getline(lines, line);) all.push_back(nlohmann::json::parse(line));
  return all.flatten();
}

void expect_same_fields(const nlohmann::json& actual, const nlohmann::json& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto& [key, value] : expected.items()) {
    if (value.is_number_float()) {
      const auto number = value.get<double>();
      EXPECT_NEAR(actual.at(key).get<double>(), number,
                  tolerance(Precision::fp32, 1024) * (1 + std::abs(number)))
          << key;
    } else {
      EXPECT_EQ(actual.at(key), value) << key;
    }
  }
}

class Jobs : public OnGpu, public testing::WithParamInterface<Job> {};

TEST_P(Jobs, GiveTheCpusResults) {
  const JobFolder folder(GetParam());
  const auto run = [&](const std::string& device) {
    const std::string flags = "--fp32 --device " + device;
    const std::string scores =
        folder.train(flags + " --optim sgd --learning_rate 0.05 --max_steps 2");
    return fields_of(scores + folder.predict(flags));
  };
  const nlohmann::json expected = run("cpu");
  expect_same_fields(run("cuda"), expected);
  EXPECT_THAT(log.text(), testing::HasSubstr("running in fp32 on " + device().str()));
}

INSTANTIATE_TEST_SUITE_P(, Jobs, testing::ValuesIn(jobs()), testing::PrintToStringParamName());

// Gradient caching runs the encoder again, on the thread that autograd keeps for the GPU.
TEST_F(OnGpu, CheckFindsTheCpusRangesUnderGradientCaching) {
  const JobFolder folder(jobs().back());
  const auto ranges = [&](const std::string& device) {
    const auto findings = nlohmann::json::parse(folder.check("--fp16 --device " + device));
    nlohmann::json largest;
    for (const nlohmann::json& layer : findings.at("layers")) {
      largest[layer.at("name").get<std::string>()] = {layer.at("largest_activation"),
                                                      layer.at("largest_gradient")};
    }
    return largest.flatten();
  };
  const nlohmann::json expected = ranges("cpu");
  ASSERT_GT(expected.at("/encoder.layer.0.output.dense/1"), 1e-3);
  expect_same_fields(ranges("cuda"), expected);
}

TEST_F(OnGpu, AResumedRunEndsAsTheUnbrokenOne) {
  const JobFolder folder(jobs().front());
  const std::string flags =
      "--fp32 --device cuda --learning_rate 1e-3 --adam_epsilon 1e-4 --max_steps 3 "
      "--save_strategy steps --save_steps 2";
  const nlohmann::json unbroken = fields_of(folder.train(flags));
  const std::string checkpoint = (folder.output() / "checkpoint-2").string();
  expect_same_fields(fields_of(folder.train(flags + " --resume_from_checkpoint " + checkpoint)),
                     unbroken);
}

struct Alone final : Communicator {
  int rank() const override { return 0; }
  int size() const override { return 1; }
  std::unique_ptr<Pending> start_sum(const at::Tensor& /*values*/) override { return nullptr; }
  void broadcast(const at::Tensor& /*values*/, int /*root*/) override {}
};

TEST_F(OnGpu, NcclSumsAndBroadcastsInAJobOfOne) {
  if (!device().is_cuda()) GTEST_SKIP() << "NCCL needs a GPU";
  const auto processes = with_nccl(std::make_shared<Alone>(), device());
  const at::Tensor values = moved(torch::arange(1000, at::kFloat));
  processes->start_sum(values)->wait();
  processes->broadcast(values, 0);
  EXPECT_TRUE(values.cpu().equal(torch::arange(1000, at::kFloat)));
}

}  // namespace
}  // namespace mezzo::test
