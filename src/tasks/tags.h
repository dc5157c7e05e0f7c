#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tasks/labels.h"

// How the tags of a file stand to the classes of a tagger. Lists of tags come from sorted_labels.
namespace mezzo::tasks {

// The classes to train: the file's tags, or `known`, the config's, if the tags are numbers and
// `known` has names for them.
std::vector<std::string> classes_for_tags(std::vector<std::string> tags,
                                          std::vector<std::string> known);

struct TagReading {
  LabelIds ids;                    // A tag that is no class has a number beyond theirs.
  std::vector<std::string> names;  // By number: what to score it as.
  bool forms_entities = true;      // False if the tags are bare numbers with no names.
};

// Warns of tags that are no class, of numbers read as names, and of numbers that have none.
// `named_here`: the classes took their names from a training file, so a tag that is not a number
// means only the class of the same name.
TagReading read_tags(std::span<const std::string> tags, std::span<const std::string> classes,
                     bool named_here, const std::filesystem::path& file);

// "PER" for B-PER and I-PER, each once. Tags of no scheme have no type.
std::set<std::string> entity_types(std::span<const std::string> tags);

}  // namespace mezzo::tasks
