// The heads that label tokens, against stock LibTorch ops in fp64 on top of the same encoder.

#include <functional>
#include <numeric>
#include <random>

#include "mezzo/models/masked_language_model.h"
#include "mezzo/models/token_classifier.h"
#include "models/fixtures.h"
#include "support/log_capture.h"
#include "support/tensors.h"

namespace mezzo::test::token_heads {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* kWordTable = "bert.embeddings.word_embeddings.weight";
constexpr const char* kWordOutput = "cls.predictions.decoder.weight";

// A fixture's batch, with a label on two tokens of three.
Batch token_batch(const std::string& name, int64_t classes) {
  Batch batch = Fixture(name).batch;
  const at::Tensor places = torch::arange(batch.packing.tokens());
  batch.labels = (places * 7 % classes).masked_fill(places % 3 == 0, -100);
  return batch;
}

// A fresh head has zero biases and tiny weights, which would hide mistakes.
void randomize_head(const torch::nn::Module& model) {
  torch::manual_seed(0);
  for (const auto& parameter : model.named_parameters()) {
    const std::string& name = parameter.key();
    if (name.starts_with("cl") || name.starts_with("lm_head")) parameter->detach().normal_(0, 0.3);
  }
}

Tensors gradients_after(torch::nn::Module& model, const at::Tensor& loss) {
  model.zero_grad();
  loss.backward();
  Tensors gradients;
  for (const auto& parameter : model.named_parameters()) {
    gradients[parameter.key()] = parameter->grad().to(at::kDouble, false, /*copy=*/true);
  }
  return gradients;
}

at::Tensor joined_gradients(const Tensors& gradients) {
  std::vector<at::Tensor> parts;
  for (const auto& [name, gradient] : gradients) parts.push_back(gradient.flatten());
  return torch::cat(parts);
}

// `head` makes logits of the encoder's states and the model's parameters.
template <class Model>
void expect_same_as(Model& model, const Batch& batch,
                    const std::function<at::Tensor(const at::Tensor&, const Tensors&)>& head) {
  randomize_head(model);
  model.to(at::kDouble);
  Tensors weights;
  for (const auto& parameter : model.named_parameters()) weights[parameter.key()] = *parameter;
  const at::Tensor logits = head(model.encoder().forward(batch), weights);
  const at::Tensor kept = batch.labels.ne(-100).nonzero().squeeze(1);
  const at::Tensor exact_loss =
      -logits.log_softmax(1).index({kept, batch.labels.index({kept})}).sum();
  const Tensors exact = gradients_after(model, exact_loss);

  EXPECT_LT(relative_error(model.forward(batch), logits), 1e-12);
  const Loss loss = model.loss(batch);
  EXPECT_EQ(loss.count, kept.numel());
  EXPECT_LT(relative_error(loss.sum, exact_loss), 1e-12);
  for (const auto& [name, gradient] : gradients_after(model, loss.sum)) {
    EXPECT_TRUE(gradient.allclose(exact.at(name), 1e-9, 1e-11)) << name;
  }

  model.to(at::kFloat);
  constexpr int64_t kRoundings = 100;  // Some 25 in each of the layers, forward and backward.
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    const Autocast scope(precision);
    const at::Tensor sum = model.loss(batch).sum;
    EXPECT_LT(relative_error(sum, exact_loss), tolerance(precision, kRoundings));
    EXPECT_LT(
        relative_error(joined_gradients(gradients_after(model, sum)), joined_gradients(exact)),
        tolerance(precision, kRoundings))
        << to_string(precision);
  }
}

TEST(TokenClassifier, MatchesStockOpsAndReloadsOnEveryEncoder) {
  const LogCapture log;
  for (const auto& [name, architecture] :
       std::map<std::string, std::string>{{"bert_gelu", "Bert"},
                                          {"mobilebert", "MobileBert"},
                                          {"funnel", "Funnel"},
                                          {"t5", "T5"}}) {
    SCOPED_TRACE(name);
    const auto model = TokenClassifier::from_pretrained(fixture(name), {.num_labels = 5});
    const Batch batch = token_batch(name, 5);
    expect_same_as(*model, batch, [](const at::Tensor& x, const Tensors& w) {
      return torch::linear(x, w.at("classifier.weight"), w.at("classifier.bias"));
    });
    EXPECT_THAT(model->named_parameters().keys(), Each(Not(HasSubstr("pooler"))));

    const TempDir folder;
    model->save_pretrained(folder.path());
    EXPECT_EQ(io::read_json_object(folder.path() / "config.json")["architectures"][0],
              architecture + "ForTokenClassification");
    const auto loaded = TokenClassifier::from_pretrained(folder.path(), {.require_head = true});
    EXPECT_TRUE(loaded->forward(batch).equal(model->forward(batch)));
  }
}

TEST(TokenHeads, RefuseModelsThatCannotDoTheJob) {
  const std::string base = fixture("funnel_base");
  EXPECT_THAT([&] { TokenClassifier::from_pretrained(base); }, rejects("has no decoder"));
  EXPECT_THAT([&] { MaskedLanguageModel::from_pretrained(base); }, rejects("has no decoder"));
  EXPECT_THAT([] { MaskedLanguageModel::from_pretrained(fixture("t5")); },
              rejects("no mask token"));
  EXPECT_THAT([] { MaskedLanguageModel::from_config(fixture("mt5")); }, rejects("no mask token"));
  EXPECT_THAT([] { TokenClassifier::from_pretrained(fixture("funnel"), {.require_head = true}); },
              rejects("classifier.weight is missing"));
  EXPECT_THAT(
      [] { MaskedLanguageModel::from_pretrained(fixture("bert_gelu"), {.require_head = true}); },
      rejects("cls.predictions", "is missing"));
}

TEST(TokenClassifier, LabelsFirstPiecesOrAllWithBTurnedToI) {
  const TokenClassifier model(Encoder::from_pretrained(fixture("bert_gelu")),
                              {.labels = {"B-A", "B-B", "I-A", "O"}});
  // In this vocabulary each letter is a piece. The zero-width space has none.
  const std::vector<std::string> words{"abc", "\u200b", "de", "fg"};
  const auto windows = split_into_windows(Tokenizer::from_pretrained(fixture("bert_gelu")), words,
                                          80, std::vector<int64_t>{0, 3, 1, 2});
  const auto list = [](const at::Tensor& x) {
    return std::vector(x.const_data_ptr<int64_t>(), x.const_data_ptr<int64_t>() + x.numel());
  };
  const Batch batch = model.pack(windows);
  EXPECT_THAT(list(batch.input_ids), ElementsAre(2, 9, 36, 37, 1, 12, 39, 14, 41, 3));
  EXPECT_THAT(list(batch.labels), ElementsAre(-100, 0, -100, -100, 3, 1, -100, 2, -100, -100));
  EXPECT_THAT(list(model.pack(windows, true).labels),
              ElementsAre(-100, 0, 2, 2, 3, 1, 1, 2, 2, -100));
  EXPECT_THAT(list(first_pieces(batch.input_ids, windows)), ElementsAre(9, 1, 12, 14));
}

TEST(WordWindows, KeepAQuarterAsContextOnEachSide) {
  const Tokenizer tokenizer = Tokenizer::from_pretrained(fixture("bert_gelu"));
  std::vector<std::string> words;
  for (char letter = 'a'; letter <= 'p'; ++letter) words.emplace_back(1, letter);
  std::vector<std::string> read;
  std::vector<size_t> tagged;
  for (const WordWindow& window : split_into_windows(tokenizer, words, 10)) {
    read.push_back(tokenizer.decode(window.text.ids));
    tagged.push_back(window.words.size());
  }
  EXPECT_THAT(read, ElementsAre("a b c d e f g h", "e f g h i j k l", "i j k l m n o p"));
  EXPECT_THAT(tagged, ElementsAre(6, 4, 6));
  EXPECT_THAT(split_into_windows(tokenizer, {}, 10), IsEmpty());
  EXPECT_THAT([&] { split_into_windows(tokenizer, words, 2); }, rejects("no room"));
}

void expect_each_word_once(const Tokenizer& tokenizer, const std::vector<std::string>& words,
                           int64_t length) {
  const SpecialTokens& special = tokenizer.special_tokens();
  const auto room = static_cast<size_t>(length - special.before - special.after);
  std::vector<int64_t> numbers(words.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  int64_t next = 0;
  for (const WordWindow& window : split_into_windows(tokenizer, words, length, numbers)) {
    EXPECT_LE(std::ssize(window.text.ids), length);
    bool cut = false;
    for (const auto& [position, pieces, label] : window.words) {
      ASSERT_EQ(label, next++);
      std::vector<int32_t> expected = tokenizer.tokenize(words[label]);
      if (expected.empty()) expected = {special.unknown.value_or(-1)};
      cut = cut || expected.size() > room;
      expected.resize(std::min(expected.size(), room));
      const auto first = window.text.ids.begin() + position;
      EXPECT_EQ(std::vector(first, first + pieces), expected);
    }
    EXPECT_EQ(window.text.truncated, cut);
  }
  EXPECT_EQ(next, std::ssize(words));
}

TEST(WordWindows, TagEveryWordOfRandomSentencesOnce) {
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): the test is meant to repeat.
  for (const char* name : {"bert_gelu", "t5"}) {
    const Tokenizer tokenizer = Tokenizer::from_pretrained(fixture(name));
    for (int trial = 0; trial < 200; ++trial) {
      std::vector<std::string> words(random() % 30);
      for (std::string& word : words) {
        word.resize(random() % (random() % 8 == 0 ? 30 : 4));
        for (char& letter : word) letter = static_cast<char>('a' + random() % 26);
      }
      expect_each_word_once(tokenizer, words, 3 + trial % 25);
    }
  }
}

at::Tensor stock_word_head(const at::Tensor& x, const Tensors& w, const std::string& prefix) {
  const at::Tensor& table = w.at(prefix + ".embeddings.word_embeddings.weight");
  if (prefix == "funnel") return torch::linear(x, table, w.at("lm_head.bias"));
  const auto head = [&](const std::string& name) { return w.at("cls.predictions." + name); };
  const at::Tensor h = torch::layer_norm(
      torch::gelu(torch::linear(x, head("transform.dense.weight"), head("transform.dense.bias"))),
      {x.size(1)}, head("transform.LayerNorm.weight"), head("transform.LayerNorm.bias"), 1e-12);
  const int64_t narrow = table.size(1);
  const at::Tensor logits = torch::linear(h.slice(1, 0, narrow), table, head("bias"));
  return prefix == "bert" ? logits : logits + h.slice(1, narrow).mm(head("dense.weight"));
}

TEST(MaskedLanguageModel, MatchesStockOpsAndReloadsOnEveryEncoder) {
  for (const std::string prefix : {"bert", "mobilebert", "funnel"}) {
    SCOPED_TRACE(prefix);
    const std::string name = prefix == "bert" ? "bert_gelu" : prefix;
    const LogCapture log;
    const auto model = MaskedLanguageModel::from_pretrained(fixture(name));
    EXPECT_THAT(log.text(), HasSubstr("starting fresh"));
    Batch batch = token_batch(name, 61);
    expect_same_as(*model, batch, [&](const at::Tensor& x, const Tensors& w) {
      return stock_word_head(x, w, prefix);
    });

    const TempDir folder;
    model->save_pretrained(folder.path());
    const auto loaded = MaskedLanguageModel::from_pretrained(folder.path(), {.require_head = true});
    EXPECT_TRUE(loaded->forward(batch).equal(model->forward(batch)));

    batch.labels.fill_(-100);
    const Loss none = model->loss(batch);
    EXPECT_EQ(none.count, 0);
    EXPECT_EQ(none.sum.item<double>(), 0);
  }
}

// A BertForMaskedLM, whose file has the table and `cls.predictions.bias`, and no other of their
// names.
class StoredWordHead : public testing::Test {
 public:
  StoredWordHead() {
    const auto model = MaskedLanguageModel::from_pretrained(fixture("bert_gelu"));
    randomize_head(*model);
    model->save_pretrained(copy.folder.path());
    copy.weights = read_tensors(copy.folder.path() / "model.safetensors");
    logits = model->forward(batch);
  }

  std::shared_ptr<MaskedLanguageModel> load() const {
    return MaskedLanguageModel::from_pretrained(copy.write(), {.require_head = true});
  }

  void expect_loads(bool tied, const at::Tensor& expected) const {
    auto model = load();
    const TempDir folder;
    model->save_pretrained(folder.path());
    EXPECT_EQ(io::read_json_object(folder.path() / "config.json")["tie_word_embeddings"], tied);
    EXPECT_EQ(
        read_tensors(folder.path() / "model.safetensors").contains("cls.predictions.decoder.bias"),
        !tied);
    for (const auto& each : {model, MaskedLanguageModel::from_pretrained(folder.path())}) {
      EXPECT_EQ(each->named_parameters().contains(kWordOutput), !tied);
      EXPECT_LT(relative_error(each->forward(batch), expected), 1e-6);
    }
  }

  LogCapture log;
  EditedCopy copy{"bert_gelu"};
  Batch batch = Fixture("bert_gelu").batch;
  at::Tensor logits;
};

TEST_F(StoredWordHead, TiesTensorsStoredUnderEitherNameOrBoth) {
  expect_loads(true, logits);
  copy.weights[kWordOutput] = copy.weights[kWordTable];
  copy.weights["cls.predictions.decoder.bias"] = copy.weights["cls.predictions.bias"];
  expect_loads(true, logits);
  copy.weights.erase(kWordTable);
  copy.weights.erase("cls.predictions.bias");
  expect_loads(true, logits);
}

TEST_F(StoredWordHead, KeepsAnOutputLayerThatDiffers) {
  copy.weights[kWordOutput] = 2 * copy.weights[kWordTable];
  copy.weights["cls.predictions.decoder.bias"] = 2 * copy.weights["cls.predictions.bias"];
  expect_loads(false, 2 * logits);
}

TEST_F(StoredWordHead, LeavesUntiedWhatTheConfigDoes) {
  copy.config["tie_word_embeddings"] = false;
  EXPECT_THAT([&] { load(); }, rejects(kWordOutput, "is missing"));
  copy.weights[kWordOutput] = copy.weights[kWordTable];
  expect_loads(false, logits);
}

TEST(MaskedLanguageModel, StartsFromAConfigAtTheLossOfAGuess) {
  torch::manual_seed(0);
  const auto model = MaskedLanguageModel::from_config(fixture("bert_gelu") / "config.json");
  const Loss loss = model->loss(token_batch("bert_gelu", 61));
  EXPECT_NEAR(loss.sum.item<double>() / static_cast<double>(loss.count), std::log(61), 0.1);
  EXPECT_NEAR(model->named_parameters()[kWordTable].std().item<double>(), 0.02, 0.002);
}

TEST(MaskTokens, FollowsTheCollatorsSharesAndSparesSpecialTokens) {
  const Tokenizer tokenizer = Tokenizer::from_pretrained(fixture("bert_gelu"));
  constexpr int32_t kMask = 4;
  constexpr int32_t kWord = 20;
  constexpr double kWords = 100000;
  std::vector<int32_t> ids{0, 1, 2, 3, kMask};
  // NOLINTNEXTLINE(bugprone-random-generator-seed): the test is meant to repeat.
  std::mt19937_64 random(0);
  EXPECT_THAT(mask_tokens(ids, tokenizer, 1, random), Each(-100));
  EXPECT_THAT(ids, ElementsAre(0, 1, 2, 3, kMask));

  ids.assign(static_cast<size_t>(kWords), kWord);
  const at::Tensor labels = torch::tensor(mask_tokens(ids, tokenizer, 0.15, random));
  const at::Tensor masked = torch::tensor(ids);
  const at::Tensor chosen = labels.eq(kWord);
  EXPECT_TRUE((chosen | (labels.eq(-100) & masked.eq(kWord))).all().item<bool>());
  const auto expect_share = [&](const at::Tensor& tokens, double p) {
    EXPECT_NEAR(tokens.sum().item<double>(), p * kWords, 4 * std::sqrt(p * kWords));
  };
  expect_share(chosen, 0.15);
  // One random id in 61 happens to be the mask, and one the word itself.
  expect_share(masked.eq(kMask), 0.15 * (0.8 + 0.1 / 61));
  expect_share(chosen & masked.eq(kWord), 0.15 * (0.1 + 0.1 / 61));
  expect_share(masked.ne(kMask) & masked.ne(kWord), 0.15 * 0.1 * 59 / 61);
}

}  // namespace
}  // namespace mezzo::test::token_heads
