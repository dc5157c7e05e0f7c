#include "io/tokenizers/models/wordpiece.h"

#include <algorithm>

#include "io/tokenizers/steps/spacing.h"

namespace mezzo::tokenizers {
namespace {

size_t count_characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

WordPiece::WordPiece(std::span<const Piece> pieces, BertNormalization normalization,
                     int32_t unknown_id)
    : normalization_(normalization), unknown_id_(unknown_id) {
  for (const Piece& piece : pieces) {
    // No word starts with "##", because each '#' is a word of its own.
    if (piece.text.starts_with(kContinuation)) {
      later_pieces_.insert(std::string_view(piece.text).substr(kContinuation.size()), piece.id);
    } else {
      first_pieces_.insert(piece.text, piece.id);
    }
  }
}

std::string WordPiece::normalize(std::string_view text) const {
  return bert_normalize(text, normalization_);
}

void WordPiece::append_ids(std::string_view normalized, std::vector<int32_t>& ids) const {
  for (auto word = pop_bert_word(normalized); !word.empty(); word = pop_bert_word(normalized)) {
    append_word(word, ids);
  }
}

// Transformers tidies each piece on its own, whatever clean_up_tokenization_spaces says.
void WordPiece::append_text(std::string_view piece, bool first, std::string& text) const {
  const bool continues = !first && piece.starts_with(kContinuation);
  std::string spaced = first || continues ? "" : " ";
  spaced += piece.substr(continues ? kContinuation.size() : 0);
  text += close_up_spaces(replace_all(spaced, " do not", " don't"));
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

}  // namespace mezzo::tokenizers
