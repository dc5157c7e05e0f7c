#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "support/files.h"

namespace mezzo::test {

struct Outcome {
  int status = -1;  // Stays -1 if a signal ended the process.
  std::string out;
  std::string err;
};

std::vector<nlohmann::json> json_lines(const std::string& text);

// A folder in which the built command runs, offline. It holds `model`, a copy of a small BERT with
// three classes and 80 positions, and train.csv and dev.csv. Their labels are "early" or "late",
// after the half of the alphabet that a text's letters come from; each letter is one token.
class Workspace : public testing::Test {
 protected:
  static constexpr int64_t kTrainRows = 60;
  static constexpr int64_t kDevRows = 21;
  static constexpr const char* kTrain =
      "train --task classification --model_name_or_path model --train_file train.csv "
      "--output_dir out ";

  Workspace();

  // `line` is read by the shell, after `variables`, such as "A=b".
  pid_t start(const std::string& line, const std::string& variables = "") const;
  Outcome wait(pid_t process) const;
  // Returns once the process has written `words` to the file, or has ended.
  void wait_for(pid_t process, const std::string& words, std::string_view file = "stderr") const;
  Outcome run(const std::string& line, const std::string& variables = "") const {
    return wait(start(line, variables));
  }

  // A failure shows the command's messages.
  Outcome succeed(const std::string& line) const;
  Outcome train(const std::string& flags) const { return succeed(kTrain + flags); }
  // The messages of a command that must exit for bad input.
  std::string refusal(const std::string& line) const;

  const std::filesystem::path& path() const { return folder_.path(); }
  void write(std::string_view name, std::string_view content) const {
    folder_.write(name, content);
  }
  bool has(std::string_view name) const { return std::filesystem::exists(path() / name); }
  std::string read(std::string_view name) const { return read_file(path() / name); }
  nlohmann::json read_json(std::string_view name) const {
    return nlohmann::json::parse(read(name));
  }

  // Replaces `model` with another fixture.
  void use_model(std::string_view name) const;
  void set_config(const std::string& key, const nlohmann::json& value) const;
  void fill_weight(const std::string& name, float value) const;
  // Each weight whose name ends in `suffix`, of which there must be one.
  void scale_weights(std::string_view suffix, float factor) const;

 private:
  TempDir folder_;
};

}  // namespace mezzo::test
