#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "io/tokenizers/text/aligned_text.h"
#include "io/tokenizers/text/pattern.h"

// The steps that split a text into words, which no piece spans.
namespace mezzo::tokenizers {

// Neither is ever given an empty text. A word is valid only during the call.
using WordSink = std::function<void(TextView)>;
using PreTokenizer = std::function<void(TextView, const WordSink&)>;

void split_at_spaces(TextView text, const WordSink& emit);

struct Split {
  // What becomes of a match.
  enum class Behavior : uint8_t { removed, isolated, with_previous, with_next, contiguous };

  Pattern pattern;
  Behavior behavior = Behavior::isolated;
  bool invert = false;  // Whether it is what lies between the matches that counts as one.

  void operator()(TextView text, const WordSink& emit) const;
};

// SentencePiece's way: a marker, usually "▁", stands for each space and belongs to the next word.
struct Metaspace {
  // Which texts get a marker in front. `first` needs aligned text.
  enum class Prefix : uint8_t { always, first, never };

  std::string marker;
  Prefix prefix = Prefix::always;
  bool split = true;

  void operator()(TextView text, const WordSink& emit) const;
};

}  // namespace mezzo::tokenizers
