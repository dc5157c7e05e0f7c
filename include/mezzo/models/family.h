#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mezzo/core/activation.h"
#include "mezzo/core/export.h"
#include "mezzo/models/config.h"
#include "mezzo/models/encoder.h"
#include "mezzo/models/seq2seq.h"

namespace MEZZO_PUBLIC mezzo {

/// Which of its optional parts an encoder is built with. A family ignores those that it lacks.
struct EncoderParts {
  bool pooler = true;   ///< The module `pooler`, which only `pooled` reads.
  bool decoder = true;  ///< The module `decoder`, which only `forward` reads.
};

/// The names under which checkpoints hold the word embeddings, without the prefix.
struct EmbeddingNames {
  std::string table{};
  std::vector<std::string> copies{};      ///< Always tied to the table.
  std::string output = "lm_head.weight";  ///< The layer that predicts words, which may be.
};

/// What lies between an encoder's states and the last layer of a head: `[rows, width]` in and out.
using Transform = std::function<at::Tensor(const at::Tensor& states, bool training)>;

/// Registers the layers of a `Transform` in `model`, which holds the encoder too, and returns it.
using TransformBuilder =
    std::function<Transform(torch::nn::Module& model, const Config& config, int64_t width)>;

/// A head for classes: any transform, any dropout, and a `Linear` that Mezzo adds as `output`.
struct ClassHead {
  TransformBuilder transform{};
  std::function<double(const Config&)> dropout{};
  std::string output = "classifier";
  bool skips_pooler = false;  ///< For texts: it reads `first_states`, and no pooler is built.
};

/// A masked language model's head: any transform, then `EmbeddingNames::output` with a bias.
struct WordHead {
  TransformBuilder transform{};
  std::string bias = "lm_head.bias";
  std::string bias_copy{};  ///< A second name. Where the two differ, this one counts.
  /// `[width - embedding width, vocabulary]`, which widens embeddings that are narrower.
  std::string further_columns{};
};

/// For the layers that `HierarchicalClassifier` puts above the encoder.
struct LayerSizes {
  int64_t heads;
  int64_t head_dim;
  int64_t inner;
  Activation activation = Activation::gelu;
  double eps = 1e-12;
  double dropout = 0.1;
};

/// Draws one parameter. `name` is the end of its path, such as `dense.bias`.
using Initializer =
    std::function<void(std::string_view name, const at::Tensor& parameter, const Config& config)>;

/// Biases start at 0, other vectors at 1, and the rest with a deviation of `initializer_range`.
void initialize_normally(std::string_view name, const at::Tensor& parameter, const Config& config);

/// One kind of encoder, and the heads that its checkpoints have. Only `model_type`, `encoder` and
/// the table's name must be set. Parameters are loaded and saved by name; buffers are not.
struct Family {
  std::string model_type;  ///< As in `config.json`.
  /// Checks the config and builds the encoder. It runs under `Uninitialized`, and each parameter
  /// then gets its values from the checkpoint or from `initialize`.
  std::function<std::shared_ptr<Encoder>(const Config&, EncoderParts)> encoder;
  EmbeddingNames embeddings;
  Initializer initialize = initialize_normally;  ///< For the encoder and its heads.

  std::string prefix{};  ///< The encoder's name under a head. Default: `model_type`.
  /// Transformers' class names are this stem and a suffix: "Bert" and "Model".
  std::string class_stem{};
  std::string encoder_suffix = "Model";
  std::string classifier_suffix = "ForSequenceClassification";

  ClassHead text_head{};   ///< On `Encoder::pooled`.
  ClassHead token_head{};  ///< On `Encoder::forward`.
  std::optional<WordHead> word_head = WordHead{};
  /// With two outputs, for the start and the end of an answer.
  std::optional<ClassHead> answer_head = ClassHead{.output = "qa_outputs"};
  /// Default: heads of 64 columns, and an inner size of four times the width.
  std::function<LayerSizes(const Config&)> layer_sizes{};
  /// Builds the model that writes text, under `Uninitialized`, if the family has one.
  std::function<std::shared_ptr<Seq2Seq>(const Config&, bool has_own_output_layer)> seq2seq{};

  /// A checkpoint without the module `decoder` is then a "...BaseModel", with no token states.
  bool decoder_is_optional = false;
  /// It also takes a config with no `model_type`, from before that key.
  bool takes_untyped_configs = false;
  /// The ends of the names of tensors that checkpoints may hold and that nothing reads.
  std::vector<std::string> unused_tensors{};
  std::vector<std::string> lora_targets{"query", "value"};  ///< The layers adapted by default.
};

/// Makes every model and task take checkpoints of this `model_type`. Returns the family as it is
/// kept, until the process ends. Throws InputError if the type is taken or a needed part is unset.
const Family* register_family(Family family);

}  // namespace MEZZO_PUBLIC mezzo
