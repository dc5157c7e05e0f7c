#pragma once

#include <memory>

#include "mezzo/models/seq2seq.h"

namespace mezzo::t5 {

std::shared_ptr<Seq2Seq> build_seq2seq(const Config& config, bool has_own_output_layer);

}  // namespace mezzo::t5
