#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string_view>

namespace mezzo {

// What the cells of a column look like, for files that do not say what it holds.
class ColumnProfile {
 public:
  explicit ColumnProfile(std::span<const std::string_view> cells);

  size_t filled() const { return filled_; }
  size_t distinct() const { return distinct_; }
  size_t bytes() const { return bytes_; }
  double mean_words() const { return words_ / static_cast<double>(std::max<size_t>(filled_, 1)); }

  bool empty() const { return filled_ == 0; }
  bool numeric() const { return !empty() && numbers_ == filled_; }
  bool mostly_numeric() const { return 2 * numbers_ > filled_; }
  bool has_fractions() const { return fractions_ > 0; }
  bool is_binary() const { return !empty() && bits_ == filled_; }  // All 0 or 1.
  bool mostly_phrases() const { return 2 * phrases_ > filled_; }
  bool mostly_codes() const { return 2 * codes_ > filled_; }  // Such as 17, d17 or doc_a.
  // Whether each value occurs this often on average.
  bool repeats(size_t times) const { return !empty() && times * distinct_ <= filled_; }
  // So few values that another record would surely have one of them.
  bool holds_classes() const { return could_be_labels() && repeats(8); }
  bool could_be_labels() const;
  bool more_like_labels_than(const ColumnProfile& other) const;

 private:
  size_t filled_ = 0;  // Empty cells count nowhere.
  size_t distinct_ = 0;
  size_t numbers_ = 0;
  size_t fractions_ = 0;
  size_t bits_ = 0;
  size_t phrases_ = 0;
  size_t codes_ = 0;
  size_t bytes_ = 0;
  double words_ = 0;
};

// Several words, in any script.
bool is_phrase(std::string_view cell);

template <typename Range, typename Test>
bool mostly(const Range& range, Test test) {
  return 2 * std::ranges::count_if(range, test) > std::ssize(range);
}

}  // namespace mezzo
