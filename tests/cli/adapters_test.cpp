// LoRA through the command. scripts/round-trip checks the files against peft.

#include <gmock/gmock.h>

#include <filesystem>
#include <ostream>
#include <string>

#include "cli/process.h"

namespace mezzo::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

constexpr const char* kAdapter = "out/adapter_model.safetensors";

using Adapters = Workspace;

TEST_F(Adapters, LearnAndLeaveTheBaseAlone) {
  const std::string base = read("model/model.safetensors");
  const Outcome training = train(
      "--validation_file dev.csv --fp16 --lora_r 4 --lora_alpha 16 --learning_rate 1e-2 "
      "--max_steps 40");
  EXPECT_EQ(json::parse(training.out)["eval_accuracy"], 1);
  EXPECT_THAT(training.err, HasSubstr("LoRA of rank 4 on query, value"));
  EXPECT_FALSE(has("out/model.safetensors"));
  EXPECT_LT(read(kAdapter).size(), base.size() / 4);
  EXPECT_TRUE(read("model/model.safetensors") == base);
  const json config = read_json("out/adapter_config.json");
  EXPECT_EQ(config["base_model_name_or_path"], fs::canonical(path() / "model").string());
  EXPECT_EQ(config["modules_to_save"], json({"classifier"}));
  EXPECT_EQ(config["task_type"], "SEQ_CLS");
  EXPECT_EQ(succeed("evaluate --fp16 --model_name_or_path out --validation_file dev.csv").out,
            training.out);
}

struct Job {
  const char* name;
  const char* model;
  const char* flags;
  const char* records;
};

void PrintTo(const Job& job, std::ostream* out) {  // NOLINT(readability-identifier-naming)
  *out << job.name;
}

class EveryTask : public Adapters, public testing::WithParamInterface<Job> {};

TEST_P(EveryTask, ResumesBitForBitAndMerges) {
  use_model(GetParam().model);
  write("data", GetParam().records);
  const std::string line =
      std::string(
          "train --model_name_or_path model --train_file data --validation_file data --output_dir "
          "out --fp32 "
          "--lora_target_modules all-linear --lora_dropout 0.1 --learning_rate 1e-2 --max_steps 4 "
          "--save_steps 2 --eval_strategy steps --eval_steps 2 --load_best_model_at_end ") +
      GetParam().flags;
  const json results = json::parse(succeed(line).out);
  const std::string whole = read("out/checkpoint-4/adapter_model.safetensors");
  fs::remove_all(path() / "out/checkpoint-4");
  succeed(line + " --resume_from_checkpoint out/checkpoint-2");
  EXPECT_TRUE(read("out/checkpoint-4/adapter_model.safetensors") == whole);

  succeed("merge --model_name_or_path out --output_dir merged");
  fs::remove_all(path() / "model");
  EXPECT_FALSE(has("merged/adapter_config.json"));
  const json merged = json::parse(
      succeed("evaluate --fp32 --model_name_or_path merged --validation_file data").out);
  EXPECT_NEAR(merged["eval_loss"], results["eval_loss"], 1e-4);
}

constexpr const char* kPairs = R"({"query": "a b", "passage": "c d", "label": 1}
{"query": "e", "passage": "f g", "label": 0})";

INSTANTIATE_TEST_SUITE_P(
    , EveryTask,
    testing::Values(Job{"classification", "modernbert", "--task classification", kPairs},
                    Job{"encoder_of_t5", "t5", "--task regression", kPairs},
                    Job{"hierarchical", "bert_gelu", "--task classification --hierarchical",
                        R"({"text": ["a b", "c"], "label": "x"}
{"text": ["d", "e"], "label": "y"})"},
                    Job{"reranking", "roberta", "--task reranking", kPairs},
                    Job{"ner", "electra", "--task ner", "a O\nb B-X\n\nc O\nd B-X\n"},
                    Job{"answers", "distilbert", "--task question_answering",
                        R"({"question": "a", "context": "b c d", "answer": "c"})"},
                    Job{"retrieval", "mpnet", "--task retrieval",
                        "query,passage\na b,c d\ne f,g h\n"},
                    Job{"seq2seq", "t5_gated", "--task seq2seq",
                        "source,target\nthe dog,a dog is\nis a,the dog\n"},
                    Job{"mlm", "mobilebert", "--task mlm --mlm_probability 0.5",
                        "a b c d e f g h\ni j k l m n o p\n"}),
    [](const auto& test) { return test.param.name; });

TEST_F(Adapters, TrainingGoesOnWithAnAdapter) {
  train("--lora_r 2 --max_steps 1");
  const std::string again =
      "train --model_name_or_path out --train_file train.csv --output_dir next --max_steps 1";
  EXPECT_THAT(refusal(again + " --lora_r 4"), AllOf(HasSubstr("--lora_r 2"), HasSubstr("merge")));
  succeed(again);
  EXPECT_EQ(read("next/adapter_config.json"), read("out/adapter_config.json"));
}

TEST_F(Adapters, OfOneTaskStartAnother) {
  write("pairs.csv", "query,passage\na b,c d\ne f,g h\n");
  write("text", "a b c d e f g h\ni j k l m n o p\n");
  const auto step = [&](const std::string& from, const std::string& to, const std::string& flags) {
    return succeed(
               "train --max_steps 2 --learning_rate 1e-2 --fp32 --overwrite_output_dir "
               "--model_name_or_path " +
               from + " --output_dir " + to + " " + flags)
        .out;
  };
  const std::string masks = "--task mlm --train_file text --mlm_probability 0.5";
  for (const char* family : {"roberta", "modernbert"}) {
    use_model(family);
    step("model", "whole", masks);
    step("whole", "masks", masks + " --lora_target_modules all-linear");
    const std::string results =
        step("masks", "classes",
             "--task classification --train_file train.csv --validation_file dev.csv");
    EXPECT_EQ(succeed("evaluate --fp32 --model_name_or_path classes --validation_file dev.csv").out,
              results);
    step("classes", "vectors", "--task retrieval --train_file pairs.csv");
    succeed("merge --model_name_or_path vectors --output_dir merged --overwrite_output_dir");
  }
}

TEST_F(Adapters, NeverReplaceTheirBase) {
  train("--lora --max_steps 1");
  const std::string base = read("model/model.safetensors");
  for (const std::string start : {"model --lora", "out"}) {
    EXPECT_THAT(refusal("train --task classification --train_file train.csv --output_dir model/ "
                        "--overwrite_output_dir --model_name_or_path " +
                        start),
                HasSubstr("holds the base"));
  }
  EXPECT_THAT(refusal("merge --model_name_or_path out --output_dir model"),
              HasSubstr("--overwrite_output_dir"));
  EXPECT_TRUE(read("model/model.safetensors") == base);

  // A whole model takes an adapter's place, and none of its files stay.
  train("--max_steps 1 --overwrite_output_dir");
  EXPECT_FALSE(has(kAdapter) || has("out/adapter_config.json"));
  EXPECT_THAT(refusal("merge --model_name_or_path out --output_dir merged"),
              HasSubstr("nothing to merge"));
}

TEST_F(Adapters, NameWhatDoesNotFit) {
  EXPECT_THAT(refusal(std::string(kTrain) + "--lora_target_modules query,q_proj"),
              AllOf(HasSubstr("'q_proj'"), HasSubstr("dense, key, query, value")));
  train("--use_peft --max_steps 1");
  const std::string predict = "predict --model_name_or_path out --test_file dev.csv";
  scale_weights("layer.1.attention.self.query.weight", 1.5);
  EXPECT_THAT(refusal(predict), AllOf(HasSubstr("another base"), HasSubstr("other weights")));
  use_model("mobilebert");
  EXPECT_THAT(refusal(predict), HasSubstr("another base"));
  fs::remove_all(path() / "model");
  EXPECT_THAT(refusal(predict),
              AllOf(HasSubstr("cannot read the base"), HasSubstr("out/adapter_config.json")));

  json config = read_json("out/adapter_config.json");
  config["use_dora"] = true;
  write("out/adapter_config.json", config.dump());
  EXPECT_THAT(refusal(predict), HasSubstr("use_dora"));
}

}  // namespace
}  // namespace mezzo::test
