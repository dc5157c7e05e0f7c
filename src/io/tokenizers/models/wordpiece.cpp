#include "io/tokenizers/models/wordpiece.h"

#include <utility>
#include "io/strings/string_utils.h"
#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {

WordPiece::WordPiece(std::span<const Piece> pieces, std::string_view continuation,
                     size_t max_word_characters, int32_t unknown_id)
    : max_word_characters_(max_word_characters), unknown_id_(unknown_id) {
  for (const Piece& piece : pieces) {
    first_pieces_.insert(piece.text, piece.id);
    if (piece.text.starts_with(continuation)) {
      later_pieces_.insert(std::string_view(piece.text).substr(continuation.size()), piece.id);
    }
  }
}

void WordPiece::cut(std::string_view word, std::vector<Cut>& cuts) const {
  std::string_view rest = word;
  if (word.size() <= max_word_characters_ ||
      std::cmp_less_equal(count_code_points(word), max_word_characters_)) {
    for (Cut piece = first_pieces_.longest_prefix(rest); piece.length > 0;
         piece = later_pieces_.longest_prefix(rest)) {
      cuts.push_back(piece);
      rest.remove_prefix(piece.length);
    }
  }
  if (!rest.empty()) cuts = {{word.size(), unknown_id_}};
}

}  // namespace mezzo::tokenizers
