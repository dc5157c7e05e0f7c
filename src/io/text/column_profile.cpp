#include "io/text/column_profile.h"

#include <unordered_set>

#include "io/text/string_utils.h"

namespace mezzo {
namespace {

constexpr size_t kMaxMeanLabelBytes = 64;
constexpr size_t kTooFewToRepeat = 8;

}  // namespace

ColumnProfile::ColumnProfile(std::span<const std::string_view> cells) {
  std::unordered_set<std::string_view> seen;
  for (const std::string_view padded : cells) {
    const std::string_view cell = trim(padded);
    if (cell.empty()) continue;
    ++filled_;
    if (is_numeric(cell)) ++numbers_;
    if (const auto value = parse_number(cell); value == 0 || value == 1) ++bits_;
    if (cell.find(' ') != std::string_view::npos) ++phrases_;
    bytes_ += cell.size();
    seen.insert(cell);
  }
  distinct_ = seen.size();
}

bool ColumnProfile::could_be_labels() const {
  if (empty() || bytes_ > kMaxMeanLabelBytes * filled_) return false;
  if (repeats(2)) return true;
  return !mostly_phrases() && (distinct_ < filled_ || filled_ <= kTooFewToRepeat);
}

bool ColumnProfile::more_like_labels_than(const ColumnProfile& other) const {
  if (!could_be_labels() || !other.could_be_labels()) return could_be_labels();
  if (numeric() != other.numeric()) return numeric();
  if (mostly_phrases() != other.mostly_phrases()) return other.mostly_phrases();
  return distinct_ < other.distinct_ || (distinct_ == other.distinct_ && 2 * bytes_ < other.bytes_);
}

}  // namespace mezzo
