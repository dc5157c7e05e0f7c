// Each family but BERT, in each variant of its config, against Transformers.

#include <cmath>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "mezzo/nn/feed_forward.h"
#include "models/common/sequences.h"
#include "models/funnel/levels.h"
#include "models/loading/stored_model.h"
#include "models/subject.h"
#include "models/variants.h"
#include "support/log_capture.h"

namespace mezzo::test {
namespace {

class FamilyParity : public OnEveryPath {};

TEST_P(FamilyParity, OutputsAndEveryGradient) {
  for (const Variant& variant : variants()) {
    SCOPED_TRACE(variant.name);
    const Subject subject(variant.name);
    const Autocast autocast(precision());
    EXPECT_LT(subject.output_error(), variant.output_limit(precision()));
    for (const auto& [name, error] : subject.gradient_errors()) {
      EXPECT_LT(error, variant.gradient_limit(precision())) << name;
    }
  }
  if (!GetParam().isa) return;
  const std::string dtype = stored_dtype();
  EXPECT_THAT(trace().kernels(),
              testing::IsSupersetOf({"attention/" + dtype, "attention_backward/" + dtype,
                                     "relative_terms/" + dtype}));
  if (precision() != Precision::int16) return;
  EXPECT_THAT(trace().kernels(), testing::Contains(testing::HasSubstr("_int16/")));
}

MEZZO_ON_EVERY_PATH(FamilyParity);

TEST(Families, TheLossIsTransformers) {
  for (const Variant& variant : variants()) {
    const Subject subject(variant.name);
    const Loss loss = subject.loss();
    EXPECT_LT(relative_error(loss.sum / loss.count, subject.data.expected.at("loss")),
              variant.gradient_limit(Precision::fp32))
        << variant.name;
  }
}

// The fixtures were computed a sequence at a time, and the other tests run them all at once.
TEST(Families, ASequenceAloneGivesWhatItGivesInABatch) {
  const Autocast autocast(Precision::fp16);
  for (const Variant& variant : variants()) {
    Subject subject(variant.name);
    const Tensors& all = subject.data.expected;
    std::vector<at::Tensor> alone;
    for (int64_t i = 0; i < all.at("input_ids").size(0); ++i) {
      const auto row = [&](const char* name) { return all.at(name).narrow(0, i, 1); };
      subject.data.batch =
          Batch::from_padded(row("input_ids"), row("attention_mask"), row("token_type_ids"));
      if (subject.seq2seq) {
        subject.targets = Batch::from_padded(row("target_ids"), row("target_mask"));
      }
      alone.push_back(subject.encoder ? subject.states() : subject.logits());
    }
    EXPECT_LT(
        relative_error(at::cat(alone), all.at(subject.encoder ? "last_hidden_state" : "logits")),
        variant.output_limit(Precision::fp16))
        << variant.name;
  }
}

TEST(Families, FirstStatesAreTheFirstRowsOfTheStates) {
  for (const char* name : {"mobilebert", "mobilebert_layer_norm", "funnel", "t5_encoder", "roberta",
                           "mpnet", "electra", "modernbert"}) {
    const Fixture data(name);
    EXPECT_LT(
        relative_error(Encoder::from_pretrained(data.folder)->first_states(data.batch),
                       first_tokens(data.expected.at("last_hidden_state"), data.batch.packing)),
        tolerance(Precision::fp32, 110))
        << name;
  }
}

TEST(Families, StatesAtAnyRowsAreThoseOfTheStates) {
  for (const char* name : {"bert_gelu", "mobilebert", "mobilebert_layer_norm", "funnel",
                           "t5_encoder", "roberta", "mpnet", "electra", "modernbert"}) {
    SCOPED_TRACE(name);
    const Fixture data(name);
    const auto encoder = Encoder::from_pretrained(data.folder);
    encoder->eval();
    const at::Tensor all = encoder->forward(data.batch);
    const int64_t last = all.size(0) - 1;
    // Out of order, repeated, and with none from some sequences.
    const std::vector<int64_t> rows{last, 1, last - 1, 1};
    EXPECT_LT(relative_error(encoder->states_at(data.batch, rows), rows_at(all, rows)),
              tolerance(Precision::fp32, 110));
    EXPECT_EQ(encoder->states_at(data.batch, {}).size(0), 0);
    EXPECT_THAT([&] { encoder->states_at(data.batch, {last + 1}); }, rejects("was asked for"));
  }
}

TEST(Families, SaveWhatTransformersSaved) {
  for (const Variant& variant : variants()) {
    SCOPED_TRACE(variant.name);
    const LogCapture log;
    const TempDir folder;
    const Subject subject(variant.name);
    subject.save(folder.path());

    const Tensors original = read_tensors(subject.data.folder / "model.safetensors");
    const Tensors saved = read_tensors(folder.path() / "model.safetensors");
    ASSERT_EQ(saved.size(), original.size());
    for (const auto& [name, tensor] : original) EXPECT_TRUE(saved.at(name).equal(tensor)) << name;
    const auto architectures = [](const std::filesystem::path& model) {
      return io::read_json_object(model / "config.json").at("architectures");
    };
    EXPECT_EQ(architectures(folder.path()), architectures(subject.data.folder));
    EXPECT_LT(Subject(variant.name, folder.path()).output_error(),
              variant.output_limit(Precision::fp32));
    EXPECT_EQ(log.text(), "");
  }
}

// With dropout on, the gradient must be that of the very masks which the forward pass drew.
TEST(Families, DropoutActsInTrainingOnlyAndBackwardFollowsIt) {
  const std::map<std::string, std::vector<std::string>> rates{
      {"mobilebert", {"hidden_dropout_prob", "attention_probs_dropout_prob"}},
      {"funnel", {"hidden_dropout", "attention_dropout", "activation_dropout"}},
      {"t5_gated", {"dropout_rate"}},
      {"roberta", {"classifier_dropout"}},
      {"modernbert",
       {"embedding_dropout", "attention_dropout", "mlp_dropout", "classifier_dropout"}}};
  for (const auto& [name, keys] : rates) {
    for (const std::string& key : keys) {
      SCOPED_TRACE(key);
      EditedCopy copy(name);
      copy.config[key] = 0.2;
      const Subject subject(name, copy.write());
      subject.module->to(at::kDouble);
      const auto loss = [&] {
        torch::manual_seed(3);
        return subject.loss().sum;
      };
      loss().backward();
      double slope = 0;
      for (const at::Tensor& p : subject.module->parameters()) {
        if (p.grad().defined()) slope += p.grad().square().sum().item<double>();
      }
      const auto loss_after = [&](double step) {
        for (const at::Tensor& p : subject.module->parameters()) {
          if (p.grad().defined()) p.detach().add_(p.grad(), step);
        }
        return loss().item<double>();
      };
      const double step = 1e-6 / std::sqrt(slope);
      const double above = loss_after(step);
      EXPECT_NEAR((above - loss_after(-2 * step)) / (2 * step) / slope, 1, 1e-6);

      EXPECT_GT(subject.output_error(), 1e-2);
      subject.module->eval();
      EXPECT_LT(subject.output_error(), 1e-4);
    }
  }
}

TEST(Families, RefuseASettingThatIsNotBuilt) {
  const std::vector<std::tuple<const char*, const char*, nlohmann::json>> cases{
      {"mobilebert", "normalization_type", "batch_norm"},
      {"mobilebert", "key_query_shared_bottleneck", false},
      {"mobilebert", "num_attention_heads", 3},
      {"mobilebert", "trigram_input", "yes"},
      {"funnel", "attention_type", "absolute"},
      {"funnel", "pooling_type", "min"},
      {"funnel", "block_repeats", {1, 1}},
      {"funnel", "block_sizes", {1, 0, 1}},
      {"funnel", "d_model", 15},
      {"t5_gated", "feed_forward_proj", "gated-mish"},
      {"t5_gated", "relative_attention_max_distance", 4},
      {"t5_gated", "eos_token_id", 72},
      {"t5_gated", "model_type", "umt5"},
      {"roberta", "pad_token_id", nullptr},
      {"roberta", "position_embedding_type", "relative_key"},
      {"mpnet", "relative_attention_num_buckets", 16},
      {"modernbert", "mlp_bias", true},
      {"modernbert", "num_attention_heads", 2},
      {"modernbert", "layer_types", {"full_attention"}},
      {"modernbert", "rope_parameters", {{"full_attention", {{"rope_type", "yarn"}}}}}};
  for (const auto& [name, key, value] : cases) {
    EditedCopy copy(name);
    copy.config[key] = value;
    EXPECT_THAT([&] { Encoder::from_pretrained(copy.write()); }, rejects("config.json", key));
  }
}

TEST(Roberta, HasTwoPositionsFewerThanItsTable) {
  const auto encoder = Encoder::from_pretrained(fixture("roberta"));  // It has 66.
  const auto of_length = [](int64_t length) {
    return Batch{torch::full({length}, 5, at::kLong), {}, Packing::uniform(1, length)};
  };
  EXPECT_EQ(encoder->forward(of_length(64)).size(0), 64);
  EXPECT_THAT([&] { encoder->forward(of_length(65)); }, rejects("at most 64"));
}

TEST(ModernBert, TakesTheKeysOfTransformers4) {
  EditedCopy copy("modernbert");
  copy.config.erase("rope_parameters");
  copy.config.erase("layer_types");
  copy.config.update({{"global_attn_every_n_layers", 2},
                      {"global_rope_theta", 500.0},
                      {"local_rope_theta", 30.0}});
  EXPECT_LT(Subject("modernbert", copy.write()).output_error(), tolerance(Precision::fp32, 58));
}

// Above 2,048 rows the op works in slices, which add to one gradient.
TEST(ModernBert, AStackedFeedForwardIsTheGatedOne) {
  Linear stacked(torch::nn::LinearOptions(5, 14).bias(false));
  Linear down(7, 5);
  const at::Tensor x = torch::randn({2100, 5}, at::requires_grad());
  const std::vector<at::Tensor> inputs{x, stacked->weight, down->weight};
  const auto wide = x.to(at::kDouble).matmul(stacked->weight.to(at::kDouble).t()).chunk(2, 1);
  const at::Tensor exact = at::linear(at::gelu(wide[0]) * wide[1], down->weight.to(at::kDouble),
                                      down->bias.to(at::kDouble));
  const auto exact_gradients = torch::autograd::grad({exact.square().sum()}, inputs);

  const Autocast autocast(Precision::fp16);
  const at::Tensor y = stacked_feed_forward(x, stacked, Activation::gelu, down);
  EXPECT_LT(relative_error(y, exact), tolerance(Precision::fp16, 6));
  y.square().sum().backward();
  for (size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_LT(relative_error(inputs[i].grad(), exact_gradients[i]), tolerance(Precision::fp16, 12));
  }
  EXPECT_THAT([&] { stacked_feed_forward(x, down, Activation::gelu, down); }, rejects("no bias"));
}

TEST(MeanPooling, Of512ValuesOf200Is200) {
  const Autocast autocast(Precision::fp16);
  const at::Tensor mean = mean_of_tokens(torch::full({512, 1}, 200.0), Packing::uniform(1, 512));
  EXPECT_EQ(mean.item<double>(), 200);
}

TEST(Funnel, RelativeShiftWorksOnTheLengthsWhereTransformersFails) {
  EditedCopy copy("funnel_factorized");  // It has every length from 1 to 40.
  copy.config["attention_type"] = "relative_shift";
  EXPECT_LT(Subject("funnel_factorized", copy.write()).output_error(),
            tolerance(Precision::fp32, 88));
}

TEST(Funnel, Distances256And257DifferInBf16) {
  const funnel::FunnelLevel level{.x = torch::zeros({512, 14}),
                                  .packing = Packing::uniform(1, 512)};
  const Autocast autocast(Precision::bf16);
  const auto [sinusoids, layout] = distances_between(level, level, {.d_model = 14});
  for (const int64_t distance : {256, 257}) {
    EXPECT_NEAR(sinusoids[layout.origin - distance][0].item<double>(), std::sin(distance), 1e-7);
  }
}

TEST(Funnel, TheBaseFormSaysThatItHasNoDecoder) {
  const Fixture data("funnel_base");
  const auto encoder = Encoder::from_pretrained(data.folder);
  EXPECT_EQ(encoder->first_states(data.batch).size(0), data.batch.packing.sequences());
  EXPECT_THAT([&] { encoder->forward(data.batch); }, rejects("no decoder", "-base"));
  EXPECT_THAT([&] { StoredModel(data.folder).build_encoder({}); },
              rejects("funnel_base", "no decoder"));

  const TempDir folder;
  encoder->save_pretrained(folder.path());
  EXPECT_THAT(read_file(folder.path() / "config.json"), testing::HasSubstr("FunnelBaseModel"));
}

TEST(Funnel, AClassifierLeavesTheDecoderOut) {
  const LogCapture log;
  const auto parameters =
      SequenceClassifier::from_pretrained(fixture("funnel"))->named_parameters();
  EXPECT_THAT(parameters.keys(), testing::Each(testing::Not(testing::HasSubstr("decoder"))));
  EXPECT_THAT(log.text(), testing::HasSubstr("starting fresh: classifier.linear_hidden.weight"));
}

}  // namespace
}  // namespace mezzo::test
