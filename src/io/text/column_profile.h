#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace mezzo {

// What the cells of a column look like, for files that do not say what it holds.
class ColumnProfile {
 public:
  explicit ColumnProfile(std::span<const std::string_view> cells);

  bool empty() const { return filled_ == 0; }
  bool numeric() const { return !empty() && numbers_ == filled_; }
  bool mostly_numeric() const { return 2 * numbers_ > filled_; }
  bool is_binary() const { return !empty() && bits_ == filled_; }  // All 0 or 1.
  size_t bytes() const { return bytes_; }
  bool mostly_phrases() const { return 2 * phrases_ > filled_; }
  // Whether each value occurs this often on average.
  bool repeats(size_t times) const { return !empty() && times * distinct_ <= filled_; }
  bool could_be_labels() const;
  bool more_like_labels_than(const ColumnProfile& other) const;

 private:
  size_t filled_ = 0;  // Empty cells count nowhere.
  size_t distinct_ = 0;
  size_t numbers_ = 0;
  size_t bits_ = 0;
  size_t phrases_ = 0;  // Cells of several words.
  size_t bytes_ = 0;
};

}  // namespace mezzo
