#include <algorithm>

#include "base/fail.h"
#include "mezzo/models/masked_language_model.h"
#include "mezzo/nn/cross_entropy.h"

namespace mezzo {

std::vector<int64_t> mask_tokens(std::span<int32_t> ids, const Tokenizer& tokenizer,
                                 double probability, std::mt19937_64& random) {
  const SpecialTokens& special = tokenizer.special_tokens();
  if (!special.mask) fail("the tokenizer has no mask token; use that of a masked language model");
  if (!(probability >= 0) || probability > 1) {
    fail("the probability of masking must be from 0 to 1; got {}", probability);
  }
  // The standard's distributions would give other masks with another C++ library.
  const auto uniform = [&] { return static_cast<double>(random() >> 11U) * 0x1p-53; };

  std::vector<int64_t> labels(ids.size(), kIgnoredLabel);
  for (size_t i = 0; i < ids.size(); ++i) {
    if (uniform() >= probability || std::ranges::binary_search(special.all, ids[i])) continue;
    labels[i] = ids[i];
    if (const double fate = uniform(); fate < 0.8) {
      ids[i] = *special.mask;
    } else if (fate < 0.9) {
      ids[i] = static_cast<int32_t>(random() % tokenizer.vocab_size());
    }
  }
  return labels;
}

}  // namespace mezzo
