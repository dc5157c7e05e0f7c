#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <format>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "cli/command_line.h"
#include "support/files.h"
#include "train/commands.h"

namespace mezzo::test {

// A task with a file that it can train on, be scored on and predict. Each letter is a token.
struct Job {
  const char* name;
  const char* model;
  const char* flags;
  const char* file;
  const char* content;
};

inline void PrintTo(const Job& job, std::ostream* out) {
  *out << job.name;
}

inline std::vector<Job> jobs() {
  constexpr const char* kClasses = "text,label\na b c,x\nd,y\ne f,x\ng h i j,y\n";
  return {
      {"classification", "funnel_base", "--task classification", "a.csv", kClasses},
      {"regression", "t5_encoder", "--task regression", "a.csv",
       "text,label\na b,0.5\nc,1.5\nd e f,-1\ng,2.25\n"},
      {"documents", "bert_gelu", "--task multi_label --hierarchical --max_seg_length 8", "a.jsonl",
       R"({"text": ["a b", "c"], "labels": ["x"]}
{"text": ["d"], "labels": ["x", "y"]}
{"text": ["e", "f"], "labels": []}
)"},
      {"ner", "mobilebert", "--task ner", "a.conll", "a B-X\nb O\n\nc O\n\nd B-X\ne I-X\n"},
      {"mlm", "bert_gelu", "--task mlm --line_by_line --mlm_probability 0.6", "a.txt",
       "a b c [MASK]\nd e f\ng h\ni j k l\n"},
      {"seq2seq", "t5_gated", "--task seq2seq --max_target_length 3 --num_beams 2", "a.csv",
       "source,target\nthe dog,a dog\nis a,the\na a,dog\n"},
      {"retrieval", "bert_gelu", "--task retrieval --pooling mean --normalize --grad_cache",
       "a.csv", "query,passage\na,z y\nb,y\nc,x w\nd,y\n"}};
}

// The command's verbs, in this process.
class JobFolder {
 public:
  explicit JobFolder(const Job& job) : job_(job), file_(folder_.write(job.file, job.content)) {}

  // Returns what it prints.
  std::string train(const std::string& flags, bool validate = true) const {
    const cli::Command command = parse(std::format(
        "train {} --model_name_or_path {} --train_file {} --output_dir {} --overwrite_output_dir "
        "--per_device_train_batch_size 2 --save_strategy no {} {}",
        job_.flags, fixture(job_.model).string(), file_.string(), output().string(),
        validate ? "--validation_file " + file_.string() : "", flags));
    std::ostringstream out;
    train::run_train(command.job, command.run, command.training, nullptr, out);
    return out.str();
  }

  std::string predict(const std::string& flags) const {
    const cli::Command command =
        parse(std::format("predict --model_name_or_path {} --test_file {} {}", output().string(),
                          file_.string(), flags));
    std::ostringstream out;
    train::run_predict(command.job, command.run, nullptr, out);
    return out.str();
  }

 private:
  static cli::Command parse(const std::string& line) {
    std::istringstream words(line);
    return cli::parse_command_line(std::vector(std::istream_iterator<std::string>(words), {}));
  }

  std::filesystem::path output() const { return folder_.path() / "out"; }

  Job job_;
  TempDir folder_;
  std::filesystem::path file_;
};

}  // namespace mezzo::test
