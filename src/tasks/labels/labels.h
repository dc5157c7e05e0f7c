#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tasks/settings/options.h"

// The labels that a file holds, and those among them that may be mistakes.
namespace mezzo::tasks {

// What a record has.
enum class LabelForm : std::uint8_t { one_class, class_set, tags };

struct FileLabels {
  struct Use {
    int64_t line = 0;  // Of the first.
    int64_t count = 0;
    int64_t in_run = 0;  // That count, in the records that the run uses.
  };

  void add(const std::string& label, int64_t line, bool in_run = true);

  // By value if all are integers.
  std::vector<std::string> sorted() const;
  bool are_integers() const;

  // "file:line", where the label first is.
  std::string place_of(const std::string& label) const;

  std::string file;
  std::vector<std::string> shards{};  // As Places has them.
  LabelForm form = LabelForm::one_class;
  std::vector<std::string>
      stated{};  // The classes, if the file lists them. Its labels are names then.
  std::map<std::string, Use> uses;
};

// Not for a code such as 007.
std::optional<int64_t> as_integer(const std::string& label);

// From class_names, which joins them by commas or is a list as JSON or Python writes it.
std::vector<std::string> declared_classes(const Options& options);

// That option for these names, ready to paste.
std::string class_names_option(std::span<const std::string> names);

struct Doubts {
  std::vector<std::string> like_none;            // Sorted. NaN, or -1 beside 0, 1 and 2.
  std::map<std::string, std::string> respelled;  // From POS to the more common pos.
};

Doubts doubts_about(const FileLabels& labels);

// Unless there is none, throws an InputError with the options that settle them either way.
// `classes` are those to offer in case every label is a class, and may be empty.
void refuse_doubts(const Doubts& doubts, const FileLabels& labels, std::vector<std::string> classes,
                   const Options& options);

}  // namespace mezzo::tasks
