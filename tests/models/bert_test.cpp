#include "mezzo/models/bert.h"

#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/transformerlayer.h>

#include <cmath>
#include <string>
#include <vector>

#include "mezzo/amp/mixed_precision.h"
#include "mezzo/models/sequence_classifier.h"
#include "models/fixtures.h"
#include "support/tensors.h"

namespace mezzo::test {
namespace {

using testing::Each;
using testing::EndsWith;
using testing::Not;

// A layer's forward pass has 8 products of 2 operands; its backward pass as many again on the way
// to any one gradient.
constexpr int64_t kForwardRoundings = 16;
constexpr int64_t kGeluLayers = 2;
constexpr int64_t kReluLayers = 3;

class BertParity : public OnEveryPath {
 public:
  static void expect_outputs(const Fixture& fixture, int64_t layers) {
    const auto model = SequenceClassifier::from_pretrained(fixture.folder);
    const Autocast autocast(precision());
    const double limit = tolerance(precision(), layers * kForwardRoundings);
    EXPECT_LT(relative_error(model->encoder().forward(fixture.batch),
                             fixture.expected.at("last_hidden_state")),
              limit);
    EXPECT_LT(relative_error(model->forward(fixture.batch), fixture.expected.at("logits")), limit);
  }

  // Backward on `factor` times the mean loss must give `factor` times Transformers' gradients.
  static void expect_gradients(SequenceClassifier& model, const Fixture& fixture, double limit,
                               double factor = 1) {
    const Autocast autocast(precision());
    const Loss loss = model.loss(fixture.batch);
    const at::Tensor mean = loss.sum / loss.count;
    EXPECT_LT(relative_error(mean, fixture.expected.at("loss").squeeze()), limit);
    (mean * factor).backward();
    const auto parameters = model.named_parameters();
    for (const auto& parameter : parameters) {
      const std::string& name = parameter.key();
      const at::Tensor grad = parameter->grad().to(at::kDouble) / factor;
      if (name.ends_with("key.bias")) {
        // Softmax ignores it, so its gradient is rounding noise, to be judged against its twin's.
        const std::string twin = "grad." + name.substr(0, name.rfind("key")) + "query.bias";
        EXPECT_LT((grad.norm() / fixture.expected.at(twin).norm()).item<double>(), limit) << name;
      } else {
        EXPECT_LT(relative_error(grad, fixture.expected.at("grad." + name)), limit) << name;
      }
    }
  }

  const Fixture gelu{"bert_gelu"};
  const Fixture relu{"bert_relu"};
  const double gradient_limit = tolerance(precision(), 2 * kGeluLayers * kForwardRoundings);
};

TEST_P(BertParity, Outputs) {
  expect_outputs(gelu, kGeluLayers);
  expect_outputs(relu, kReluLayers);
}

TEST_P(BertParity, EveryGradient) {
  expect_gradients(*SequenceClassifier::from_pretrained(gelu.folder), gelu, gradient_limit);
}

TEST_P(BertParity, EveryGradientThroughRelu) {
  // An error of e in the activations flips about that share of the gates, and each flip is a whole
  // term of the gradient: an error of sqrt(e). In fp32 a model this small has no flips.
  const double smooth = tolerance(precision(), 2 * kReluLayers * kForwardRoundings);
  const double flips = precision() == Precision::fp32
                           ? 0
                           : std::sqrt(tolerance(precision(), kReluLayers * kForwardRoundings));
  expect_gradients(*SequenceClassifier::from_pretrained(relu.folder), relu,
                   std::hypot(smooth, flips));
}

TEST_P(BertParity, GradientsFarOutsideFp16sRangeAreAsAccurate) {
  for (const double factor : {1e-15, 1e15}) {
    expect_gradients(*SequenceClassifier::from_pretrained(gelu.folder), gelu, gradient_limit,
                     factor);
  }
}

TEST_P(BertParity, ActivationsFarOutsideFp16sRangeAreAsAccurate) {
  // Values times 2^24, read by weights divided by it: the same function.
  const auto model = SequenceClassifier::from_pretrained(gelu.folder);
  for (const auto& parameter : model->named_parameters()) {
    if (parameter.key().find("self.value") != std::string::npos) parameter->detach().mul_(0x1p24);
    if (parameter.key().ends_with("attention.output.dense.weight"))
      parameter->detach().div_(0x1p24);
  }
  const Autocast autocast(precision());
  EXPECT_LT(relative_error(model->forward(gelu.batch), gelu.expected.at("logits")),
            tolerance(precision(), kGeluLayers * kForwardRoundings));
  const Autocast plain(Precision::fp16, /*range_scaling=*/false);
  EXPECT_FALSE(model->forward(gelu.batch).isfinite().any().item<bool>());
}

TEST_P(BertParity, TwentyStepsOfAdamW) {
  for (const Fixture* fixture : {&gelu, &relu}) {
    const auto model = SequenceClassifier::from_pretrained(fixture->folder);
    MixedPrecision amp(
        *model, {.precision = precision(),
                 .optimizer = AdamW{.lr = 1e-3, .weight_decay = 0.1},
                 .max_grad_norm = 1.0,
                 .schedule = {.decay = Decay::linear, .warmup_steps = 3, .total_steps = 20}});
    std::vector<double> curve;
    for (int step = 0; step < 20; ++step) {
      amp.backward([&] { return model->loss(fixture->batch); });
      curve.push_back(amp.step().loss.value_or(NAN));
    }
    EXPECT_EQ(amp.skipped_steps(), 0);
    EXPECT_LT(relative_error(at::tensor(curve), fixture->expected.at("curve")), gradient_limit);
  }
}

TEST_P(BertParity, ASequenceDoesNotDependOnItsBatch) {
  const auto model = SequenceClassifier::from_pretrained(gelu.folder);
  const Autocast autocast(precision());
  std::vector<at::Tensor> alone;
  for (int64_t i = 0; i < gelu.batch.packing.sequences(); ++i) {
    const auto row = [&](const char* name) { return gelu.expected.at(name).narrow(0, i, 1); };
    alone.push_back(model->forward(
        Batch::from_padded(row("input_ids"), row("attention_mask"), row("token_type_ids"))));
  }
  EXPECT_LT(relative_error(at::cat(alone), gelu.expected.at("logits")),
            tolerance(precision(), kGeluLayers * kForwardRoundings));
}

TEST_P(BertParity, EveryProductHasOperandsOfThePrecision) {
  const auto model = SequenceClassifier::from_pretrained(gelu.folder);
  const Autocast autocast(precision());
  model->loss(gelu.batch).sum.backward();
  if (!GetParam().isa) return;
  const std::string dtype = stored_dtype();
  std::vector<std::string> products;
  for (const std::string& kernel : trace().kernels()) {
    if (kernel.starts_with("matmul/")) products.push_back(kernel);
  }
  EXPECT_THAT(products,
              testing::AllOf(Not(testing::IsEmpty()), Each(EndsWith(dtype + "/" + dtype))));
  EXPECT_THAT(trace().kernels(),
              testing::IsSupersetOf({"attention/" + dtype, "attention_backward/" + dtype}));
  if (precision() != Precision::int16) return;
  EXPECT_THAT(trace().kernels(), testing::Contains(testing::HasSubstr("_int16/")));
}

MEZZO_ON_EVERY_PATH(BertParity);

TEST(Bert, MatchesTransformersInFp64) {
  const Fixture fixture("bert_gelu");
  const auto model = SequenceClassifier::from_pretrained(fixture.folder);
  model->to(at::kDouble);
  // The fixture was computed in fp64 and rounded once.
  EXPECT_LT(relative_error(model->forward(fixture.batch), fixture.expected.at("logits")), 0x1p-24);
}

BertConfig small_config() {
  return {.vocab_size = 50,
          .hidden_size = 96,
          .num_hidden_layers = 2,
          .num_attention_heads = 3,
          .intermediate_size = 200,
          .max_position_embeddings = 128};
}

// Large enough for every kernel to split it among threads.
Batch random_batch() {
  const Packing packing = Packing::from_lengths(std::vector<int64_t>{120, 1, 97, 128, 64});
  return {torch::randint(1, 50, {packing.tokens()}), {}, packing, torch::randint(2, {5})};
}

std::vector<at::Tensor> train_with_dropout(uint64_t seed) {
  torch::manual_seed(1);
  SequenceClassifier model(make_bert(small_config()));
  const Batch batch = random_batch();
  torch::manual_seed(seed);
  MixedPrecision amp(model, {.precision = Precision::fp16, .max_grad_norm = 1.0});
  for (int step = 0; step < 3; ++step) {
    amp.backward([&] { return model.loss(batch); });
    amp.step();
  }
  return model.parameters();
}

TEST(Bert, TheSameSeedGivesTheSameBits) {
  const std::vector<at::Tensor> first = train_with_dropout(7);
  const std::vector<at::Tensor> second = train_with_dropout(7);
  for (size_t i = 0; i < first.size(); ++i) EXPECT_TRUE(first[i].equal(second[i]));
  EXPECT_FALSE(first.front().equal(train_with_dropout(8).front()));
}

TEST(Bert, DropsOutOnlyInTraining) {
  SequenceClassifier model(make_bert(small_config()));
  const Batch batch = random_batch();
  EXPECT_FALSE(model.forward(batch).equal(model.forward(batch)));
  model.eval();
  EXPECT_TRUE(model.forward(batch).equal(model.forward(batch)));
}

TEST(Bert, StartsFromTransformersInitialisation) {
  torch::manual_seed(0);
  const auto parameters = make_bert(small_config())->named_parameters();
  EXPECT_NEAR(parameters["encoder.layer.1.output.dense.weight"].std().item<double>(), 0.02, 5e-4);
  EXPECT_TRUE(parameters["encoder.layer.1.output.dense.bias"].eq(0).all().item<bool>());
  EXPECT_TRUE(parameters["embeddings.LayerNorm.weight"].eq(1).all().item<bool>());
}

TEST(Bert, TrainsUnderStockLayersWithNoCast) {
  struct Documents : torch::nn::Module {
    std::shared_ptr<Encoder> bert = register_module("bert", make_bert(small_config()));
    torch::nn::TransformerEncoderLayer upper = register_module(
        "upper", torch::nn::TransformerEncoderLayer(
                     torch::nn::TransformerEncoderLayerOptions(96, 3).dim_feedforward(32)));
    torch::nn::Linear head = register_module("head", torch::nn::Linear(96, 2));

    at::Tensor loss(const Batch& batch) {
      // One document of five paragraphs, the last of them absent.
      const at::Tensor absent = torch::arange(5).eq(4).unsqueeze(0);
      const at::Tensor mixed = upper(bert->pooled(batch).unsqueeze(1), at::Tensor(), absent);
      return torch::cross_entropy_loss(head(mixed.squeeze(1)), batch.labels);
    }
  };
  for (const Precision precision : {Precision::fp16, Precision::bf16}) {
    torch::manual_seed(0);
    Documents model;
    const Batch batch = random_batch();
    MixedPrecision amp(model, {.precision = precision, .optimizer = AdamW{.lr = 1e-3}});
    const auto evaluate = [&] {
      return amp.evaluate([&] { return model.loss(batch).item<double>(); });
    };
    const double before = evaluate();
    for (int step = 0; step < 20; ++step) {
      amp.backward([&] { return model.loss(batch); });
      amp.step();
    }
    const double after = evaluate();
    EXPECT_LT(after, before / 2);
    model.eval();
    const Autocast inference(precision);
    EXPECT_DOUBLE_EQ(model.loss(batch).item<double>(), after);
  }
}

TEST(Bert, NamesWhatIsWrongWithABatch) {
  SequenceClassifier model(make_bert(small_config()));
  const auto run = [&](const Encoding& sequence, int64_t label = 0) {
    return [&model, sequence, label] {
      model.loss(Batch::pack(std::vector{sequence}, torch::tensor({label})));
    };
  };
  EXPECT_THAT(run({{1, 50}}), rejects("input_ids", "50"));
  EXPECT_THAT(run({{1, 2}, {0, 2}}), rejects("token_type_ids"));
  EXPECT_THAT(run({std::vector<int32_t>(129, 1)}), rejects("129", "128"));
  EXPECT_THAT(run({{1}}, 2), rejects("label 2"));
  EXPECT_THAT(run({}), rejects("at least one token"));
  EXPECT_THAT([&] { model.forward({torch::ones({2, 3}, at::kLong), {}, Packing::uniform(2, 3)}); },
              rejects("from_padded"));
  EXPECT_THAT([] { make_bert({.hidden_size = 10, .num_attention_heads = 3}); },
              rejects("num_attention_heads"));
}

}  // namespace
}  // namespace mezzo::test
