#include "io/tokenizers/steps/byte_level.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "io/strings/string_utils.h"
#include "io/tokenizers/steps/normalizers.h"
#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {
namespace {

// A byte that Latin-1 prints stands for itself. The others are numbered on from U+0100.
constexpr auto kByteLetters = [] {
  std::array<char32_t, 256> letters{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < letters.size(); ++byte) {
    const bool prints = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    letters[byte] = prints ? byte : spare++;
  }
  return letters;
}();

constexpr auto kLetterBytes = [] {
  std::array<std::optional<char>, std::ranges::max(kByteLetters) + 1> bytes{};
  for (size_t byte = 0; byte < kByteLetters.size(); ++byte) {
    bytes[kByteLetters[byte]] = static_cast<char>(byte);
  }
  return bytes;
}();

// Nothing if it has other letters, as an added token may.
std::optional<std::string> bytes_of(std::string_view piece) {
  std::string bytes;
  while (!piece.empty()) {
    const char32_t letter = pop_code_point(piece).value_or(kReplacementCharacter);
    const std::optional<char> byte =
        letter < kLetterBytes.size() ? kLetterBytes[letter] : std::nullopt;
    if (!byte) return std::nullopt;
    bytes.push_back(*byte);
  }
  return bytes;
}

// How many of `bytes` begin a character that they do not finish. At least 1.
size_t unfinished_size(std::string_view bytes) {
  for (size_t size = std::min<size_t>(bytes.size(), 3); size > 1; --size) {
    const std::string padded = std::string(bytes.substr(0, size)) + "\x80\x80";
    std::string_view rest = padded;
    if (pop_code_point(rest) && padded.size() - rest.size() > size) return size;
  }
  return 1;
}

bool spells_space(char32_t c) {
  return c == kByteLetters[' '] || is_white_space(c);
}

// The original text need not be UTF-8. A bad byte counts as a character.
size_t last_character_size(std::string_view text) {
  for (size_t size = 1; size <= std::min<size_t>(text.size(), 4); ++size) {
    std::string_view last = text.substr(text.size() - size);
    if (pop_code_point(last) && last.empty()) return size;
  }
  return 1;
}

}  // namespace

void add_prefix_space(TextView text, const WordSink& emit) {
  if (text.bytes.starts_with(' ')) {
    emit(text);
  } else {
    emit(Prepend{" "}(text).view());
  }
}

void spell_bytes(TextView text, const WordSink& emit) {
  TextBuffer spelled = TextBuffer::like(text);
  for (size_t i = 0; i < text.size(); ++i) {
    spelled.append(kByteLetters[static_cast<uint8_t>(text.bytes[i])], text.origin(i));
  }
  emit(spelled.view());
}

std::string decode_bytes(std::span<const std::string_view> pieces) {
  std::string bytes;
  for (const std::string_view piece : pieces) bytes += bytes_of(piece).value_or(std::string(piece));
  std::string text;
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view from = rest;
    const std::optional<char32_t> c = pop_code_point(rest);
    if (!c) rest = from.substr(unfinished_size(from));
    append_utf8(c.value_or(kReplacementCharacter), text);
  }
  return text;
}

// Transformers trims offsets that count characters, so each space moves a bound by one of those.
TextSpan OffsetTrim::operator()(TextSpan span, std::string_view token, bool first,
                                std::string_view original) const {
  size_t leading = 0;
  size_t trailing = 0;
  size_t count = 0;
  for_each_character(token, [&](Character c, size_t) {
    trailing = spells_space(c.code) ? trailing + 1 : 0;
    if (trailing == ++count) leading = count;
  });
  if (prefix_space && leading == 1 && (first || span.begin == 0)) leading = 0;

  std::string_view inside = original.substr(span.begin, span.end - span.begin);
  for (; leading > 0 && !inside.empty(); --leading) pop_code_point(inside);
  span.begin = span.end - static_cast<int32_t>(inside.size());

  std::string_view before = original.substr(0, span.end);
  for (; trailing > 0 && !before.empty(); --trailing) {
    before.remove_suffix(last_character_size(before));
  }
  if (trailing == 0) span.end = std::max(span.begin, static_cast<int32_t>(before.size()));
  return span;
}

}  // namespace mezzo::tokenizers
