// T5's generation, and the ties between its embeddings.

#include <array>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "models/subject.h"
#include "support/log_capture.h"

namespace mezzo::test {
namespace {

using Texts = std::vector<std::vector<int32_t>>;

constexpr int64_t kMaxNewTokens = 12;

Texts expected_texts(const Subject& subject, int64_t beams) {
  Texts texts;
  for (const at::Tensor& row :
       subject.data.expected.at("beams_" + std::to_string(beams)).unbind()) {
    const at::Tensor tokens = row.masked_select(row.ge(0)).to(at::kInt);
    texts.emplace_back(tokens.data_ptr<int32_t>(), tokens.data_ptr<int32_t>() + tokens.numel());
  }
  return texts;
}

TEST(Generation, GreedyAndBeamSearchWriteWhatTransformersWrites) {
  for (const char* name : {"t5", "t5_gated", "mt5"}) {
    const Subject subject(name);
    for (const int64_t beams : {1, 2, 5}) {
      EXPECT_EQ(subject.seq2seq->generate(subject.data.batch, {kMaxNewTokens, beams}),
                expected_texts(subject, beams))
          << name << " with " << beams;
    }
  }
}

class CachedDecoding : public OnEveryPath {};

// In 16 bits a near tie may fall the other way, so the text is judged by the pass without a cache:
// each token must be its choice too, up to rounding.
TEST_P(CachedDecoding, AgreesWithDecodingAtOnceEvenWithHugeValues) {
  Subject subject("t5_gated");
  for (const char* ending : {"shared.weight", ".v.weight", "wi_1.weight"}) {
    subject.rescale(ending, 0x1p24);
  }
  const Autocast autocast(precision());
  std::vector<Encoding> texts;
  for (auto& ids : subject.seq2seq->generate(subject.data.batch, {kMaxNewTokens})) {
    texts.push_back({std::move(ids)});
  }
  subject.targets = Batch::pack(texts);
  const at::Tensor logits = subject.logits();
  const at::Tensor chosen = logits.gather(1, subject.targets.input_ids.unsqueeze(1)).squeeze(1);
  EXPECT_LE((logits.amax(1) - chosen).max().item<double>(),
            logits.std().item<double>() * tolerance(precision(), 116));
}

MEZZO_ON_EVERY_PATH(CachedDecoding);

TEST(Generation, RunsWithoutDropoutAndKeepsTheMode) {
  EditedCopy copy("t5_gated");
  copy.config["dropout_rate"] = 0.5;
  const Subject subject("t5_gated", copy.write());
  EXPECT_EQ(subject.seq2seq->generate(subject.data.batch, {kMaxNewTokens}),
            expected_texts(subject, 1));
  EXPECT_TRUE(subject.module->is_training());
}

TEST(Generation, DoesNotWriteFromLogitsThatAreNotFinite) {
  Subject subject("mt5");
  subject.rescale("wi_1.weight", 0x1p24);
  const Autocast plain(Precision::fp16, /*range_scaling=*/false);
  EXPECT_THROW(subject.seq2seq->generate(subject.data.batch, {}), NumericalError);
}

TEST(Generation, NamesAnOptionOutOfRange) {
  const Subject subject("t5");
  const Batch& sources = subject.data.batch;
  EXPECT_THAT([&] { subject.seq2seq->generate(sources, {.num_beams = 0}); }, rejects("num_beams"));
  EXPECT_THAT([&] { subject.seq2seq->generate(sources, {0}); }, rejects("max_new_tokens"));
  EXPECT_THAT([&] { subject.seq2seq->loss(sources, Batch::pack(std::vector<Encoding>{{{1}}})); },
              rejects("6 sources", "1 targets"));
}

// scripts/make_published_fixtures.py records a case for each key.
TEST(GenerationConfig, EachKeyWritesWhatItDoesInTransformers) {
  const Fixture data("t5_gated");
  const EditedCopy copy("t5_gated");
  const std::filesystem::path folder = copy.write();
  std::istringstream lines(read_file(fixture("published/generation.jsonl")));
  for (std::string line; std::getline(lines, line);) {
    const nlohmann::json expected = nlohmann::json::parse(line);
    io::write_json(folder / "generation_config.json", expected.at("settings"));
    EXPECT_EQ(Seq2Seq::from_pretrained(folder)->generate(data.batch),
              expected.at("written").get<Texts>())
        << expected.at("settings");
  }
}

TEST(GenerationConfig, OfAnOlderCheckpointGivesWayToOptionsAndIsSaved) {
  EditedCopy copy("t5_gated");
  copy.config.update({{"num_beams", 5}, {"max_length", kMaxNewTokens + 1}});
  const Subject subject("t5_gated", copy.write());
  const Batch& sources = subject.data.batch;
  EXPECT_EQ(subject.seq2seq->generate(sources), expected_texts(subject, 5));
  EXPECT_EQ(subject.seq2seq->generate(sources, {.num_beams = 1}), expected_texts(subject, 1));

  const TempDir folder;
  subject.seq2seq->set_generation_defaults({.num_beams = 2});
  subject.save(folder.path());
  EXPECT_EQ(Seq2Seq::from_pretrained(folder.path())->generate(sources), expected_texts(subject, 2));
}

TEST(GenerationConfig, AKeyThatIsNotBuiltOrIsDamagedIsNamed) {
  const Fixture data("t5");
  const EditedCopy copy("t5");
  const std::filesystem::path folder = copy.write();
  const auto generate = [&](const std::string& members) {
    copy.folder.write("generation_config.json", "{" + members + "}");
    return Seq2Seq::from_pretrained(folder)->generate(data.batch, {kMaxNewTokens});
  };
  for (const std::string member :
       {R"("do_sample": true)", R"("num_beam_groups": 2)", R"("penalty_alpha": 0.6)",
        R"("stop_strings": ["."])", R"("force_words_ids": [[5]])", R"("num_return_sequences": 2)",
        R"("guidance_scale": 2.0)", R"("eos_token_id": 72)", R"("bad_words_ids": [5])",
        R"("sequence_bias": [[[72], 1.0]])", R"("suppress_tokens": [-1])",
        R"("repetition_penalty": 0)", R"("early_stopping": "soon")", R"("max_length": 1)"}) {
    EXPECT_THAT([&] { generate(member); },
                rejects("generation_config.json: " + member.substr(1, member.find('"', 1) - 1)));
  }
  EXPECT_EQ(generate(R"("do_sample": false, "temperature": 0.1, "guidance_scale": 1.0)"),
            generate(""));
}

TEST(Seq2Seq, RefusesAConfigOfAnotherDecoder) {
  EditedCopy copy("t5");
  copy.config["num_decoder_layers"] = 1;
  EXPECT_THAT([&] { Seq2Seq::from_pretrained(copy.write()); }, rejects("decoder.block.1."));
  copy.config["is_causal"] = false;
  EXPECT_THAT([&] { Seq2Seq::from_pretrained(copy.write()); }, rejects("is_causal"));
}

constexpr std::array kEmbeddingNames{"shared.weight", "encoder.embed_tokens.weight",
                                     "decoder.embed_tokens.weight", "lm_head.weight"};

// The gradient of a tied table is the sum over its uses, so that checks the tie too.
void expect_same_model(const std::string& name, const EditedCopy& copy) {
  const LogCapture log;
  EXPECT_LT(worst(Subject(name, copy.write()).gradient_errors()), tolerance(Precision::fp32, 232));
  EXPECT_EQ(log.text(), "");
}

TEST(Ties, ATiedTableMayBeStoredUnderAnyOrAllOfItsNames) {
  EditedCopy all("t5");
  for (const char* name : kEmbeddingNames) {
    EditedCopy one("t5");
    const at::Tensor table = one.weights.extract("shared.weight").mapped();
    one.weights[name] = all.weights[name] = table;
    expect_same_model("t5", one);
  }
  all.weights["decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"] =
      torch::ones({8, 3});
  expect_same_model("t5", all);
}

TEST(Ties, AnOutputLayerThatDiffersIsKeptWhateverTheConfigSays) {
  EditedCopy copy("t5_gated");
  copy.config["tie_word_embeddings"] = true;  // As Transformers 5 saves it.
  copy.config["scale_decoder_outputs"] = false;
  expect_same_model("t5_gated", copy);
}

TEST(Ties, AnUntiedModelSavesBothKeys) {
  const TempDir folder;
  Subject("mt5").save(folder.path());
  const nlohmann::json config = io::read_json_object(folder.path() / "config.json");
  EXPECT_EQ(config.at("tie_word_embeddings"), false);
  EXPECT_EQ(config.at("scale_decoder_outputs"), false);
}

TEST(Ties, ATiedOutputLayerThatIsNotScaledIsSavedUnderBothNames) {
  EditedCopy copy("mt5");
  copy.weights.erase("lm_head.weight");
  const TempDir folder;
  Seq2Seq::from_pretrained(copy.write())->save_pretrained(folder.path());
  EXPECT_TRUE(read_tensors(folder.path() / "model.safetensors")
                  .at("lm_head.weight")
                  .equal(copy.weights.at("shared.weight")));
  EXPECT_FALSE(Seq2Seq::from_pretrained(folder.path())->named_children().contains("lm_head"));
}

TEST(Ties, CopiesThatDisagreeAreAnError) {
  EditedCopy copy("t5");
  copy.weights["encoder.embed_tokens.weight"] = copy.weights["shared.weight"] + 1;
  EXPECT_THAT([&] { Seq2Seq::from_pretrained(copy.write()); },
              rejects("shared.weight", "encoder.embed_tokens.weight", "differ"));
}

TEST(Seq2Seq, NeedsADecoder) {
  EXPECT_THAT([] { Seq2Seq::from_pretrained(fixture("t5_encoder")); }, rejects("encoder alone"));
  EXPECT_THAT([] { Seq2Seq::from_pretrained(fixture("bert_gelu")); }, rejects("model_type", "t5"));
}

TEST(Seq2Seq, ItsEncoderLoadsAlone) {
  const auto parameters = Encoder::from_pretrained(fixture("mt5"))->named_parameters();
  EXPECT_THAT(parameters.keys(),
              testing::Each(testing::AnyOf("shared.weight", testing::StartsWith("encoder."))));
}

}  // namespace
}  // namespace mezzo::test
