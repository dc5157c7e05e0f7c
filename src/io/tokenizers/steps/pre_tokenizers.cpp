#include "io/tokenizers/steps/pre_tokenizers.h"

#include <string_view>

#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {
namespace {

bool joins_previous(Split::Behavior behavior, bool previous_matched, bool matches) {
  switch (behavior) {
    case Split::Behavior::with_previous:
      return matches && !previous_matched;
    case Split::Behavior::with_next:
      return previous_matched && !matches;
    case Split::Behavior::contiguous:
      return matches == previous_matched;
    default:
      return false;
  }
}

}  // namespace

void split_at_spaces(TextView text, const WordSink& emit) {
  size_t begin = 0;
  for_each_character(text.bytes, [&](Character c, size_t at) {
    if (!is_white_space(c.code)) return;
    if (at > begin) emit(text.slice(begin, at));
    begin = at + c.size;
  });
  if (begin < text.size()) emit(text.slice(begin, text.size()));
}

void Split::operator()(TextView text, const WordSink& emit) const {
  size_t begin = 0;  // Of the word so far, which the next stretch may yet join.
  size_t end = 0;
  bool previous_matched = false;  // Of its last stretch.
  const auto finish_word = [&] {
    const bool dropped = previous_matched && behavior == Behavior::removed;
    if (end > begin && !dropped) emit(text.slice(begin, end));
    begin = end;
  };
  const auto add_stretch = [&](size_t until, bool matches) {
    if (!joins_previous(behavior, previous_matched, matches)) finish_word();
    end = until;
    previous_matched = matches;
  };
  pattern.for_each_match(text.bytes, [&](size_t match_begin, size_t match_end) {
    if (match_begin > end) add_stretch(match_begin, invert);
    add_stretch(match_end, !invert);
  });
  if (end < text.size()) add_stretch(text.size(), invert);
  finish_word();
}

void Metaspace::operator()(TextView text, const WordSink& emit) const {
  TextBuffer marked = TextBuffer::like(text);
  const bool wants_marker =
      prefix == Prefix::always || (prefix == Prefix::first && text.origin(0).begin == 0);
  if (wants_marker && !text.bytes.starts_with(' ') && !text.bytes.starts_with(marker)) {
    marked.append(marker, text.origin(0));
  }
  size_t handled = 0;
  for (size_t space = text.bytes.find(' '); space != std::string_view::npos;
       space = text.bytes.find(' ', handled)) {
    marked.append(text.slice(handled, space));
    marked.append(marker, text.origin(space));
    handled = space + 1;
  }
  marked.append(text.slice(handled, text.size()));

  const TextView words = marked.view();
  for (size_t begin = 0; begin < words.size();) {
    const size_t next = split ? words.bytes.find(marker, begin + 1) : std::string_view::npos;
    const size_t end = next == std::string_view::npos ? words.size() : next;
    emit(words.slice(begin, end));
    begin = end;
  }
}

}  // namespace mezzo::tokenizers
