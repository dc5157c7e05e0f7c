// Activation checkpointing, and how much a forward pass keeps for the backward one.

#include <string>

#include "core/buffer_pool.h"
#include "mezzo/models/bert.h"
#include "mezzo/nn/layer_stack.h"
#include "models/subject.h"

namespace mezzo::test {
namespace {

// A fixture in training mode, with every dropout at 0.5 and its word embeddings frozen.
Subject with_heavy_dropout(const std::string& name) {
  const TempDir folder;
  std::filesystem::copy(fixture(name), folder.path());
  nlohmann::json config = io::read_json_object(folder.path() / "config.json");
  for (const auto& [key, value] : config.items()) {
    if (key.find("dropout") != std::string::npos) value = 0.5;
  }
  io::write_json(folder.path() / "config.json", config);
  Subject subject(name, folder.path());
  subject.module->train();
  for (const auto& parameter : subject.module->named_parameters()) {
    const std::string& key = parameter.key();
    if (key.find("embeddings.") != std::string::npos || key.ends_with("shared.weight")) {
      parameter->requires_grad_(false);
    }
  }
  return subject;
}

// Of two micro-batches, so that the second adds in place. Backward runs outside the scope.
Tensors accumulated_gradients(const Subject& subject, Precision precision) {
  torch::manual_seed(3);
  subject.module->zero_grad();
  for (int pass = 0; pass < 2; ++pass) {
    const Loss loss = [&] {
      const Autocast autocast(precision);
      return subject.loss();
    }();
    loss.sum.backward();
  }
  Tensors gradients{{"the next random number", torch::rand({1})}};
  for (const auto& parameter : subject.module->named_parameters()) {
    if (parameter->grad().defined()) gradients[parameter.key()] = parameter->grad();
  }
  return gradients;
}

// The pooled bytes that a forward pass leaves behind for backward.
double kept_bytes(Encoder& encoder, int64_t sequences, int64_t length) {
  const Batch batch{
      torch::randint(5, {sequences * length}, at::kLong), {}, Packing::uniform(sequences, length)};
  const size_t before = pooled_bytes();
  const Autocast autocast(Precision::fp16);
  const at::Tensor total = encoder.forward(batch).sum();
  return static_cast<double>(pooled_bytes() - before);
}

class Checkpointing : public OnEveryPath {};

TEST_P(Checkpointing, GivesTheSameGradientsBitForBit) {
  for (const char* name : {"bert_gelu", "mobilebert", "funnel_repeats", "t5_gated"}) {
    SCOPED_TRACE(name);
    const Subject subject = with_heavy_dropout(name);
    const Tensors plain = accumulated_gradients(subject, precision());
    set_gradient_checkpointing(*subject.module);
    const Tensors checkpointed = accumulated_gradients(subject, precision());
    ASSERT_GT(plain.size(), 20);
    ASSERT_EQ(checkpointed.size(), plain.size());
    for (const auto& [key, grad] : plain) EXPECT_TRUE(checkpointed.at(key).equal(grad)) << key;
  }
}

MEZZO_ON_EVERY_PATH(Checkpointing);

TEST(Recomputation, ServesARetainedGraphAfterAChangeOfMode) {
  const Subject subject = with_heavy_dropout("bert_gelu");
  const at::Tensor weight =
      subject.module->named_parameters()["bert.encoder.layer.0.output.dense.weight"];
  torch::manual_seed(3);
  const at::Tensor expected = torch::autograd::grad({subject.loss().sum}, {weight})[0];

  set_gradient_checkpointing(*subject.module);
  torch::manual_seed(3);
  const at::Tensor loss = subject.loss().sum;
  subject.module->eval();
  for (const bool retain : {true, true, false}) {
    EXPECT_TRUE(torch::autograd::grad({loss}, {weight}, {}, retain)[0].equal(expected));
  }
  EXPECT_THAT([&] { loss.backward(); },
              testing::ThrowsMessage<c10::Error>(testing::HasSubstr("a second time")));
}

TEST(Recomputation, RefusesAWeightThatChangedBeforeBackward) {
  const Subject subject("bert_gelu");
  set_gradient_checkpointing(*subject.module);
  const at::Tensor loss = subject.loss().sum;
  subject.module->named_parameters()["bert.encoder.layer.0.output.dense.weight"].detach().mul_(2);
  EXPECT_THAT([&] { loss.backward(); }, rejects("a weight was changed"));
}

TEST(Recomputation, NeedsALayerOfMezzos) {
  torch::nn::Linear stock(2, 2);
  EXPECT_THAT([&] { set_gradient_checkpointing(*stock); }, rejects("has none"));
}

// BERT-base's proportions. For each token and column a layer saves 16 values of 2 bytes, or with
// checkpointing its input of 4.
TEST(KeptMemory, FallsMoreThanSixfoldWithCheckpointing) {
  const auto bert = make_bert({.vocab_size = 8,
                               .hidden_size = 32,
                               .num_hidden_layers = 12,
                               .num_attention_heads = 2,
                               .intermediate_size = 128});
  const double plain = kept_bytes(*bert, 16, 64);
  EXPECT_GE(plain, 12 * 16 * 2 * (16 * 64 * 32));
  set_gradient_checkpointing(*bert);
  EXPECT_LT(kept_bytes(*bert, 16, 64), plain / 6);
  set_gradient_checkpointing(*bert, false);
  EXPECT_EQ(kept_bytes(*bert, 16, 64), plain);
}

// Whatever grew with the square of the length would grow sixteenfold. The margin is for Funnel's
// table of distances, which is linear in it.
TEST(KeptMemory, FollowsTheTokensAndNotTheLength) {
  for (const auto& [name, length] :
       {std::pair("bert_gelu", 64), {"mobilebert", 64}, {"funnel", 1024}, {"t5_encoder", 1024}}) {
    const auto encoder = Encoder::from_pretrained(fixture(name));
    const int64_t sequences = 4096 / length;
    const double in_short_ones = kept_bytes(*encoder, 16 * sequences, length / 16);
    EXPECT_GT(in_short_ones, 0) << name;
    EXPECT_LT(kept_bytes(*encoder, sequences, length), 1.2 * in_short_ones) << name;
  }
}

}  // namespace
}  // namespace mezzo::test
