#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "io/tokenizers/models/token_model.h"

namespace mezzo::tokenizers {

// Maps strings to ids, and finds those that a text starts with.
class PieceTrie {
 public:
  // An empty piece never matches.
  void insert(std::string_view piece, int32_t id) {
    uint32_t node = kRoot;
    for (size_t i = 0; i < piece.size(); ++i) {
      if (2 * size_t{last_node_} >= edges_.size()) grow();
      const uint64_t key = edge_key(node, piece[i]);
      Edge& edge = edges_[slot(key)];
      if (edge.child == kRoot) edge = {.key = key, .child = ++last_node_};
      if (i + 1 == piece.size()) edge.id = id;
      node = edge.child;
    }
  }

  // Calls `visit(cut)` for each, shortest first.
  void for_each_prefix(std::string_view text, const auto& visit) const {
    uint32_t node = kRoot;
    for (size_t i = 0; i < text.size(); ++i) {
      const Edge& edge = edges_[slot(edge_key(node, text[i]))];
      if (edge.child == kRoot) break;
      if (edge.id != kNoId) visit(Cut{i + 1, edge.id});
      node = edge.child;
    }
  }

  // Its length is 0 if there is none.
  Cut longest_prefix(std::string_view text) const {
    Cut longest;
    for_each_prefix(text, [&](Cut cut) { longest = cut; });
    return longest;
  }

 private:
  static constexpr uint32_t kRoot = 0;  // No edge leads to it, so it also marks a free slot.
  static constexpr int32_t kNoId = -1;

  struct Edge {
    uint64_t key = 0;
    uint32_t child = kRoot;
    int32_t id = kNoId;  // Of the piece that ends at `child`.
  };

  static uint64_t edge_key(uint64_t node, char byte) {
    return (node << 8) | static_cast<uint8_t>(byte);
  }

  // Where the edge is, or would go.
  size_t slot(uint64_t key) const {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    for (size_t probe = (key * kGoldenRatio) >> 32;; ++probe) {
      const size_t index = probe & (edges_.size() - 1);
      if (edges_[index].child == kRoot || edges_[index].key == key) return index;
    }
  }

  void grow() {
    for (const Edge& edge : std::exchange(edges_, std::vector<Edge>(2 * edges_.size()))) {
      if (edge.child != kRoot) edges_[slot(edge.key)] = edge;
    }
  }

  // A flat hash table, at most half full, so that a step costs one cache miss. Tokenizing spends
  // most of its time here.
  std::vector<Edge> edges_ = std::vector<Edge>(1024);
  uint32_t last_node_ = kRoot;
};

}  // namespace mezzo::tokenizers
