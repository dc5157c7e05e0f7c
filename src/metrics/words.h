#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

// What BLEU and SARI share. White space and case are as Python's str has them.
namespace mezzo::metrics {

using Words = std::vector<std::string>;

inline constexpr std::size_t kMaxNgramOrder = 4;

// Throws InputError unless each prediction has a list of references, and none is empty.
void require_references(const std::vector<std::vector<std::string>>& references,
                        std::size_t predictions);

std::string_view without_trailing_space(std::string_view text);

std::string lower_case(std::string_view text);

Words split_at_spaces(std::string_view text);

// The tokenization of WMT's mteval-v13a, as sacreBLEU has it.
Words tokenize_13a(std::string_view text);

// A multiset of the runs of `order` words.
class Ngrams {
 public:
  explicit Ngrams(std::size_t order, const Words& words = {}) : order_(order) { add(words); }

  void add(const Words& words);

  std::int64_t count(const std::string& ngram) const;
  const auto& counts() const { return counts_; }

 private:
  std::size_t order_;
  std::unordered_map<std::string, std::int64_t> counts_;
};

}  // namespace mezzo::metrics
