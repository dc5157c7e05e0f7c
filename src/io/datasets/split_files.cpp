#include "io/datasets/split_files.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <format>
#include <set>
#include <string_view>
#include <utility>

#include "io/files/byte_stream.h"
#include "io/strings/string_utils.h"

namespace mezzo::io {
namespace {

using Files = std::span<const std::string>;

constexpr auto kNotData = std::to_array<std::string_view>(
    {"config.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json"});
// A split is read in the commonest of these, and the first wins a tie.
constexpr auto kFormats = std::to_array<std::string_view>(
    {".parquet", ".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt", ".conll"});

// By split, the words that name it.
constexpr auto kSplitWords = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"train", "train training"},
     {"validation", "validation valid dev val"},
     {"test", "test testing eval evaluation"}});
// For the word {0}, between the marks {1}. Folders come before files.
constexpr std::array<std::string_view, 2> kWordPatterns{
    "**/{0}/**,**/{0}{1}*/**,**/*{1}{0}/**,**/*{1}{0}{1}*/**", "**/{0}{1}*,**/*{1}{0}{1}*"};
constexpr std::string_view kMarks = "[-._ 0-9]";
constexpr std::string_view kShardNumber =
    "-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]*.*";

// `**` stands for any number of names. No wildcard matches a hidden or special one.
bool matches(std::string_view pattern, std::string_view path) {
  const std::vector<std::string_view> names = split(path, "/");
  const auto is_special = [&](size_t i) {
    return names[i].starts_with('.') || (names[i].starts_with("__") && i + 1 < names.size());
  };
  std::vector<bool> reached(names.size() + 1);  // Whether so many names can have been matched.
  reached[0] = true;
  for (const std::string_view part : split(pattern, "/")) {
    if (part.empty() || part == ".") continue;
    std::vector<bool> next = part == "**" ? reached : std::vector<bool>(reached.size());
    for (size_t i = 0; i < names.size(); ++i) {
      if (is_special(i) && part.front() != names[i].front()) continue;
      next[i + 1] = part == "**" ? next[i] || next[i + 1]
                                 : reached[i] && fnmatch(std::string(part).c_str(),
                                                         std::string(names[i]).c_str(), 0) == 0;
    }
    reached = std::move(next);
  }
  return reached.back();
}

std::vector<std::string> in_commonest_format(std::vector<std::string> files) {
  const auto count = [&](std::string_view format) {
    return std::ranges::count(files, format, format_extension);
  };
  const std::string_view format = std::ranges::max(kFormats, {}, count);
  std::erase_if(files, [&](const std::string& file) { return format_extension(file) != format; });
  return files;
}

SplitFiles resolve_patterns(Files files, const std::string& folder, const SplitFiles& patterns) {
  SplitFiles splits;
  for (const auto& [name, own] : patterns) {
    std::vector<std::string> found;
    std::set<std::string_view> seen;
    for (const std::string& pattern : own) {
      for (const std::string& file : files) {
        const std::string base = std::filesystem::path(file).filename();
        const bool is_data = std::ranges::count(kNotData, base) == 0 || pattern.ends_with(base);
        if (is_data && matches(std::format("{}/{}", folder, pattern), file) &&
            seen.insert(file).second) {
          found.push_back(file);
        }
      }
    }
    found = in_commonest_format(std::move(found));
    if (!found.empty()) splits[name] = std::move(found);
  }
  return splits;
}

// As `push_to_hub` writes them: data/train-00000-of-00002.parquet.
SplitFiles numbered_shards(Files files, const std::string& folder) {
  SplitFiles patterns;
  for (const std::string& file : files) {
    if (!matches(std::format("{}/data/*{}", folder, kShardNumber), file)) continue;
    const std::string name = std::filesystem::path(file).filename();
    const std::string own = name.substr(0, name.rfind('-', name.find("-of-") - 1));
    patterns[own] = {std::format("data/{}{}", own, kShardNumber)};
  }
  return patterns;
}

SplitFiles patterns_by_word(std::string_view forms) {
  SplitFiles patterns;
  for (const auto& [name, words] : kSplitWords) {
    for (const std::string_view word : split(words, " ")) {
      for (const std::string_view form : split(forms, ",")) {
        patterns[std::string(name)].push_back(
            std::vformat(form, std::make_format_args(word, kMarks)));
      }
    }
  }
  return patterns;
}

}  // namespace

SplitFiles find_splits(Files files, const DatasetConfig& config) {
  if (!config.patterns.empty()) return resolve_patterns(files, config.folder, config.patterns);
  for (const SplitFiles& patterns :
       {numbered_shards(files, config.folder), patterns_by_word(kWordPatterns[0]),
        patterns_by_word(kWordPatterns[1]), SplitFiles{{"train", {"**"}}}}) {
    SplitFiles splits = resolve_patterns(files, config.folder, patterns);
    if (!splits.empty()) return splits;
  }
  return {};
}

SplitFiles find_beir_splits(Files files) {
  const SplitFiles splits = resolve_patterns(files, "",
                                             {{"corpus", {"corpus.*"}},
                                              {"queries", {"queries.*"}},
                                              {"train", {"qrels/train.*"}},
                                              {"validation", {"qrels/dev.*"}},
                                              {"test", {"qrels/test.*"}}});
  const bool is_beir = splits.contains("corpus") && splits.contains("queries") && splits.size() > 2;
  return is_beir ? splits : SplitFiles();
}

std::vector<DatasetConfig> converted_configs(Files files) {
  std::vector<DatasetConfig> configs;
  for (const std::string& file : files) {
    const std::vector<std::string_view> names = split(file, "/");
    if (names.size() != 3 || !file.ends_with(".parquet")) continue;
    if (configs.empty() || configs.back().name != names[0]) {
      configs.push_back({.name = std::string(names[0]), .folder = std::string(names[0])});
    }
    // A split of many files is spread over train-part0, train-part1 and so on.
    const std::string own(names[1].substr(0, names[1].find("-part")));
    configs.back().patterns[own] = {own + "/*", own + "-part*/*"};
  }
  return configs;
}

}  // namespace mezzo::io
