#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "mezzo/io/records.h"

namespace mezzo::tasks {

// A sentence to be tagged, with the place of each word that the model reads. In raw text,
// punctuation marks are words of their own. A list of words counts as joined by spaces.
class TaggedText {
 public:
  explicit TaggedText(const TaggedSentence& sentence);

  std::vector<std::string> words() const;

  // `tags`, one for each of the file's words, and `entities`. It takes a tag and its probability
  // for each of `words()`.
  nlohmann::ordered_json prediction(const std::vector<std::string>& tags,
                                    std::span<const double> scores) const;

 private:
  struct Word {
    size_t begin;  // In bytes.
    size_t end;
    size_t owner;  // The file's word that it is part of.
  };

  std::string text_;
  std::vector<Word> words_;
};

}  // namespace mezzo::tasks
