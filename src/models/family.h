#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <string_view>
#include <vector>

#include "mezzo/models/encoder.h"
#include "models/config.h"

namespace mezzo {

// What each family's encoder derives from.
class FamilyEncoder : public Encoder {
 protected:
  explicit FamilyEncoder(const Config& config) : Encoder(config.dump()) {}
};

// Which of its optional parts an encoder is built with. A family ignores those that it lacks.
struct EncoderParts {
  bool pooler = true;   // What only `pooled` reads.
  bool decoder = true;  // What only `forward` reads: Funnel's upsampling decoder.
};

// The names under which checkpoints hold the word embeddings, without the prefix.
struct EmbeddingNames {
  std::string_view table;
  std::vector<std::string_view> copies;  // Always tied to the table.
  std::string_view output;               // The layer that predicts words, which may be.
};

// One kind of encoder. Each is a file in this folder and a line in family.cpp.
struct Family {
  std::string_view model_type;  // As in config.json.
  std::string_view prefix;      // The encoder's name under a head.

  // Transformers' class for the encoder alone is stem + encoder_suffix: "Bert" and "Model".
  std::string_view class_stem;
  std::string_view encoder_suffix = "Model";
  std::string_view classifier_suffix = "ForSequenceClassification";

  EmbeddingNames embeddings;
  bool decoder_is_optional = false;   // A checkpoint without one is a "...BaseModel".
  bool two_layer_classifier = false;  // With a tanh layer before the dropout.

  // Checks the config and builds the encoder. Its weights have shapes, and `allocate` gives memory.
  std::shared_ptr<Encoder> (*build)(const Config& config, EncoderParts parts);
  // Draws a parameter of the encoder or of a head as Transformers does.
  void (*initialize)(std::string_view name, const at::Tensor& parameter, const Config& config);
  // The rate between the encoder and a classifier.
  double (*head_dropout)(const Config& config);
};

const Family& family_of(const Config& config);

// The config that an encoder was built from.
Config config_of(const Encoder& encoder);

// Whether it is a Funnel of the -base form, which has no state for each token.
bool lacks_decoder(const Encoder& encoder);

// What follows the stem in the name of Transformers' class for this encoder alone.
std::string_view class_suffix_of(const Encoder& encoder);

// Draws every parameter of `module` by the rules of the config's family.
void initialize(const torch::nn::Module& module, const Config& config);

Family bert_family();
Family mobilebert_family();
Family funnel_family();
Family t5_family();
Family mt5_family();

}  // namespace mezzo
