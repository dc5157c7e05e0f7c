#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tasks/labels/labels.h"
#include "tasks/settings/options.h"

// Which class each label of a run stands for. Where that is not certain, an InputError gives the
// options that settle it.
namespace mezzo::tasks {

// What a checkpoint says of its outputs.
struct ModelClasses {
  std::vector<std::string> names;  // LABEL_0 and so on, if it has none.
  std::vector<int64_t> numbers;    // As Settings::class_numbers.
  bool trained_here = false;       // Mezzo named them after a training file.
};

struct LabelReading {
  // For each label that the run uses. One that is no class has a number beyond theirs, where no
  // prediction can match it.
  std::map<std::string, int64_t> ids;
  std::vector<std::string> names;  // By that number.
};

class Classes {
 public:
  // The whole training file names them, however few of its records are used, unless class_names
  // does, or the file lists them.
  static Classes to_train(const Options& options, const ModelClasses& checkpoint,
                          const FileLabels& training);

  // The model's, under any names that class_names gives them. `labels` is empty for prediction.
  static Classes of_model(const Options& options, const ModelClasses& model,
                          const FileLabels& labels);

  // By output.
  const std::vector<std::string>& names() const { return names_; }

  // As Settings::class_numbers.
  std::vector<int64_t> numbers() const;

  // Warns of labels that are no class.
  LabelReading read(const FileLabels& labels) const;

 private:
  using Numbering = std::map<int64_t, std::string>;  // The name that each number stands for.
  using Names = std::map<std::string, std::string>;  // By label.

  struct Overlap {
    std::set<int64_t> seen;           // The classes that a file has.
    std::vector<std::string> unseen;  // Its other labels.
    std::vector<std::string> all;     // The classes, and then what would make those classes too.
    bool as_many = false;             // One such label for each class that the file lacks.
  };

  explicit Classes(const Options& options);

  void take_numbers(const std::vector<int64_t>& numbers);
  void rename_model(const FileLabels& labels);
  void number_declared(const FileLabels& labels);
  Names names_for(const FileLabels& labels) const;
  Overlap overlap_with(const FileLabels& labels, const LabelReading& reading) const;
  void refuse_mistakes(const FileLabels& labels, const Overlap& overlap) const;
  void refuse_other_names(const FileLabels& labels, const Overlap& overlap) const;

  Options options_;
  std::vector<std::string> declared_;  // By class_names.
  std::vector<std::string> names_;
  Numbering numbering_;
  bool named_here_ = true;         // So a label that is no class is one that training never saw.
  bool numbers_are_read_ = false;  // A file has shown what its numbers mean.
};

}  // namespace mezzo::tasks
