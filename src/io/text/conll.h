#pragma once

#include <span>
#include <string>
#include <string_view>

#include "io/text/conll_layout.h"
#include "mezzo/io/records.h"

namespace mezzo {

// Gathers lines of one word each into sentences. The rest are read_tagged_sentences' arguments.
Records<TaggedSentence> parse_conll(const std::string& file,
                                    std::span<const std::string_view> lines,
                                    const ConllLayout& layout, const TextColumns& chosen,
                                    Labels labels, const TextColumns& like);

}  // namespace mezzo
