#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <format>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "cli/command_line.h"
#include "cli/commands.h"
#include "support/files.h"
#include "support/jobs.h"

namespace mezzo::test {

// The command's verbs, in this process.
class JobFolder {
 public:
  explicit JobFolder(const Job& job) : job_(job), file_(folder_.write(job.file, job.content)) {}

  // Returns what it prints.
  std::string train(const std::string& flags, bool validate = true) const {
    return run(std::format(
        "train {} --model_name_or_path {} --train_file {} --output_dir {} --overwrite_output_dir "
        "--per_device_train_batch_size 2 --save_strategy no {} {}",
        job_.flags, fixture(job_.model).string(), file_.string(), output().string(),
        validate ? "--validation_file " + file_.string() : "", flags));
  }

  std::string predict(const std::string& flags) const {
    return run(std::format("predict --model_name_or_path {} --test_file {} {}", output().string(),
                           file_.string(), flags));
  }

  std::string check(const std::string& flags) const {
    return run(std::format("check {} --model_name_or_path {} --train_file {} --batches 1 --json {}",
                           job_.flags, fixture(job_.model).string(), file_.string(), flags));
  }

  std::filesystem::path output() const { return folder_.path() / "out"; }

 private:
  static std::string run(const std::string& line) {
    std::istringstream words(line);
    std::ostringstream out;
    cli::run_command(
        cli::parse_command_line(std::vector(std::istream_iterator<std::string>(words), {})), words,
        out);
    return out.str();
  }

  Job job_;
  TempDir folder_;
  std::filesystem::path file_;
};

}  // namespace mezzo::test
