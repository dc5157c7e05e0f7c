#include "io/datasets/card.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/fail.h"
#include "io/limits.h"
#include "io/strings/string_utils.h"

namespace mezzo::io {
namespace {

// A table's separator and quoting are seen in the file.
constexpr auto kKnownKeys = std::to_array<std::string_view>(
    {"config_name", "default", "data_dir", "data_files", "encoding", "description", "features",
     "version", "sep", "delimiter", "quoting", "field", "keep_default_na", "na_filter"});

// Between the first two lines of three dashes; empty if the file does not open with one.
std::string front_matter(std::string_view readme) {
  if (readme.starts_with("\xEF\xBB\xBF")) readme.remove_prefix(3);
  readme = trim(readme);
  if (trim(pop_piece(readme, "\n")) != "---") return "";
  std::string yaml = "\n";  // So that lines keep their numbers.
  while (!readme.empty()) {
    const std::string_view line = pop_piece(readme, "\n");
    if (line.starts_with("---") && trim(line) == "---") return yaml;
    yaml.append(line).push_back('\n');
  }
  return "";
}

class CardReader {
 public:
  explicit CardReader(std::string_view origin) : origin_(origin) {}

  Card read(const YAML::Node& root) {
    Card card;
    for (const YAML::Node& entry : items_of(member(root, "configs"))) {
      card.configs.push_back(config_in(entry));
    }
    for (const YAML::Node& info : items_of(member(root, "dataset_info"))) {
      ColumnClasses& classes = card.classes[text_at(info, "config_name", "default")];
      for (const YAML::Node& feature : items_of(member(info, "features"))) add(feature, classes);
    }
    return card;
  }

 private:
  // Null if there is none.
  YAML::Node member(const YAML::Node& node, const char* key) {
    if (!node.IsMap()) return {};
    count(node.size());
    return node[key].IsDefined() ? node[key] : YAML::Node();
  }

  // Aliases let a short card name its entries any number of times.
  void count(size_t entries) { limits::kCardEntries.check(entries_ += entries, origin_); }

  std::string text_of(const YAML::Node& node) {
    auto text = node.as<std::string>();
    count(1 + text.size() / 64);
    return text;
  }

  std::string text_at(const YAML::Node& node, const char* key, const char* otherwise = "") {
    const YAML::Node value = member(node, key);
    return value.IsNull() ? otherwise : text_of(value);
  }

  // Any value but a list is a list of one, and null of none.
  std::vector<YAML::Node> items_of(const YAML::Node& node) {
    if (node.IsNull()) return {};
    if (!node.IsSequence()) return {node};
    count(node.size());
    return {node.begin(), node.end()};
  }

  DatasetConfig config_in(const YAML::Node& entry) {
    if (!entry.IsMap()) fail("{}:{}: a config needs keys", origin_, entry.Mark().line + 1);
    DatasetConfig config{.name = text_at(entry, "config_name", "default"),
                         .is_default = member(entry, "default").as<bool>(false),
                         .folder = text_at(entry, "data_dir"),
                         .encoding = text_at(entry, "encoding")};
    for (const auto& setting : entry) {
      const std::string key = text_of(setting.first);
      if (std::ranges::count(kKnownKeys, key) == 0) config.unknown_key = key;
    }
    for (const YAML::Node& files : items_of(member(entry, "data_files"))) {
      std::vector<std::string>& patterns = config.patterns[text_at(files, "split", "train")];
      for (const YAML::Node& path : items_of(files.IsMap() ? member(files, "path") : files)) {
        patterns.push_back(text_of(path));
      }
    }
    return config;
  }

  // The names are a list, or go by their numbers.
  void add(const YAML::Node& feature, ColumnClasses& classes) {
    for (const char* form : {"dtype", "sequence", "list", "large_list"}) {
      const YAML::Node names = member(member(member(feature, form), "class_label"), "names");
      if (names.size() == 0) continue;
      std::vector<std::string>& own = classes[text_at(feature, "name")];
      own.assign(names.size(), "");
      size_t place = 0;
      for (const auto& name : names) {
        const size_t number = names.IsMap() ? name.first.as<size_t>() : place++;
        if (number >= own.size()) {
          fail("{}:{}: the classes are not numbered from 0", origin_, names.Mark().line + 1);
        }
        own[number] = text_of(names.IsMap() ? name.second : YAML::Node(name));
      }
    }
  }

  std::string_view origin_;
  size_t entries_ = 0;
};

}  // namespace

Card parse_card(std::string_view readme, std::string_view origin) {
  try {
    return CardReader(origin).read(YAML::Load(front_matter(readme)));
  } catch (const YAML::Exception& error) {
    fail("{}:{}: the card's YAML is not as `datasets` takes it: {:.250}", origin,
         error.mark.line + 1, error.msg);
  }
}

}  // namespace mezzo::io
