#include "io/tokenizers/models/unigram.h"

#include <algorithm>
#include <cstddef>

#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {
namespace {

constexpr double kUnknownPenalty = 10;  // Below the least likely piece.

// The best way found to cut a word's first so many bytes.
struct Path {
  double score = 0;
  Cut last;  // Its length is 0 until there is a way.
};

}  // namespace

Unigram::Unigram(std::span<const Piece> pieces, int32_t unknown_id) : unknown_id_(unknown_id) {
  for (const Piece& piece : pieces) {
    pieces_.insert(piece.text, piece.id);
    scores_.push_back(piece.score);
  }
  unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
}

// Viterbi. Of equal scores the path with the longer last piece wins, so sums must keep this order.
void Unigram::cut(std::string_view word, std::vector<Cut>& cuts) const {
  std::vector<Path> best(word.size() + 1);
  for_each_character(word, [&](Character c, size_t start) {
    const auto offer = [&](Cut piece, double score) {
      Path& path = best[start + piece.length];
      score += best[start].score;
      if (path.last.length == 0 || score > path.score) path = {score, piece};
    };
    bool known = false;
    pieces_.for_each_prefix(word.substr(start), [&](Cut piece) {
      offer(piece, scores_[piece.id]);
      known = known || piece.length == c.size;
    });
    if (!known) offer({c.size, unknown_id_}, unknown_score_);
  });

  for (size_t end = word.size(); end > 0; end -= best[end].last.length) {
    const Cut piece = best[end].last;
    if (piece.id == unknown_id_ && !cuts.empty() && cuts.back().id == unknown_id_) {
      cuts.back().length += piece.length;
    } else {
      cuts.push_back(piece);
    }
  }
  std::ranges::reverse(cuts);
}

}  // namespace mezzo::tokenizers
