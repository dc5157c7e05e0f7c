#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "cli/process.h"

namespace mezzo::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

using Report = Workspace;

TEST_F(Report, ARunWritesItAndTheVerbWritesItAgain) {
  write("<i>.csv", "text,label\na b,<script>alert(1)</script>\nx y,\"a\"\"&b\"\n");
  train("--train_file '<i>.csv' --validation_file '<i>.csv' --fp16 --max_steps 100");
  const std::string page = read("out/report.html");
  EXPECT_THAT(page,
              AllOf(HasSubstr("&lt;script&gt;"), HasSubstr("&lt;i&gt;.csv"),
                    Not(HasSubstr("<script")), HasSubstr("accuracy"), HasSubstr("pooler.dense")));
  EXPECT_EQ(read_json("out/run.json")["status"], "finished");
  const nlohmann::json surveys = read_json("out/layers.json");
  ASSERT_EQ(surveys.size(), 2);
  EXPECT_EQ(surveys[1]["step"], 100);

  std::filesystem::remove(path() / "out/report.html");
  EXPECT_EQ(succeed("report out").out, "out/report.html\n");
  EXPECT_TRUE(read("out/report.html") == page);
  EXPECT_EQ(run("report model").status, 2);
}

TEST_F(Report, AFailedRunShowsTheLayerBeyondFp16) {
  const std::string layer = "bert.encoder.layer.1.output.dense";
  scale_weights(layer + ".weight", 0x1p24F);
  const Outcome outcome = run(std::string(kTrain) + "--fp16 --range_scaling False");
  ASSERT_EQ(outcome.status, 3);
  const nlohmann::json record = read_json("out/run.json");
  EXPECT_EQ(record["status"], "failed");
  EXPECT_THAT(outcome.err, HasSubstr(record["message"].get<std::string>()));
  EXPECT_THAT(read("out/report.html"), HasSubstr("steps in a row failed"));

  const nlohmann::json surveys = read_json("out/layers.json");
  std::string first_beyond;
  for (const nlohmann::json& entry : surveys.back()["layers"]) {
    if (first_beyond.empty() && entry["activation"]["largest"] > 65504)
      first_beyond = entry["name"];
  }
  EXPECT_EQ(first_beyond, layer);
}

}  // namespace
}  // namespace mezzo::test
