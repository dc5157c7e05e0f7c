#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "mezzo/core/encoding.h"

namespace mezzo {

/// Turns text into the ids that Transformers' tokenizer gives for the same checkpoint.
///
/// Supports BERT's WordPiece. Copies share their vocabulary, and threads may share one object.
class Tokenizer {
 public:
  /// Loads from a Transformers folder or a Hub id: `tokenizer.json` or else `vocab.txt`, with the
  /// settings of `tokenizer_config.json`. Throws InputError if a file is missing, is damaged or
  /// asks for something that is not implemented.
  static Tokenizer from_pretrained(const std::string& name_or_path);

  /// Encodes UTF-8 `text` as `[CLS] text [SEP]`, cut to `max_length` ids in all (0: no limit).
  /// Bytes that are not UTF-8 are dropped, as U+FFFD is. Throws InputError if `max_length` has no
  /// room for the special tokens.
  Encoding encode(std::string_view text, int64_t max_length = 0) const;

  /// Encodes `[CLS] text [SEP] text_pair [SEP]`, with type id 1 after the first `[SEP]`. The longer
  /// text is cut first, as by Transformers' `longest_first`.
  Encoding encode(std::string_view text, std::string_view text_pair, int64_t max_length = 0) const;

  /// One more than the largest id, added tokens included: the embedding rows that a model needs.
  int64_t vocab_size() const;

  /// Writes files that Mezzo and Transformers' `AutoTokenizer` load to the same ids, and removes
  /// any other tokenizer's files that would override them. `folder` is created if need be, and may
  /// be the one that this tokenizer came from.
  void save_pretrained(const std::filesystem::path& folder) const;

 private:
  struct Impl;

  explicit Tokenizer(std::shared_ptr<const Impl> impl);

  std::shared_ptr<const Impl> impl_;
};

}  // namespace mezzo
