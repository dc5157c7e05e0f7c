#pragma once

#include <memory>
#include <string_view>

#include "mezzo/models/encoder.h"
#include "models/config.h"

namespace mezzo {

// One kind of encoder. Each is a file in this folder and a line in family.cpp.
struct Family {
  std::string_view model_type;  // As in config.json.
  std::string_view prefix;      // The encoder's name under a head.
  std::string_view class_stem;  // "Bert", as in BertModel and BertForSequenceClassification.
  // Checks the config and builds the encoder, with its weights uninitialised.
  std::shared_ptr<Encoder> (*build)(const Config& config);
};

const Family& family_of(const Config& config);

// The config that an encoder was built from.
Config config_of(const Encoder& encoder);

std::shared_ptr<Encoder> build_bert(const Config& config);

}  // namespace mezzo
