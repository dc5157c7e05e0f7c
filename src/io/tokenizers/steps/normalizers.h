#pragma once

#include <functional>
#include <string>

#include "io/tokenizers/text/aligned_text.h"
#include "io/tokenizers/text/pattern.h"

// The steps that rewrite a text before it is split into words.
namespace mezzo::tokenizers {

// The text is never empty.
using Normalizer = std::function<TextBuffer(TextView)>;

TextBuffer lower_case(TextView text);

// Drops every combining mark. It decomposes nothing.
TextBuffer strip_marks(TextView text);

// NFD, NFC, NFKD or NFKC.
struct UnicodeForm {
  bool compatibility = false;
  bool composed = false;

  TextBuffer operator()(TextView text) const;
};

struct StripSpaces {
  bool left = false;
  bool right = false;

  TextBuffer operator()(TextView text) const;
};

struct Prepend {
  std::string prefix;

  TextBuffer operator()(TextView text) const;
};

struct Replace {
  Pattern pattern;
  std::string content;

  TextBuffer operator()(TextView text) const;
};

}  // namespace mezzo::tokenizers
