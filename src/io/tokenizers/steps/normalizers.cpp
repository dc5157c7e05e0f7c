#include "io/tokenizers/steps/normalizers.h"

#include <utf8proc.h>

#include <algorithm>

#include "io/tokenizers/text/character_edits.h"
#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {

TextBuffer lower_case(TextView text) {
  TextBuffer result = TextBuffer::like(text);
  for_each_character(text.bytes, [&](Character c, size_t at) {
    append_lower_case(c.code, text.origin(at), result);
  });
  return result;
}

TextBuffer strip_marks(TextView text) {
  TextBuffer result = TextBuffer::like(text);
  for_each_character(text.bytes, [&](Character c, size_t at) {
    const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(c.code));
    if (category < UTF8PROC_CATEGORY_MN || category > UTF8PROC_CATEGORY_ME) {
      result.append(c.code, text.origin(at));
    }
  });
  return result;
}

// ASCII changes only by composing with what follows it, so nothing reaches back across it.
TextBuffer UnicodeForm::operator()(TextView text) const {
  TextBuffer result = TextBuffer::like(text);
  CharacterEdits edits;
  for_each_character(text.bytes, [&](Character c, size_t at) {
    const size_t next = at + c.size;
    const bool ends_run = next == text.size() || is_ascii(static_cast<uint8_t>(text.bytes[next]));
    if (is_ascii(c.code) && ends_run) {
      result.append(c.code, text.origin(at));
      return;
    }
    edits.add_decomposed(c.code, text.origin(at), compatibility);
    if (!ends_run) return;
    edits.sort_marks();
    if (composed) edits.compose();
    edits.drain([&](char32_t code, TextSpan origin) { result.append(code, origin); });
  });
  return result;
}

TextBuffer StripSpaces::operator()(TextView text) const {
  const size_t begin = left ? skip_spaces(text.bytes, 0) : 0;
  const size_t end = right ? skip_spaces_back(text.bytes, text.size()) : text.size();
  TextBuffer result = TextBuffer::like(text);
  result.append(text.slice(begin, std::max(begin, end)));
  return result;
}

TextBuffer Prepend::operator()(TextView text) const {
  TextBuffer result = TextBuffer::like(text);
  result.append(prefix, text.origin(0));
  result.append(text);
  return result;
}

// The content has the origin of the last character that it replaces.
TextBuffer Replace::operator()(TextView text) const {
  TextBuffer result = TextBuffer::like(text);
  const TextSpan start{text.origin(0).begin, text.origin(0).begin};
  size_t handled = 0;
  pattern.for_each_match(text.bytes, [&](size_t begin, size_t end) {
    result.append(text.slice(handled, begin));
    result.append(content, end == 0 ? start : text.origin(end - 1));
    handled = end;
  });
  result.append(text.slice(handled, text.size()));
  return result;
}

}  // namespace mezzo::tokenizers
