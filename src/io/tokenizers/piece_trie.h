#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace mezzo::tokenizers {

// Maps strings to ids, and finds those that a text starts with.
class PieceTrie {
 public:
  struct Match {
    size_t length = 0;  // In bytes; 0 for no match.
    int32_t id = 0;
  };

  // An empty piece never matches.
  void insert(std::string_view piece, int32_t id) {
    uint32_t node = kRoot;
    for (const char byte : piece) {
      uint32_t& next = node == kRoot ? from_root_[index(byte)] : edges_[edge(node, byte)];
      if (next == kRoot) {
        next = static_cast<uint32_t>(ids_.size());
        ids_.push_back(kNoId);
      }
      node = next;
    }
    ids_[node] = id;
  }

  // Calls `visit(match)` for each, shortest first.
  void for_each_prefix(std::string_view text, const auto& visit) const {
    uint32_t node = kRoot;
    for (size_t i = 0; i < text.size(); ++i) {
      node = child(node, text[i]);
      if (node == kRoot) break;
      if (ids_[node] != kNoId) visit(Match{i + 1, ids_[node]});
    }
  }

  Match longest_prefix(std::string_view text) const {
    Match longest;
    for_each_prefix(text, [&](Match match) { longest = match; });
    return longest;
  }

 private:
  static constexpr uint32_t kRoot = 0;  // No edge leads to it, so it also means "no child".
  static constexpr int32_t kNoId = -1;

  static uint8_t index(char byte) { return static_cast<uint8_t>(byte); }
  static uint64_t edge(uint64_t node, char byte) { return (node << 8) | index(byte); }

  uint32_t child(uint32_t node, char byte) const {
    if (node == kRoot) return from_root_[index(byte)];
    const auto found = edges_.find(edge(node, byte));
    return found == edges_.end() ? kRoot : found->second;
  }

  // Added tokens are sought at every byte of a text, so the first step is a plain array.
  std::array<uint32_t, 256> from_root_{};
  std::unordered_map<uint64_t, uint32_t> edges_;
  std::vector<int32_t> ids_{kNoId};  // One a node.
};

}  // namespace mezzo::tokenizers
