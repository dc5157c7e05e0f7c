// A family that the program registers itself.

#include <filesystem>
#include <memory>
#include <string>

#include "mezzo/mezzo.h"
#include "support/files.h"
#include "support/log_capture.h"

namespace mezzo::test {
namespace {

struct MixerLayer : StackedLayer {
  explicit MixerLayer(int64_t width)
      : norm(register_module("norm", RmsNorm(width))),
        heads(register_module(
            "heads", Attention(AttentionOptions{.width = width, .heads = 2, .rotary_base = 100}))) {
  }

  at::Tensor forward(const at::Tensor& x, const Packing& packing) {
    return x + heads(norm(x), packing);
  }

  RmsNorm norm;
  Attention heads;
};

class Mixer : public Encoder {
 public:
  explicit Mixer(const Config& config)
      : Encoder(config),
        words_(register_module(
            "words", Embedding(config.size("vocab_size", 200), config.size("width", 16)))),
        layers_(register_module(
            "layers", LayerStack<MixerLayer>(config.layers("depth", 1), words_->weight.size(1)))) {}

  at::Tensor forward(const Batch& batch) override {
    check_batch(batch);
    return layers_->forward(words_(batch.input_ids), batch.packing);
  }

  int64_t width() const override { return words_->weight.size(1); }
  int64_t vocab_size() const override { return words_->weight.size(0); }

 private:
  Embedding words_;
  LayerStack<MixerLayer> layers_;
};

const Family* const kMixer = register_family(
    {.model_type = "mixer",
     .encoder = [](const Config& config, EncoderParts) { return std::make_shared<Mixer>(config); },
     .embeddings = {.table = "words.weight"}});

std::shared_ptr<Encoder> fresh_mixer() {
  torch::manual_seed(0);
  return Encoder::from_config(
      Config(R"({"model_type": "mixer", "depth": 2, "initializer_range": 0.2})", "a test"));
}

TEST(OwnFamily, IsSavedAndLoaded) {
  const TempDir folder;
  const std::shared_ptr<Encoder> encoder = fresh_mixer();
  encoder->save_pretrained(folder.path());
  const Batch batch = Batch::pack(std::vector<Encoding>{{{1, 2, 3}}, {{4}}});
  EXPECT_TRUE(
      Encoder::from_pretrained(folder.path())->forward(batch).equal(encoder->forward(batch)));

  folder.write("config.json", R"({"model_type": "mixer", "depth": 3})");
  EXPECT_THAT(
      [&] { Encoder::from_pretrained(folder.path()); },
      testing::ThrowsMessage<InputError>(testing::HasSubstr("layers.2.norm.weight is missing")));
}

TEST(OwnFamily, NeedsItsOwnNameAndItsParts) {
  EXPECT_THROW(register_family(*kMixer), InputError);
  EXPECT_THROW(register_family({.model_type = "bare"}), InputError);
  EXPECT_THAT([] { Encoder::from_config(Config(R"({"model_type": "bare"})", "a test")); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("mixer, mobilebert")));
}

TEST(OwnFamily, LearnsEveryTaskOfAnEncoder) {
  const TempDir folder;
  const LogCapture log;
  const std::filesystem::path model = folder.path() / "model";
  fresh_mixer()->save_pretrained(model);
  Tokenizer::from_pretrained(fixture("bert_gelu")).save_pretrained(model);
  const std::filesystem::path examples = fixture("examples");
  int runs = 0;
  for (TaskOptions task : std::vector<TaskOptions>{
           {.task = "classification", .train_file = examples / "texts.csv"},
           {.task = "regression",
            .train_file = folder.write("a.csv", "text,label\na b,0.5\nc,-1.5\n")},
           {.task = "multi_label",
            .train_file = examples / "documents.jsonl",
            .hierarchical = true},
           {.task = "ner", .train_file = examples / "sentences.conll"},
           {.task = "retrieval",
            .train_file = examples / "queries.csv",
            .pooling = "mean",
            .grad_cache = true},
           {.task = "mlm",
            .train_file = folder.write("a.txt", "a a a [MASK] a a\n"),
            .mlm_probability = 0.9}}) {
    SCOPED_TRACE(task.task);
    task.model_name_or_path = model;
    task.validation_file = task.train_file;
    const std::filesystem::path out = folder.path() / std::to_string(runs++);
    const TrainerOptions options{.output_dir = out,
                                 .precision = Precision::fp16,
                                 .optimizer = AdamW{.lr = 1e-2},
                                 .max_steps = 40,
                                 .gradient_checkpointing = true,
                                 .save_strategy = Strategy::no};
    Trainer trainer(task, options);
    const double before = trainer.evaluate().metrics.at("loss");
    const double after = trainer.fit().evaluation.value_or(Evaluation{}).metrics.at("loss");
    EXPECT_LT(after, before / 2);
    Trainer saved({.model_name_or_path = out, .validation_file = task.train_file}, options);
    EXPECT_EQ(saved.evaluate().metrics.at("loss"), after);
  }
}

}  // namespace
}  // namespace mezzo::test
