#pragma once

#include "mezzo/models/bert.h"
#include "models/config.h"

namespace mezzo {

// Rejects values out of range, and settings that would make it another model than Mezzo's BERT.
BertConfig read_bert_config(const Config& config);

Config to_config(const BertConfig& bert);

}  // namespace mezzo
