#include "mezzo/io/document.h"

#include <algorithm>

#include "base/fail.h"

namespace mezzo {

Document encode_document(const Tokenizer& tokenizer, std::span<const std::string> paragraphs,
                         int64_t max_segments, int64_t max_seg_length) {
  if (max_segments < 1) fail("max_segments must be 1 or more; got {}", max_segments);
  const size_t kept = std::min<size_t>(paragraphs.size(), max_segments);
  Document document{.truncated = kept < paragraphs.size()};
  for (const std::string& paragraph : paragraphs.first(kept)) {
    document.paragraphs.push_back(tokenizer.encode(paragraph, max_seg_length));
    if (document.paragraphs.back().truncated) document.truncated = true;
  }
  return document;
}

}  // namespace mezzo
