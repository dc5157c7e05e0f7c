#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "io/memory_cap.h"
#include "mezzo/models/sequence_classifier.h"
#include "models/common/standard_config.h"
#include "models/fixtures.h"
#include "models/funnel/config.h"
#include "models/mobilebert/config.h"
#include "models/t5/config.h"
#include "support/log_capture.h"
#include "support/tensors.h"

namespace mezzo::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kQuery = "bert.encoder.layer.1.attention.self.query.weight";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const size_t at = text.find(from);
  return at == std::string::npos ? text : text.replace(at, from.size(), to);
}

// Loads edited copies of a fixture.
class Loading : public testing::Test {
 public:
  std::shared_ptr<SequenceClassifier> load(const ClassifierOptions& options = {}) const {
    folder.write("config.json", config);
    write_tensors(folder.path() / "model.safetensors", weights);
    return SequenceClassifier::from_pretrained(folder.path(), options);
  }

  void rename(const std::function<std::string(const std::string&)>& new_name) {
    Tensors renamed;
    for (const auto& [name, tensor] : weights) renamed[new_name(name)] = tensor;
    weights = renamed;
  }

  // Later keys win.
  void set(const std::string& member) { config.insert(config.rfind('}'), ", " + member); }

  bool has_original_logits(SequenceClassifier& model) const {
    return relative_error(model.forward(original.batch), original.expected.at("logits")) <
           tolerance(Precision::fp32, 32);
  }

  const Fixture original{"bert_gelu"};
  Tensors weights = read_tensors(original.folder / "model.safetensors");
  std::string config = read_file(original.folder / "config.json");
  TempDir folder;
  LogCapture log;
};

TEST_F(Loading, OldNamesGiveTheSameOutputs) {
  rename([](const std::string& name) {
    return replaced(replaced(replaced(name, "bert.", ""), "LayerNorm.weight", "LayerNorm.gamma"),
                    "LayerNorm.bias", "LayerNorm.beta");
  });
  weights["embeddings.position_ids"] = torch::arange(80).unsqueeze(0);
  EXPECT_TRUE(has_original_logits(*load()));
  EXPECT_EQ(log.text(), "");
}

TEST_F(Loading, SixteenBitWeightsBecomeFp32Masters) {
  for (const at::ScalarType type : {at::kHalf, at::kBFloat16}) {
    for (auto& [name, tensor] : weights) tensor = tensor.to(type);
    for (const auto& parameter : load()->named_parameters()) {
      EXPECT_EQ(parameter->scalar_type(), at::kFloat);
      EXPECT_TRUE(parameter->equal(weights.at(parameter.key()).to(at::kFloat)));
    }
  }
}

TEST_F(Loading, AMissingEncoderTensorIsNamed) {
  weights.erase(kQuery);
  EXPECT_THAT([&] { load(); }, rejects("model.safetensors", kQuery, "missing"));
}

TEST_F(Loading, ADamagedTensorIsNamed) {
  const at::Tensor query = weights[kQuery];
  weights[kQuery] = torch::zeros({3, 4});
  EXPECT_THAT([&] { load(); }, rejects(kQuery, "[3, 4]"));
  weights[kQuery] = query.to(at::kLong);
  EXPECT_THAT([&] { load(); }, rejects(kQuery, "I64"));
  weights[kQuery] = query.index_put({torch::tensor(1), torch::tensor(2)}, torch::tensor(NAN));
  EXPECT_THAT([&] { load(); }, rejects(kQuery, "NaN"));
}

TEST_F(Loading, OnlyTheHeadAndPoolerStartFresh) {
  std::erase_if(weights, [](const auto& entry) {
    return entry.first.starts_with("classifier") || entry.first.starts_with("bert.pooler");
  });
  const auto parameters = load()->named_parameters();
  EXPECT_THAT(log.text(), HasSubstr("bert.pooler.dense.weight"));
  EXPECT_THAT(log.text(), HasSubstr("classifier.bias"));
  EXPECT_NEAR(parameters["bert.pooler.dense.weight"].std().item<double>(), 0.02, 3e-3);
  EXPECT_THAT([&] { load({.require_head = true}); }, rejects("pooler", "missing"));
}

TEST_F(Loading, AHeadForOtherClassesStartsFresh) {
  EXPECT_EQ(load({.num_labels = 7})->forward(original.batch).size(1), 7);
  EXPECT_THAT(log.text(), HasSubstr("starting fresh: classifier.weight"));
  EXPECT_THAT([&] { load({.num_labels = 1}); }, rejects("at least 2 classes"));
}

TEST_F(Loading, AConfigMustCallForJustTheStoredLayers) {
  set(R"("num_hidden_layers": 1)");
  EXPECT_THAT([&] { load(); }, rejects("does not call for: bert.encoder.layer.1."));
  set(R"("num_hidden_layers": 3)");
  EXPECT_THAT([&] { load(); }, rejects("bert.encoder.layer.2.", "missing"));
}

// These sizes are within the limits, and would take 160 GB.
TEST_F(Loading, AConfigFarLargerThanItsWeightsIsRefusedBeforeItAllocates) {
  set(R"("hidden_size": 57000, "num_attention_heads": 1, "num_hidden_layers": 3)");
  const MemoryCap cap(200 << 20);
  EXPECT_THAT([&] { load(); }, rejects("word_embeddings.weight has shape [61, 39]", "57000"));
}

TEST_F(Loading, TheConfigMayNameTheFileOfWeights) {
  write_tensors(folder.path() / "tuned.safetensors", weights);
  weights[kQuery] = torch::zeros_like(weights[kQuery]);
  set(R"("transformers_weights": "tuned.safetensors")");
  const auto model = load();
  EXPECT_TRUE(has_original_logits(*model));
  model->save_pretrained(folder.path() / "out");
  EXPECT_TRUE(has_original_logits(*SequenceClassifier::from_pretrained(folder.path() / "out")));
}

TEST_F(Loading, TheConfigsOrderOfLabelsIsKept) {
  set(R"("id2label": {"0": "no", "1": "yes", "2": "maybe"})");
  EXPECT_THAT(load({.labels = {"maybe", "no", "yes"}})->labels(),
              ElementsAre("no", "yes", "maybe"));
  EXPECT_THAT(load({.labels = {"a", "b"}})->labels(), ElementsAre("a", "b"));
}

TEST_F(Loading, AClassKeepsTheRowOfItsName) {
  set(R"("id2label": {"0": "cat", "1": "Dog", "2": "eel"})");
  const at::Tensor& rows = weights.at("classifier.weight");
  for (const std::vector<std::string>& labels :
       {std::vector<std::string>{"bird", "dog", "cat"}, {"bird", "dog", "cat", "fox"}}) {
    const at::Tensor head = load({.labels = labels})->named_parameters()["classifier.weight"];
    EXPECT_TRUE(head[1].equal(rows[1]) && head[2].equal(rows[0]));
    EXPECT_LT(head[0].std().item<double>(), 0.05);  // Fresh; the fixture's rows have 0.16.
  }
  EXPECT_THAT(log.text(), HasSubstr("2 of the 3 keep their row"));
}

TEST_F(Loading, AHeadForTokensIsNotTakenForOneForTexts) {
  set(R"("architectures": ["BertForTokenClassification"])");
  EXPECT_THAT([&] { load({.require_head = true}); }, rejects("words, not whole texts"));
  EXPECT_FALSE(has_original_logits(*load()));
  EXPECT_THAT(log.text(), HasSubstr("trained for another task"));
}

TEST_F(Loading, ASettingThatIsNotBuiltIsAnError) {
  const std::string clean = config;
  for (const std::string member :
       {R"("position_embedding_type": "relative_key")", R"("is_decoder": true)",
        R"("is_causal": true)", R"("auto_map": {"AutoModel": "own.Model"})",
        R"("hidden_act": "mish")", R"("model_type": "deberta")", R"("pruned_heads": {"0": [1]})",
        R"("hidden_size": "big")", R"("hidden_dropout_prob": 1.5)", R"("num_hidden_layers": -1)"}) {
    config = clean;
    set(member);
    EXPECT_THAT([&] { load(); }, rejects("config.json", member.substr(1, member.find('"', 1) - 1)));
  }
}

TEST_F(Loading, AModelTooLargeToBeRealIsRefusedBeforeItIsBuilt) {
  set(R"("hidden_size": 16777216, "num_attention_heads": 1)");
  EXPECT_THAT([&] { load(); }, rejects("config.json", "hidden_size", "values in a matrix"));
}

template <auto Read>
auto reading_config(const std::string& members) {
  return [members] { return Read(Config("{" + members + "}", "config.json")); };
}

StandardConfig read_usual(const Config& config) {
  return read_standard_config(config);
}

TEST(Configs, TheStandardNamesForTheSizesOverruleAFamilysOwn) {
  const auto t5 = reading_config<t5::read_config>(R"("num_layers": 2, "num_hidden_layers": 3)")();
  EXPECT_EQ(t5.num_layers, 3);
  EXPECT_EQ(t5.num_decoder_layers, 2);
  EXPECT_EQ(reading_config<funnel::read_config>(R"("d_model": 8, "hidden_size": 6)")().d_model, 6);
}

TEST(ConfigLimits, EachSettingHasARange) {
  for (const std::string member :
       {R"("vocab_size": 16777217)", R"("hidden_size": 18446744073709551615)",
        R"("num_attention_heads": 1025)", R"("num_hidden_layers": 1025)",
        R"("hidden_dropout_prob": 0.99999999)", R"("layer_norm_eps": 0)",
        R"("initializer_range": 1e39)"}) {
    EXPECT_THAT(reading_config<read_usual>(member),
                rejects("config.json: " + member.substr(1, member.find('"', 1) - 1), "from"));
  }
  EXPECT_THAT(reading_config<read_usual>(R"("num_labels": 1000001)"),
              rejects("config.json: num_labels: over the limit of 1,000,000"));
}

TEST(ConfigLimits, SettingsInRangeMayBeTooLargeTogether) {
  const std::string matrix = ": over the limit of 4,000,000,000 values in a matrix; check";
  const std::string model = ", in all layers: over the limit of 50,000,000,000 parameters; check";
  const std::string stack = ": over the limit of 1,024 layers in a stack; check";
  EXPECT_THAT(reading_config<read_usual>(R"("vocab_size": 6000000)"),
              rejects("config.json: vocab_size by hidden_size" + matrix));
  EXPECT_THAT(reading_config<read_usual>(R"("intermediate_size": 3000000)"),
              rejects("config.json: intermediate_size by hidden_size" + model));
  EXPECT_THAT(reading_config<mobilebert::read_config>(R"("intermediate_size": 3000000)"),
              rejects("config.json: intermediate_size by intra_bottleneck_size" + model));
  EXPECT_THAT(reading_config<mobilebert::read_config>(R"("num_feedforward_networks": 43)"),
              rejects("num_hidden_layers times num_feedforward_networks" + stack));
  EXPECT_THAT(reading_config<funnel::read_config>(R"("n_head": 1024, "d_head": 16777216)"),
              rejects("config.json: n_head times d_head by d_model" + matrix));
  EXPECT_THAT(reading_config<funnel::read_config>(R"("block_repeats": [1, 1, 255])"),
              rejects("config.json: block_sizes times block_repeats" + stack));
  EXPECT_THAT(reading_config<t5::read_config>(R"("d_ff": 5000000)"),
              rejects("config.json: d_ff by d_model" + model));
}

TEST(ConfigLimits, TheLargestPublishedModelsFit) {
  const auto t5_11b = reading_config<t5::read_config>(
      R"("d_model": 1024, "d_ff": 65536, "d_kv": 128, "num_heads": 128, "num_layers": 24)");
  EXPECT_EQ(t5_11b().d_ff, 65536);
  const auto mt5_xxl = reading_config<t5::read_config>(
      R"("model_type": "mt5", "d_model": 4096, "d_ff": 10240, "num_heads": 64, "num_layers": 24)");
  EXPECT_EQ(mt5_xxl().vocab_size, 250112);
  const auto funnel_xlarge = reading_config<funnel::read_config>(
      R"("block_sizes": [10, 10, 10], "d_model": 1024, "n_head": 16, "d_inner": 4096)");
  EXPECT_EQ(funnel_xlarge().d_model, 1024);
}

TEST_F(Loading, SavesWhatTransformersSaved) {
  set(R"("kept_as_it_is": 5, "torch_dtype": "float16")");
  const std::filesystem::path out = folder.path() / "new" / "out";
  load({.labels = {"x", "y", "z"}})->save_pretrained(out);

  const Tensors saved = read_tensors(out / "model.safetensors");
  ASSERT_EQ(saved.size(), weights.size());
  for (const auto& [name, tensor] : weights) EXPECT_TRUE(saved.at(name).equal(tensor)) << name;
  EXPECT_THAT(read_file(out / "config.json"),
              testing::AllOf(HasSubstr("BertForSequenceClassification"), HasSubstr("kept_as_it_is"),
                             testing::Not(HasSubstr("float16"))));
  const auto model = SequenceClassifier::from_pretrained(out, {.require_head = true});
  EXPECT_THAT(model->labels(), ElementsAre("x", "y", "z"));
  EXPECT_TRUE(has_original_logits(*model));
}

TEST_F(Loading, AnEncoderAloneSavesWithoutThePrefix) {
  Encoder::from_pretrained(original.folder)->save_pretrained(folder.path());
  EXPECT_TRUE(read_tensors(folder.path() / "model.safetensors")
                  .at(replaced(kQuery, "bert.", ""))
                  .equal(weights.at(kQuery)));
  EXPECT_LT(relative_error(Encoder::from_pretrained(folder.path())->forward(original.batch),
                           original.expected.at("last_hidden_state")),
            tolerance(Precision::fp32, 32));
}

}  // namespace
}  // namespace mezzo::test
