#include <gmock/gmock.h>

#include <cmath>
#include <format>
#include <string>

#include "cli/process.h"
#include "support/jobs.h"

namespace mezzo::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

class Check : public Workspace {
 protected:
  static constexpr const char* kCheck =
      "check --task classification --model_name_or_path model --train_file train.csv ";

  json findings(int status, const std::string& flags) const {
    const Outcome outcome = run(kCheck + flags + " --json");
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return json::parse(outcome.out);
  }

  static json layer(const json& found, const std::string& name) {
    for (const json& entry : found["layers"]) {
      if (entry["name"] == name) return entry;
    }
    ADD_FAILURE() << "no layer " << name;
    return {};
  }
};

TEST_F(Check, SeesTheFirstStepOfTheRunAndWritesNothing) {
  const std::string flags = "--fp32 --output_dir out --gradient_accumulation_steps 3 --max_steps 1";
  const json found = findings(0, flags);
  EXPECT_FALSE(has("out"));
  EXPECT_EQ(found["records"], 24);
  train(flags);
  EXPECT_EQ(found["precisions"]["fp32"]["loss"], json_lines(read("out/steps.jsonl"))[0]["loss"]);
  // bf16 has three bits fewer.
  const double fp16 = found["precisions"]["fp16"]["gradient_error"];
  EXPECT_GT(found["precisions"]["bf16"]["gradient_error"], 2 * fp16);
  EXPECT_GT(fp16, 0);
}

TEST_F(Check, FindsAnOverflowAndExits3OnlyForPlainFp16) {
  const std::string name = "bert.encoder.layer.1.output.dense";
  const json tame = layer(findings(0, "--fp16"), name);
  scale_weights(name + ".weight", 0x1p24F);
  scale_weights(name + ".bias", 0x1p24F);
  const json wild = layer(findings(0, "--fp16"), name);
  EXPECT_LT(wild["headroom"], 0);
  // The tame figure may be that of the layer's input.
  EXPECT_NEAR(wild["headroom"], tame["headroom"].get<double>() - 24, 2);
  EXPECT_DOUBLE_EQ(wild["headroom"], std::log2(65504 / wild["largest_activation"].get<double>()));
  EXPECT_TRUE(wild["output_error"].at("plain_fp16").is_null());
  EXPECT_EQ(wild["output_error"]["fp16"], tame["output_error"]["fp16"]);

  const Outcome plain = run(std::string(kCheck) + "--fp16 --range_scaling False");
  EXPECT_EQ(plain.status, 3);
  EXPECT_THAT(plain.out, AllOf(HasSubstr("Verdict: plain fp16 is unsafe"), HasSubstr("'" + name),
                               HasSubstr("Safe here: --fp32 or --fp16 or --bf16"),
                               HasSubstr("Expected peak memory: ")));
}

// Such a run would raise no error, and its encoder would learn nothing.
TEST_F(Check, FindsGradientsThatUnderflow) {
  scale_weights("pooler.dense.weight", 0x1p-14F);
  const std::string flags = "--fp16 --loss_scale 0.001 --range_scaling False";
  const json found = findings(3, flags);
  EXPECT_THAT(found["verdict"], HasSubstr("has a relative error of 1"));
  const json lost = layer(found, "bert.encoder.layer.0.output.dense");
  EXPECT_EQ(lost["gradient_underflow"], 1);
  EXPECT_THAT(lost["gradient_error"]["plain_fp16"].get<double>(),
              testing::Ge(1));  // As zeros have.
  EXPECT_EQ(found["precisions"]["fp16"]["safe"], true);
}

TEST_F(Check, SaysWhenFp32FailsToo) {
  fill_weight("bert.pooler.dense.bias", NAN);
  const Outcome outcome = run(std::string(kCheck) + "--bf16");
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("bert.pooler.dense"));
}

class CheckEachTask : public Check, public testing::WithParamInterface<Job> {};

TEST_P(CheckEachTask, FindsEveryPrecisionSafe) {
  const Job& job = GetParam();
  use_model(job.model);
  write(job.file, job.content);
  const json found =
      findings(0, std::format("{} --train_file {} --gradient_checkpointing", job.flags, job.file));
  // It adds int16 on a processor where that is the default.
  ASSERT_EQ(found["precisions"].size(), found["precision"] == "int16" ? 5 : 4);
  for (const json& precision : found["precisions"]) EXPECT_EQ(precision["safe"], true) << precision;
  EXPECT_GT(found["layers"].size(), 10);
}

INSTANTIATE_TEST_SUITE_P(, CheckEachTask, testing::ValuesIn(jobs()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace mezzo::test
