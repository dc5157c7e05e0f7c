#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace mezzo::tasks {

// The class that each label of a file stands for.
using LabelIds = std::map<std::string, int64_t>;

// The distinct labels in sorted order: by value if all are integers.
std::vector<std::string> sorted_labels(std::vector<std::string> labels);

// Numbers each class by its position.
LabelIds ids_by_name(std::span<const std::string> classes);

// For a model trained elsewhere, whose config may call LABEL_0 or NEGATIVE what a file calls 0 or
// negative. If no label is a class's name, tries them as names in another letter case, as class
// numbers, and in sorted order, and logs the outcome. `labels` come from sorted_labels.
LabelIds match_labels(std::span<const std::string> labels, std::span<const std::string> classes);

// Numbers the labels that `ids` lacks from `classes` upwards, where no prediction can match them,
// and warns of them by name.
void add_unseen_labels(LabelIds& ids, std::span<const std::string> labels, int64_t classes,
                       const std::filesystem::path& file);

}  // namespace mezzo::tasks
