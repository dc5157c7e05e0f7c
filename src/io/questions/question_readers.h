#pragma once

#include "io/text/readers/record_reader.h"

namespace mezzo {

OpenRecords<Question> open_questions;
OpenRecords<ScoredText> open_ranked_pairs;

}  // namespace mezzo
