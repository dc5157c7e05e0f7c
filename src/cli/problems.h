#pragma once

#include <format>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/join.h"
#include "mezzo/core/errors.h"

namespace mezzo::cli {

// Of a command line that has more than one.
struct SeveralProblems : InputError {
  explicit SeveralProblems(std::vector<std::string> all)
      : InputError(join(all, all.size())), problems(std::move(all)) {}

  std::string heading() const {
    return std::format("the command has {} problems:", problems.size());
  }

  std::vector<std::string> problems;
};

// Gathers what is wrong with a command line, so that one message says it all.
class Problems {
 public:
  void attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (const InputError& error) {
      all_.emplace_back(error.what());
    }
  }

  void throw_if_any() const {
    if (all_.size() == 1) throw InputError(all_.front());
    if (!all_.empty()) throw SeveralProblems(all_);
  }

 private:
  std::vector<std::string> all_;
};

}  // namespace mezzo::cli
