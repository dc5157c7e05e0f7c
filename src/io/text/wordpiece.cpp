#include "io/text/wordpiece.h"

#include <algorithm>

namespace mezzo {
namespace {

// Appends the ids of `tokens` in `text`, leftmost and longest first, and hands on what lies
// between.
void split_at_tokens(std::string_view text, const PieceTrie& tokens, std::vector<int32_t>& ids,
                     const auto& handle_between) {
  size_t position = 0;
  while (position < text.size()) {
    const PieceTrie::Match token = tokens.longest_prefix(text.substr(position));
    if (token.length == 0) {
      ++position;
      continue;
    }
    handle_between(text.substr(0, position));
    ids.push_back(token.id);
    text.remove_prefix(position + token.length);
    position = 0;
  }
  handle_between(text);
}

size_t count_characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

WordPiece::WordPiece(const WordPieceSpec& spec)
    : normalization_(spec.normalization),
      special_ids_(spec.special_ids),
      unknown_id_(spec.unknown_id) {
  for (const auto& [piece, id] : spec.pieces) {
    // No word starts with "##", because each '#' is a word of its own.
    if (piece.starts_with(kContinuation)) {
      later_pieces_.insert(std::string_view(piece).substr(kContinuation.size()), id);
    } else {
      first_pieces_.insert(piece, id);
    }
    vocab_size_ = std::max(vocab_size_, int64_t{id} + 1);
  }
  for (const AddedToken& token : spec.added_tokens) {
    if (token.normalized) {
      normalized_tokens_.insert(bert_normalize(token.content, normalization_), token.id);
    } else {
      raw_tokens_.insert(token.content, token.id);
    }
    vocab_size_ = std::max(vocab_size_, int64_t{token.id} + 1);
  }
}

std::vector<int32_t> WordPiece::tokenize(std::string_view text) const {
  std::vector<int32_t> ids;
  const auto append_words = [&](std::string_view rest) {
    for (auto word = pop_bert_word(rest); !word.empty(); word = pop_bert_word(rest)) {
      append_word(word, ids);
    }
  };
  split_at_tokens(text, raw_tokens_, ids, [&](std::string_view raw) {
    split_at_tokens(bert_normalize(raw, normalization_), normalized_tokens_, ids, append_words);
  });
  return ids;
}

// Greedy, longest piece first. If any part has no piece, the whole word is unknown.
void WordPiece::append_word(std::string_view word, std::vector<int32_t>& ids) const {
  const size_t start = ids.size();
  if (word.size() <= kMaxWordCharacters || count_characters(word) <= kMaxWordCharacters) {
    for (auto piece = first_pieces_.longest_prefix(word); piece.length > 0;
         piece = later_pieces_.longest_prefix(word)) {
      ids.push_back(piece.id);
      word.remove_prefix(piece.length);
    }
  }
  if (!word.empty()) {
    ids.resize(start);
    ids.push_back(unknown_id_);
  }
}

}  // namespace mezzo
