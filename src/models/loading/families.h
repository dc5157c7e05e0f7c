#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "mezzo/models/family.h"

namespace mezzo {

// Throws InputError, listing those that are registered, if the config's is not.
const Family& family_of(const Config& config);

// The model types of the families that `has`, for messages.
std::string model_types(bool (*has)(const Family& family));

// The config that an encoder was built from.
Config config_of(const Encoder& encoder);

// Its weights have shapes, and neither values nor memory.
std::shared_ptr<Encoder> outline_encoder(const Config& config, EncoderParts parts);

// With weights drawn by the rules of its family.
std::shared_ptr<Encoder> fresh_encoder(const Config& config, EncoderParts parts);

// Draws every parameter of `module` by those rules.
void initialize(const torch::nn::Module& module, const Config& config);

// Whether it is without its optional decoder, and so has no state for each token.
bool lacks_decoder(const Encoder& encoder);

// What follows the stem in the name of Transformers' class for this encoder alone.
std::string_view class_suffix_of(const Encoder& encoder);

}  // namespace mezzo
