#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "mezzo/core/export.h"

namespace mezzo {
namespace MEZZO_PUBLIC metrics {

/// A ratio with nothing to divide by is 0, as in seqeval.
struct MatchScores {
  double precision = 0;
  double recall = 0;
  double f1 = 0;
  int64_t support = 0;  ///< The number of actual entities.
};

struct EntityScores {
  MatchScores overall;                         ///< Over all entities. NaN for no sentences.
  std::map<std::string, MatchScores> by_type;  ///< For each type that occurs on either side.
};

/// Scores tags such as `B-PER`, one a word and one list a sentence. An entity counts if its type
/// and both its ends are right. IO, IOB1, IOB2, IOE, IOBES and BMES are read as in seqeval's
/// default mode, and `actual` tags in BILOU as in its strict mode. `B_PER`, `b-PER` and `PER-B` are
/// `B-PER`, and `PER` is `I-PER`. Throws InputError for an empty tag, or if lengths differ.
EntityScores entities(const std::vector<std::vector<std::string>>& actual,
                      const std::vector<std::vector<std::string>>& predicted);

/// The words of one sentence from `begin` up to `end`.
struct EntitySpan {
  std::string type;
  int64_t begin = 0;
  int64_t end = 0;
};

/// In order, as seqeval's default mode reads the tags. Throws InputError for an empty tag.
std::vector<EntitySpan> entity_spans(const std::vector<std::string>& tags);

}  // namespace MEZZO_PUBLIC metrics
}  // namespace mezzo
