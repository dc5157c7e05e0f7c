#include "io/tokenizers/models/bpe.h"

#include <cstddef>
#include <functional>
#include <queue>
#include <utility>

#include "io/strings/string_utils.h"
#include "io/tokenizers/text/characters.h"

namespace mezzo::tokenizers {
namespace {

uint64_t pair_key(int32_t left, int32_t right) {
  return (static_cast<uint64_t>(left) << 32) | static_cast<uint32_t>(right);
}

}  // namespace

Bpe::Bpe(std::span<const Piece> pieces, std::span<const Merge> merges, BpeOptions options)
    : rules_(merges.size()), options_(options) {
  for (const Piece& piece : pieces) {
    if (options.whole_words_first || count_code_points(piece.text) == 1) {
      pieces_.insert(piece.text, piece.id);
    }
  }
  int32_t rank = 0;
  for (const auto& [left, right, result] : merges) rules_[pair_key(left, right)] = {rank++, result};
}

void Bpe::cut(std::string_view word, std::vector<Cut>& cuts) const {
  if (const Cut whole = pieces_.longest_prefix(word); whole.length == word.size()) {
    cuts.push_back(whole);
    return;
  }
  cut_characters(word, cuts);
  merge(cuts);
}

const Bpe::Rule* Bpe::find_rule(int32_t left, int32_t right) const {
  const auto rule = rules_.find(pair_key(left, right));
  return rule == rules_.end() ? nullptr : &rule->second;
}

void Bpe::cut_characters(std::string_view word, std::vector<Cut>& cuts) const {
  bool after_unknown = false;
  size_t left_out = 0;  // These bytes count towards the next piece, to keep later offsets right.
  for_each_character(word, [&](Character c, size_t at) {
    const Cut piece = pieces_.longest_prefix(word.substr(at, c.size));
    if (piece.length > 0) {
      cuts.push_back({piece.length + std::exchange(left_out, 0), piece.id});
    } else if (options_.unknown_id) {
      if (!after_unknown || !options_.fuse_unknown) cuts.push_back({0, *options_.unknown_id});
      cuts.back().length += c.size;
    } else {
      left_out += c.size;
    }
    after_unknown = piece.length == 0;
  });
}

// A queue of candidates over a linked list, so that a long word takes n log n steps. A piece that
// has merged into its left neighbour stays in `cuts` until the end, with a length of 0.
void Bpe::merge(std::vector<Cut>& cuts) const {
  struct Neighbours {
    size_t previous;
    size_t next;
  };
  const size_t none = cuts.size();
  std::vector<Neighbours> links(cuts.size());
  using Candidate = std::pair<int32_t, size_t>;  // A rank, and where the left piece is.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;

  const auto rule_at = [&](size_t left) -> const Rule* {
    if (left == none || cuts[left].length == 0 || links[left].next == none) return nullptr;
    return find_rule(cuts[left].id, cuts[links[left].next].id);
  };
  const auto consider = [&](size_t left) {
    if (const Rule* rule = rule_at(left)) candidates.emplace(rule->rank, left);
  };
  for (size_t i = 0; i < cuts.size(); ++i) {
    links[i] = {i == 0 ? none : i - 1, i + 1};
    consider(i);
  }

  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    const Rule* rule = rule_at(left);
    if (!rule || rule->rank != rank) continue;  // One of the two has merged with another since.
    const size_t right = links[left].next;
    cuts[left] = {cuts[left].length + std::exchange(cuts[right].length, 0), rule->result};
    links[left].next = links[right].next;
    if (links[left].next != none) links[links[left].next].previous = left;
    consider(links[left].previous);
    consider(left);
  }
  std::erase_if(cuts, [](Cut piece) { return piece.length == 0; });
}

}  // namespace mezzo::tokenizers
