#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "mezzo/core/encoding.h"
#include "mezzo/core/export.h"
#include "mezzo/io/tokenizer.h"

namespace MEZZO_PUBLIC mezzo {

/// A tokenized text in paragraphs, each with its own special tokens.
struct Document {
  std::vector<Encoding> paragraphs;
  bool truncated = false;  ///< It lost paragraphs, or tokens of one.
};

/// Encodes the first `max_segments` paragraphs, each cut to `max_seg_length` ids. Throws InputError
/// if `max_segments` is below 1, or `max_seg_length` has no room for the special tokens.
Document encode_document(const Tokenizer& tokenizer, std::span<const std::string> paragraphs,
                         int64_t max_segments, int64_t max_seg_length);

}  // namespace MEZZO_PUBLIC mezzo
