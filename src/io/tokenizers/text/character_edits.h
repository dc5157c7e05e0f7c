#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "io/tokenizers/text/aligned_text.h"

namespace mezzo::tokenizers {

// Rewrites a run of characters where they do not map one to one.
//
// Origins go by position, as in the tokenizers library: each new character uses up some number of
// the old ones, in order, and has the origin of the first. If it uses up none, it has that of the
// last one used. So marks that change places do not take their origins with them.
class CharacterEdits {
 public:
  bool empty() const { return edits_.empty(); }

  void add_replacement(TextView old_text, std::string_view new_text);
  // By Unicode's canonical decompositions, or its compatibility ones too.
  void add_decomposed(char32_t c, TextSpan origin, bool compatibility);

  // Unicode's canonical ordering and composition, which come in this order.
  void sort_marks();
  void compose();

  // Calls `emit(c, origin)` for each new character, and starts afresh.
  void drain(const auto& emit) {
    size_t used = 0;
    for (const Edit& edit : edits_) {
      emit(edit.code, origins_[edit.uses == 0 && used > 0 ? used - 1 : used]);
      used += edit.uses;
    }
    edits_.clear();
    origins_.clear();
  }

 private:
  struct Edit {
    char32_t code;
    uint32_t uses;
  };

  std::vector<Edit> edits_;
  std::vector<TextSpan> origins_;  // Of the old characters.
};

}  // namespace mezzo::tokenizers
