// From the words of a sentence to the windows that a TokenClassifier reads, and back.

#include <algorithm>
#include <cstddef>
#include <utility>

#include "base/describe.h"
#include "base/fail.h"
#include "mezzo/models/token_classifier.h"
#include "models/common/sequences.h"

namespace mezzo {
namespace {

// The pieces of a sentence, end to end.
struct WordPieces {
  // Each word gets from 1 to `limit` of them.
  WordPieces(const Tokenizer& tokenizer, std::span<const std::string> words, int64_t limit) {
    for (const std::string& word : words) {
      std::vector<int32_t> pieces = tokenizer.tokenize(word);
      if (pieces.empty()) pieces.push_back(tokenizer.special_tokens().unknown.value_or(0));
      cut.push_back(std::ssize(pieces) > limit);
      ids.insert(ids.end(), pieces.begin(), pieces.begin() + std::min(std::ssize(pieces), limit));
      starts.push_back(std::ssize(ids));
    }
  }

  // In the words from `begin` up to `end`.
  int64_t count(size_t begin, size_t end) const { return starts[end] - starts[begin]; }

  std::vector<int32_t> ids;
  std::vector<int64_t> starts{0};  // [words + 1]
  std::vector<bool> cut;           // [words]
};

// A window reads the words from `begin` up to `end`, and tags them up to `tagged_end`.
struct WindowBounds {
  size_t begin;
  size_t tagged_end;
  size_t end;
};

// The window of `room` pieces that tags from the word `first` on. Up to a quarter of it at either
// side is context, unless the sentence ends there.
WindowBounds window_from(size_t first, const WordPieces& pieces, int64_t room) {
  const size_t words = pieces.cut.size();
  const int64_t context = room / 4;
  size_t begin = first;
  size_t end = first + 1;
  while (begin > 0 && pieces.count(begin - 1, first) <= context &&
         pieces.count(begin - 1, end) <= room) {
    --begin;
  }
  while (end < words && pieces.count(begin, end + 1) <= room) ++end;
  size_t tagged_end = end;
  while (end < words && tagged_end > first + 1 && pieces.count(tagged_end - 1, end) <= context) {
    --tagged_end;
  }
  return {begin, tagged_end, end};
}

}  // namespace

std::vector<WordWindow> split_into_windows(const Tokenizer& tokenizer,
                                           std::span<const std::string> words, int64_t max_length,
                                           std::span<const int64_t> labels) {
  if (!labels.empty() && labels.size() != words.size()) {
    fail("a sentence has {} words, but {} labels", words.size(), labels.size());
  }
  const SpecialTokens& special = tokenizer.special_tokens();
  const int64_t room = max_length - special.before - special.after;
  if (room < 1) {
    fail("a length of {} leaves no room for a word beside {} special tokens", max_length,
         special.before + special.after);
  }

  const WordPieces pieces(tokenizer.for_words(), words, room);
  std::vector<WordWindow> windows;
  for (size_t word = 0; word < words.size();) {
    const auto [begin, tagged_end, end] = window_from(word, pieces, room);
    WordWindow& window = windows.emplace_back();
    window.text = tokenizer.wrap(
        std::span(pieces.ids).subspan(pieces.starts[begin], pieces.count(begin, end)));
    for (; word < tagged_end; ++word) {
      window.words.push_back({.position = special.before + pieces.count(begin, word),
                              .pieces = pieces.count(word, word + 1)});
      if (!labels.empty()) window.words.back().label = labels[word];
      if (pieces.cut[word]) window.text.truncated = true;
    }
  }
  return windows;
}

at::Tensor first_pieces(const at::Tensor& x, std::span<const WordWindow> windows) {
  std::vector<int64_t> rows;
  int64_t tokens = 0;
  for (const WordWindow& window : windows) {
    for (const WordWindow::Word& word : window.words) rows.push_back(tokens + word.position);
    tokens += std::ssize(window.text.ids);
  }
  if (!x.defined() || x.dim() == 0 || x.size(0) != tokens) {
    fail("first_pieces: expected a row for each of {} tokens; got {}", tokens, describe(x));
  }
  return rows_at(x, rows);
}

}  // namespace mezzo
