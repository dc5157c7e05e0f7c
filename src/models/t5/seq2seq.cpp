// T5 with its decoder: Transformers' T5ForConditionalGeneration and MT5ForConditionalGeneration.

#include "models/t5/seq2seq.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>
#include <c10/core/GradMode.h>

#include <cmath>
#include <string>
#include <utility>

#include "base/fail.h"
#include "mezzo/core/modules.h"
#include "mezzo/models/encoder.h"
#include "mezzo/nn/cross_entropy.h"
#include "models/common/sequences.h"
#include "models/t5/stack.h"

namespace mezzo::t5 {

namespace {

class T5Seq2Seq final : public Seq2Seq {
 public:
  T5Seq2Seq(const Config& config, const T5Config& c, bool has_own_output_layer)
      : Seq2Seq(config, c.decoder_start_token_id, c.eos_token_ids),
        config_(c),
        words_(add_module(
            *this, "shared",
            Embedding(EmbeddingOptions{
                .entries = config_.vocab_size, .width = config_.d_model, .name = "input_ids"}))),
        encoder_(add_module(*this, "encoder",
                            std::make_shared<T5Stack>(config_, T5Stack::Side::encoder))),
        decoder_(add_module(*this, "decoder",
                            std::make_shared<T5Stack>(config_, T5Stack::Side::decoder))),
        output_weight_(has_own_output_layer ? add_parameter(*this, "lm_head.weight",
                                                            empty_parameter(words_->weight.sizes()))
                                            : words_->weight) {}

  at::Tensor forward(const Batch& sources, const Batch& targets) override {
    return logits_of(decode(sources, targets));
  }

  Loss loss(const Batch& sources, const Batch& targets) override {
    return linear_cross_entropy(scaled(decode(sources, targets)), output_weight_, {},
                                targets.input_ids.to(at::kLong));
  }

  int64_t vocab_size() const override { return config_.vocab_size; }

 private:
  class Writer final : public StepDecoder {
   public:
    Writer(T5Seq2Seq& model, const Batch& sources)
        : model_(model),
          cache_(model.decoder_->start_decoding(
              model.encoder_->encode(model.words_(sources.input_ids), sources.packing),
              sources.packing)),
          hypotheses_(Packing::uniform(sources.packing.sequences(), 1)) {}

    at::Tensor next_logits(const std::vector<int64_t>& tokens) override {
      const at::Tensor embedded = model_.words_(at::tensor(tokens, at::kLong));
      return model_.logits_of(model_.decoder_->decode_next(embedded, hypotheses_, cache_));
    }

    void keep(const Survivors& survivors) override {
      for (KeyValueCache& block : cache_.written) block.select(survivors.hypotheses);
      if (std::ssize(survivors.sources) < hypotheses_.sequences()) {
        for (KeyValueCache& block : cache_.sources) block.select(survivors.sources);
      }
      hypotheses_ = Packing::from_lengths(survivors.counts);
    }

   private:
    T5Seq2Seq& model_;
    T5Cache cache_;
    Packing hypotheses_;
  };

  std::unique_ptr<StepDecoder> start_writing(const Batch& sources) override {
    return std::make_unique<Writer>(*this, sources);
  }

  // Transformers 5 reads the scaling from the first key. Version 4 reads it from the second, and
  // unless that is set, it needs an output layer in the file.
  void amend_saved(Config& config, torch::nn::Module& saved) const override {
    const bool is_scaled = config_.scale_decoder_outputs;
    config.set_flag("scale_decoder_outputs", is_scaled);
    config.set_flag("tie_word_embeddings", is_scaled);
    config.set("decoder_start_token_id", config_.decoder_start_token_id);
    if (!is_scaled && output_weight_.is_same(words_->weight)) {
      saved.register_module("lm_head", words_);
    }
  }

  // [target tokens, width]. The decoder reads each target one token late, after the start token.
  at::Tensor decode(const Batch& sources, const Batch& targets) {
    check_sequences(sources, Encoder::kUnlimitedLength);
    check_sequences(targets, Encoder::kUnlimitedLength);
    if (sources.packing.sequences() != targets.packing.sequences()) {
      fail("the batch has {} sources but {} targets", sources.packing.sequences(),
           targets.packing.sequences());
    }
    const at::Tensor is_first = positions_of(targets.packing).eq(0).to(targets.input_ids.device());
    const at::Tensor previous =
        targets.input_ids.roll(1).masked_fill(is_first, config_.decoder_start_token_id);
    // One lookup, since each one's gradient is as large as the table.
    const std::vector<at::Tensor> embedded =
        words_(at::cat({sources.input_ids, previous}))
            .split_with_sizes({sources.packing.tokens(), targets.packing.tokens()});
    return decoder_->decode(embedded[1], targets.packing,
                            encoder_->encode(embedded[0], sources.packing), sources.packing);
  }

  at::Tensor scaled(const at::Tensor& states) const {
    return config_.scale_decoder_outputs ? states / std::sqrt(static_cast<double>(config_.d_model))
                                         : states;
  }

  at::Tensor logits_of(const at::Tensor& states) const {
    return mezzo::linear(scaled(states), output_weight_);
  }

  T5Config config_;
  Embedding words_;
  std::shared_ptr<T5Stack> encoder_;
  std::shared_ptr<T5Stack> decoder_;
  at::Tensor output_weight_;
};

}  // namespace

std::shared_ptr<Seq2Seq> build_seq2seq(const Config& config, bool has_own_output_layer) {
  if (!config.flag("is_causal", true)) config.reject("is_causal", "Mezzo's decoder is causal");
  return std::make_shared<T5Seq2Seq>(config, read_config(config), has_own_output_layer);
}

}  // namespace mezzo::t5
