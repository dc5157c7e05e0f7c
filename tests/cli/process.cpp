#include "cli/process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstring>
#include <format>
#include <random>
#include <sstream>
#include <system_error>
#include <thread>

#include "io/files/safetensors.h"

namespace mezzo::test {
namespace {

constexpr std::string_view kWeights = "model/model.safetensors";

// Row i has 2 + i % 5 letters, and is "late" if i is even.
std::string make_table(int64_t rows, unsigned seed) {
  std::mt19937 random(seed);
  std::string table = "text,label\n";
  for (int64_t row = 0; row < rows; ++row) {
    const bool late = row % 2 == 0;
    for (int64_t i = 0; i < 2 + row % 5; ++i) {
      table += {static_cast<char>((late ? 'v' : 'a') + random() % 5), ' '};
    }
    table += late ? ",late\n" : ",early\n";
  }
  return table;
}

}  // namespace

std::vector<nlohmann::json> json_lines(const std::string& text) {
  std::vector<nlohmann::json> values;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) values.push_back(nlohmann::json::parse(line));
  return values;
}

Workspace::Workspace() {
  use_model("bert_gelu");
  write("train.csv", make_table(kTrainRows, 1));
  write("dev.csv", make_table(kDevRows, 2));
}

pid_t Workspace::start(const std::string& line, const std::string& variables) const {
  std::string shell = "/bin/sh";
  std::string option = "-c";
  std::string script = std::format(
      "cd '{}' && exec env HF_HUB_OFFLINE=1 HF_HOME=hub HF_HUB_CACHE=hub OMP_NUM_THREADS=1 {} '{}' "
      "</dev/null >stdout 2>stderr {}",
      path().string(), variables, MEZZO_COMMAND, line);
  const std::array<char*, 4> words{shell.data(), option.data(), script.data(), nullptr};
  pid_t process = 0;
  const int error = posix_spawn(&process, words[0], nullptr, nullptr, words.data(), environ);
  if (error != 0) throw std::system_error(error, std::generic_category(), shell);
  return process;
}

Outcome Workspace::wait(pid_t process) const {
  int status = 0;
  const bool exited = waitpid(process, &status, 0) == process && WIFEXITED(status);
  return {exited ? WEXITSTATUS(status) : -1, read("stdout"), read("stderr")};
}

void Workspace::wait_for(pid_t process, const std::string& words, std::string_view file) const {
  siginfo_t ended{};
  while (waitid(P_PID, process, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0 &&
         (!has(file) || read(file).find(words) == std::string::npos)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

Outcome Workspace::succeed(const std::string& line) const {
  Outcome outcome = run(line);
  EXPECT_EQ(outcome.status, 0) << line << "\n" << outcome.err;
  return outcome;
}

std::string Workspace::refusal(const std::string& line) const {
  const Outcome outcome = run(line);
  EXPECT_EQ(outcome.status, 2) << line << "\n" << outcome.err;
  return outcome.err;
}

void Workspace::use_model(std::string_view name) const {
  std::filesystem::remove_all(path() / "model");
  std::filesystem::copy(fixture(name), path() / "model");
}

void Workspace::set_config(const std::string& key, const nlohmann::json& value) const {
  nlohmann::json config = read_json("model/config.json");
  config[key] = value;
  write("model/config.json", config.dump());
}

void Workspace::fill_weight(const std::string& name, float value) const {
  const io::TensorEntry entry = io::SafetensorsReader(path() / kWeights).entries().at(name);
  std::string bytes = read(kWeights);
  for (uint64_t at = 0; at < entry.bytes; at += sizeof value) {
    std::memcpy(&bytes[entry.offset + at], &value, sizeof value);
  }
  write(kWeights, bytes);
}

void Workspace::scale_weights(std::string_view suffix, float factor) const {
  const io::SafetensorsReader file(path() / kWeights);
  std::string bytes = read(kWeights);
  for (const auto& [name, entry] : file.entries()) {
    if (!name.ends_with(suffix)) continue;
    for (uint64_t at = entry.offset; at < entry.offset + entry.bytes; at += sizeof(float)) {
      float value = 0;
      std::memcpy(&value, &bytes[at], sizeof value);
      value *= factor;
      std::memcpy(&bytes[at], &value, sizeof value);
    }
  }
  EXPECT_FALSE(bytes == read(kWeights)) << "no weight ends in " << suffix;
  write(kWeights, bytes);
}

}  // namespace mezzo::test
