#include "cli/words.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <numeric>
#include <utility>

#include "base/fail.h"
#include "base/letter_case.h"

namespace mezzo::cli {
namespace {

// Other names that Transformers, Tevatron and LexGLUE have, or had, for a flag.
constexpr auto kAliases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"--corpus_path", "--corpus_file"},
    {"--dataset_config", "--dataset_config_name"},
    {"--dataset_split", "--train_split_name"},
    {"--do_pred", "--do_predict"},
    {"--evaluation_strategy", "--eval_strategy"},
    {"--generation_num_beams", "--num_beams"},
    {"--p_max_len", "--passage_max_len"},
    {"--per_gpu_eval_batch_size", "--per_device_eval_batch_size"},
    {"--per_gpu_train_batch_size", "--per_device_train_batch_size"},
    {"--sortish_sampler", "--group_by_length"},
    {"--q_max_len", "--query_max_len"},
    {"--summary_column", "--target_lang"},
    {"--text_column", "--source_lang"},
    {"--train_n_passages", "--train_group_size"},
});

// "-1" and "-.5" are values.
bool is_flag(const std::string& word) {
  return word.starts_with("--") || (word.size() > 1 && word[0] == '-' &&
                                    std::isalpha(static_cast<unsigned char>(word[1])) != 0);
}

std::string stem_of(std::string_view flag) {
  return ascii_lower(flag.substr(std::min(flag.find_first_not_of('-'), flag.size())));
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::vector<Flag> group_flags(std::span<const std::string> words) {
  std::vector<Flag> flags;
  for (const std::string& word : words) {
    if (!is_flag(word)) {
      if (flags.empty()) fail("unexpected '{}': each value needs a flag before it", word);
      flags.back().values.push_back(word);
      continue;
    }
    const size_t equals = word.find('=');
    Flag flag{.name = word.substr(0, equals)};
    std::replace(flag.name.begin() + 2, flag.name.end(), '-', '_');
    for (const auto& [alias, name] : kAliases) {
      if (flag.name == alias) flag.name = name;
    }
    if (equals != std::string::npos) flag.values.push_back(word.substr(equals + 1));
    std::erase_if(flags, [&](const Flag& earlier) { return earlier.name == flag.name; });
    flags.push_back(std::move(flag));
  }
  return flags;
}

std::optional<bool> parse_boolean(std::string_view word) {
  const std::string text = ascii_lower(word);
  if (text == "true" || text == "yes" || text == "t" || text == "y" || text == "1") return true;
  if (text == "false" || text == "no" || text == "f" || text == "n" || text == "0") return false;
  return std::nullopt;
}

std::optional<bool> switch_value(const Flag& flag) {
  if (flag.values.size() > 1) return std::nullopt;
  return flag.values.empty() ? true : parse_boolean(flag.values[0]);
}

std::optional<std::string> nearest(std::string_view word, std::span<const std::string> names) {
  const std::string stem = stem_of(word);
  const size_t typo = stem.size() < 5 ? 1 : 2;
  const auto distance = [&](const std::string& name) { return edit_distance(stem, stem_of(name)); };
  const std::string& closest = *std::ranges::min_element(names, {}, distance);
  if (distance(closest) <= typo) return closest;

  // A part of one name alone, as --epochs is of --num_train_epochs.
  std::vector<std::string> longer;
  std::ranges::copy_if(names, std::back_inserter(longer), [&](const std::string& name) {
    return ('_' + stem_of(name)).find('_' + stem) != std::string::npos;
  });
  if (stem.size() < 4 || longer.size() != 1) return std::nullopt;
  return longer.front();
}

}  // namespace mezzo::cli
