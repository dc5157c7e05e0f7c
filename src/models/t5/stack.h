#pragma once

#include <torch/nn/module.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "mezzo/nn/attention.h"
#include "mezzo/nn/embedding.h"
#include "mezzo/nn/key_value_cache.h"
#include "mezzo/nn/rms_norm.h"
#include "models/t5/config.h"

namespace mezzo::t5 {

// What the decoder keeps between the tokens that it writes, for each block.
struct T5Cache {
  std::vector<KeyValueCache> written;  // A sequence for each hypothesis.
  std::vector<KeyValueCache> sources;  // A sequence for each source; its hypotheses share it.
};

// T5's encoder or its decoder, from embeddings to the last norm: [tokens, width] in and out.
class T5Stack : public torch::nn::Module {
 public:
  enum class Side : std::uint8_t { encoder, decoder };

  T5Stack(const T5Config& config, Side side);

  at::Tensor encode(const at::Tensor& embedded, const Packing& packing);

  // `memory` is the encoder's output for `sources`.
  at::Tensor decode(const at::Tensor& embedded, const Packing& packing, const at::Tensor& memory,
                    const Packing& sources);

  T5Cache start_decoding(const at::Tensor& memory, const Packing& sources) const;

  // Decodes one more token of each hypothesis. `hypotheses` groups them by source.
  at::Tensor decode_next(const at::Tensor& embedded, const Packing& hypotheses, T5Cache& cache);

 private:
  struct Stream;
  struct Block;
  // The output of `layer` and then `mix`, which are those of block `depth`, for the normalized
  // stream x. If gradients are on, it may be called again during backward.
  using Attend =
      std::function<at::Tensor(Attention& layer, Linear& mix, const at::Tensor& x, size_t depth)>;

  at::Tensor run(const at::Tensor& embedded, const Attend& self, const Attend& cross);
  Attend self_attention(const Packing& packing);
  AttentionMask bias_by_distance(int64_t length);

  T5Config config_;
  Side side_;
  std::vector<std::shared_ptr<Block>> blocks_;
  Embedding bias_table_{nullptr};
  RmsNorm final_norm_{nullptr};
};

}  // namespace mezzo::t5
