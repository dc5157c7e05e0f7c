#include "io/tokenizers/models/unigram.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "io/strings/string_utils.h"
#include "io/tokenizers/text/characters.h"
#include "io/tokenizers/steps/spacing.h"

namespace mezzo::tokenizers {
namespace {

constexpr std::string_view kWordStart = "▁";
constexpr double kUnknownPenalty = 10;  // Below the least likely piece.

// The best way found to cut a word's first so many bytes.
struct Cut {
  double score = 0;
  PieceTrie::Match last;  // Its length is 0 until there is a way.
};

}  // namespace

Unigram::Unigram(std::span<const Piece> pieces, CharacterMap character_map)
    : character_map_(std::move(character_map)) {
  for (const Piece& piece : pieces) {
    pieces_.insert(piece.text, piece.id);
    scores_.push_back(piece.score);
  }
  unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
}

std::string Unigram::normalize(std::string_view text) const {
  return character_map_.apply(text);
}

// White space ends a word, and a "▁" that the text itself holds starts one.
void Unigram::append_ids(std::string_view normalized, std::vector<int32_t>& ids) const {
  std::string word;
  while (!normalized.empty()) {
    const char32_t c = pop_code_point(normalized).value_or(kReplacementCharacter);
    const bool space = is_white_space(c);
    if (space || c == U'▁') {
      append_word(word, ids);
      word = space ? "" : kWordStart;
    } else {
      if (word.empty()) word = kWordStart;
      append_utf8(c, word);
    }
  }
  append_word(word, ids);
}

void Unigram::append_text(std::string_view piece, bool first, std::string& text) const {
  text += replace_all(piece, kWordStart, first ? "" : " ");
}

// Viterbi. Of equal scores the cut with the longer last piece wins, so sums must keep this order.
void Unigram::append_word(std::string_view word, std::vector<int32_t>& ids) const {
  if (word.empty()) return;
  std::vector<Cut> best(word.size() + 1);
  for (std::string_view rest = word; !rest.empty();) {
    const size_t start = word.size() - rest.size();
    pop_code_point(rest);
    const size_t character_length = word.size() - rest.size() - start;
    const auto offer = [&](PieceTrie::Match piece, double score) {
      Cut& cut = best[start + piece.length];
      score += best[start].score;
      if (cut.last.length == 0 || score > cut.score) cut = {score, piece};
    };
    bool known = false;
    pieces_.for_each_prefix(word.substr(start), [&](PieceTrie::Match piece) {
      offer(piece, scores_[piece.id]);
      known = known || piece.length == character_length;
    });
    if (!known) offer({character_length, kUnknownId}, unknown_score_);
  }

  const std::ptrdiff_t first = std::ssize(ids);
  for (size_t end = word.size(); end > 0; end -= best[end].last.length) {
    const int32_t id = best[end].last.id;
    const bool in_unknown_run = id == kUnknownId && end < word.size() && ids.back() == kUnknownId;
    if (!in_unknown_run) ids.push_back(id);
  }
  std::reverse(ids.begin() + first, ids.end());
}

}  // namespace mezzo::tokenizers
