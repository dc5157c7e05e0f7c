#include "io/files/hub/names.h"

#include <algorithm>
#include <cstddef>
#include <ranges>

#include "io/limits.h"

namespace mezzo::io {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

bool all_segments(std::string_view path, bool (*accept)(std::string_view)) {
  return !path.empty() && std::ranges::all_of(std::views::split(path, '/'), [&](auto segment) {
    return accept({segment.begin(), segment.end()});
  });
}

bool is_id_segment(std::string_view text) {
  const auto is_punctuation = [](char c) { return c == '-' || c == '.'; };
  return is_plain_name(text) && text.size() <= 96 && !is_punctuation(text.front()) &&
         !is_punctuation(text.back()) && text.find("--") == kNone && text.find("..") == kNone;
}

}  // namespace

bool is_plain_name(std::string_view text) {
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
  return !text.empty() && text.size() <= limits::kMaxFileNameBytes && text != "." && text != ".." &&
         text.find_first_not_of(kAllowed) == kNone;
}

bool is_plain_path(std::string_view text) {
  return text.size() <= limits::kMaxFileNameBytes && all_segments(text, is_plain_name);
}

bool is_inner_path(std::string_view text) {
  constexpr size_t kMaxPathBytes = 1024;
  return text.size() <= kMaxPathBytes && all_segments(text, [](std::string_view name) {
           const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7F; };
           return !name.empty() && name.size() <= limits::kMaxFileNameBytes && name != "." &&
                  name != ".." && std::ranges::none_of(name, is_control);
         });
}

bool is_hub_id(std::string_view text) {
  return std::ranges::count(text, '/') <= 1 && all_segments(text, is_id_segment) &&
         !text.ends_with(".git");
}

bool is_commit(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == kNone;
}

}  // namespace mezzo::io
