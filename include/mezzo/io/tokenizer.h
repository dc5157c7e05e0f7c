#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mezzo/core/encoding.h"
#include "mezzo/core/export.h"

namespace MEZZO_PUBLIC mezzo {

/// The ids of a tokenizer that do not stand for text.
struct SpecialTokens {
  int64_t before = 0;              ///< How many ids `Tokenizer::wrap` puts before a text.
  int64_t between = 0;             ///< How many it puts between the texts of a pair.
  int64_t after = 0;               ///< How many it puts at the end.
  std::optional<int32_t> mask;     ///< T5 has none.
  std::optional<int32_t> unknown;  ///< For text that the vocabulary cannot spell.
  std::vector<int32_t> all;        ///< Transformers' `all_special_ids` and `wrap`'s, ascending.
};

/// The bytes of a text from `begin` up to `end`.
struct TextSpan {
  int32_t begin = 0;
  int32_t end = 0;

  bool operator==(const TextSpan&) const = default;
};

/// A text's ids, and for each of them where it came from.
struct Tokens {
  std::vector<int32_t> ids;
  /// Transformers' `offset_mapping`, but in bytes of the original text. A span holds whole
  /// characters, so ids that share a character overlap. That of a trimmed space is empty.
  std::vector<TextSpan> spans;
  /// Transformers' `word_ids`: which of the tokenizer's own words, from 0, the id is part of.
  std::vector<int32_t> words;
};

/// Turns text into the ids that Transformers' tokenizer gives for the same checkpoint, and back.
///
/// Runs the pipeline of a `tokenizer.json`, with WordPiece, Unigram or BPE. Copies share their
/// vocabulary, and threads may share one object.
class Tokenizer {
 public:
  /// Loads from a Transformers folder or a Hub id: `tokenizer.json`, or else `vocab.txt`, a
  /// SentencePiece model, or `vocab.json` and `merges.txt`, with the settings of
  /// `tokenizer_config.json`. Throws InputError if a file is missing, is damaged or asks for
  /// something that is not implemented.
  static Tokenizer from_pretrained(const std::string& name_or_path);

  /// Encodes UTF-8 `text` with its special tokens, as BERT's `[CLS] text [SEP]`, cut to
  /// `max_length` ids in all (0: no limit). A byte that is not UTF-8 counts as U+FFFD. Throws
  /// InputError if `max_length` has no room for the special tokens.
  Encoding encode(std::string_view text, int64_t max_length = 0) const;

  /// Encodes a pair, as BERT's `[CLS] text [SEP] text_pair [SEP]` or RoBERTa's
  /// `<s> text </s></s> text_pair </s>`. The longer text is cut first, as by
  /// Transformers' `longest_first`. There are no type ids if `model_input_names` leaves them out.
  Encoding encode(std::string_view text, std::string_view text_pair, int64_t max_length = 0) const;

  /// The ids of `text` with nothing around them; there may be none. A single word gets the ids that
  /// Transformers gives it under `is_split_into_words`; see `for_words`.
  std::vector<int32_t> tokenize(std::string_view text) const;

  /// The same ids, with their places in `text`. Throws InputError for a text of over 2 GB.
  Tokens tokenize_with_offsets(std::string_view text) const;

  /// Adds special tokens and type ids, so that `wrap(tokenize(text))` is `encode(text)`.
  Encoding wrap(std::span<const int32_t> ids) const;

  /// The same for a pair. `second` starts at `before + first.size() + between` of `special_tokens`.
  Encoding wrap(std::span<const int32_t> first, std::span<const int32_t> second) const;

  /// How many ids sentence-transformers counts as the prompt in `encode(prefix + text)`: those of
  /// `prefix` alone, and the special tokens before it. 0 if it is empty. With byte-level BPE, a
  /// space that ends `prefix` counts, although it joins the text's first word.
  int64_t prefix_length(std::string_view prefix) const;

  /// This tokenizer, but lowering the text first, as sentence-transformers' `do_lower_case` does.
  /// `save_pretrained` does not record that.
  Tokenizer lowering() const;

  /// This tokenizer, for text that comes split into words. Byte-level BPE then puts a space before
  /// a text that has none, as under `add_prefix_space=True`, so that a word gets the ids that it
  /// has within a sentence. `save_pretrained` records that. The first call reads the vocabulary
  /// again. Any other tokenizer stays as it is.
  Tokenizer for_words() const;

  /// Transformers' `decode` with `skip_special_tokens`. Ids outside the vocabulary are skipped too.
  /// The result is valid UTF-8.
  std::string decode(std::span<const int32_t> ids) const;

  /// Valid for as long as this tokenizer or a copy of it lives.
  const SpecialTokens& special_tokens() const;

  /// One more than the largest id, added tokens included: the embedding rows that a model needs.
  int64_t vocab_size() const;

  /// The length that Transformers cuts to under `truncation=True`, if the files state one. `encode`
  /// cuts only to the length that it is given.
  std::optional<int64_t> model_max_length() const;

  /// Equal for two tokenizers only if they give the same ids: a key for a cache of those.
  std::string fingerprint() const;

  /// Writes files that Mezzo and Transformers' `AutoTokenizer` load to the same ids, and removes
  /// any other tokenizer's files that would override them. `folder` is created if need be, and may
  /// be the one that this tokenizer came from. A `max_length` other than 0 is saved as
  /// `model_max_length`. Throws InputError if it cannot write there.
  void save_pretrained(const std::filesystem::path& folder, int64_t max_length = 0) const;

 private:
  struct MEZZO_PRIVATE Impl;

  explicit Tokenizer(std::shared_ptr<const Impl> impl);

  std::shared_ptr<const Impl> impl_;
  bool lowers_ = false;
};

}  // namespace MEZZO_PUBLIC mezzo
