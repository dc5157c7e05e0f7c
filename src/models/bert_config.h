#pragma once

#include "mezzo/models/bert.h"
#include "models/config.h"

namespace mezzo {

// Rejects values out of range, and settings that would make it another model than Mezzo's BERT.
BertConfig read_bert_config(const Config& config);

// The settings that MobileBERT shares, with its own defaults.
BertConfig read_bert_settings(const Config& config, const BertConfig& defaults);

Config to_config(const BertConfig& bert);

}  // namespace mezzo
