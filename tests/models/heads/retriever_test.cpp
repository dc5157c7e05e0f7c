#include "mezzo/models/retriever.h"

#include <gmock/gmock.h>
#include <torch/torch.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "core/layer_watch.h"
#include "mezzo/amp/mixed_precision.h"
#include "mezzo/models/bert.h"
#include "models/fixtures.h"
#include "models/heads/retrieval/contrastive_loss.h"
#include "support/log_capture.h"
#include "support/tensors.h"

namespace mezzo::test::retriever {
namespace {

using testing::HasSubstr;

constexpr double kTemperature = 0.1;
constexpr RetrieverOptions kCosine{
    .pooling = Pooling::mean, .normalize = true, .temperature = kTemperature};
constexpr GradientCache kChunks{.queries = 2, .passages = 3};

// Query i has passage 2i as its positive, and passage 2 answers query 0 as well.
struct Texts {
  explicit Texts(int64_t size) {
    for (int32_t i = 0; i < 3 * size; ++i) {
      Encoding& text = (i < size ? queries : passages).emplace_back();
      for (int32_t j = 0; j < 5 + (i % 4); ++j) text.ids.push_back(5 + ((7 * i + j * j) % 31));
    }
    batch = {Batch::pack(queries), Batch::pack(passages), 2 * torch::arange(size),
             torch::zeros({size, 2 * size}, at::kBool)};
    batch.relevant[0].slice(0, 0, 3, 2).fill_(true);
  }

  std::vector<Encoding> queries;
  std::vector<Encoding> passages;
  RetrievalBatch batch;
};

std::shared_ptr<Retriever> small_retriever(double dropout) {
  torch::manual_seed(0);
  return std::make_shared<Retriever>(make_bert({.vocab_size = 40,
                                                .hidden_size = 16,
                                                .num_hidden_layers = 2,
                                                .num_attention_heads = 2,
                                                .intermediate_size = 24,
                                                .hidden_dropout_prob = dropout,
                                                .attention_probs_dropout_prob = dropout,
                                                .initializer_range = 0.2}),
                                     kCosine);
}

at::Tensor parameter_of(const Retriever& model, const std::string& name) {
  return model.encoder().named_parameters()[name].detach();
}

// Takes them out of the module. Zeros where there is none.
Tensors take_gradients(torch::nn::Module& module) {
  Tensors gradients;
  for (const auto& parameter : module.named_parameters()) {
    const at::Tensor& grad = parameter->grad();
    gradients[parameter.key()] = grad.defined() ? grad : torch::zeros_like(*parameter);
  }
  module.zero_grad();
  return gradients;
}

at::Tensor joined(const Tensors& tensors) {
  std::vector<at::Tensor> parts;
  for (const auto& [name, tensor] : tensors) parts.push_back(tensor.flatten());
  return torch::cat(parts);
}

at::Tensor weights_of(const Retriever& model) {
  return torch::nn::utils::parameters_to_vector(model.parameters()).detach();
}

// The definition: one text and one query at a time, with stock operations.
at::Tensor defined_loss(Encoder& encoder, const Texts& texts, const RetrieverOptions& options,
                        bool has_token_states) {
  const auto embed = [&](const Encoding& text) {
    const Batch alone = Batch::pack(std::span(&text, 1));
    const at::Tensor states = has_token_states ? encoder.forward(alone) : encoder.pooled(alone);
    const at::Tensor vector = options.pooling == Pooling::mean ? states.mean(0) : states[0];
    return options.normalize == true ? vector / vector.norm() : vector;
  };
  std::vector<at::Tensor> passages(texts.passages.size());
  std::ranges::transform(texts.passages, passages.begin(), embed);
  at::Tensor sum = torch::zeros({}, at::kDouble);
  for (size_t i = 0; i < texts.queries.size(); ++i) {
    const at::Tensor query = embed(texts.queries[i]) / options.temperature.value_or(1);
    std::vector<at::Tensor> scores;
    for (size_t j = 0; j < passages.size(); ++j) {
      if (i != 0 || j != 2) scores.push_back(query.dot(passages[j]));
    }
    sum = sum + torch::stack(scores).logsumexp(0) - query.dot(passages[2 * i]);
  }
  return sum;
}

class RetrieverOn : public testing::TestWithParam<std::string> {};

TEST_P(RetrieverOn, HasTheLossAndGradientsOfTheDefinitionCachedOrNot) {
  const LogCapture quiet;
  const Texts texts(3);
  const bool has_token_states = GetParam() != "funnel_base";
  for (const RetrieverOptions& options : {RetrieverOptions{.temperature = 4}, kCosine}) {
    if (options.pooling == Pooling::mean && !has_token_states) continue;
    const auto model = Retriever::from_pretrained(fixture(GetParam()), options);
    model->to(at::kDouble);
    const at::Tensor exact = defined_loss(model->encoder(), texts, options, has_token_states);
    exact.backward();
    const Tensors expected = take_gradients(*model);
    const auto size = joined(expected).norm().item<double>();

    for (const auto& cache : {std::optional<GradientCache>(), std::optional(kChunks)}) {
      const Loss loss = model->loss(texts.batch, cache);
      EXPECT_EQ(loss.count, 3);
      EXPECT_LT(relative_error(loss.sum, exact), 1e-11);
      loss.sum.backward();
      for (const auto& [name, gradient] : take_gradients(*model)) {
        EXPECT_LT((gradient - expected.at(name)).norm().item<double>(), 1e-10 * size) << name;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, RetrieverOn,
                         testing::Values("bert_gelu", "mobilebert", "funnel", "funnel_base",
                                         "t5_gated"),
                         [](const auto& test) { return test.param; });

TEST(Retriever, ScoresInFp32WithinAnyScope) {
  const at::Tensor passages = torch::tensor({{1.0, 0.0}, {0.999, std::sqrt(1 - (0.999 * 0.999))}});
  for (const Precision precision : {Precision::fp16, Precision::bf16}) {
    const Autocast autocast(precision);
    const at::Tensor query = passages.slice(0, 0, 1);
    const Loss loss = contrastive_loss({.positives = torch::tensor({0})}, query, passages, 0.01);
    EXPECT_NEAR(loss.sum.item<double>(), std::log1p(std::exp(-0.1)), 1e-5);  // 0.6444
    EXPECT_EQ(search_passages(query, passages, 2)[0].scores, std::vector({1.0F, 0.999F}));
  }
}

TEST(Retriever, PoolsLargeStatesAndNormalizesAZeroVector) {
  const auto cosine = small_retriever(0);
  const at::Tensor bias = parameter_of(*cosine, "encoder.layer.1.output.LayerNorm.bias");
  parameter_of(*cosine, "encoder.layer.1.output.LayerNorm.weight").zero_();
  const Autocast autocast(Precision::fp16);

  const Texts texts(2);
  EXPECT_TRUE(cosine->forward(texts.batch.queries).eq(0).all().item<bool>());
  const Loss loss = cosine->loss(texts.batch);
  EXPECT_NEAR(loss.sum.item<double>(), std::log(3 * 4), 1e-6);
  cosine->forward(texts.batch.queries).sum().backward();
  EXPECT_TRUE(joined(take_gradients(*cosine)).eq(0).all().item<bool>());

  bias.fill_(1e30);
  EXPECT_TRUE(cosine->forward(texts.batch.queries).eq(0.25).all().item<bool>());

  bias.fill_(200);
  Retriever mean(std::shared_ptr<Encoder>(cosine, &cosine->encoder()), {.pooling = Pooling::mean});
  const std::vector<Encoding> long_text{{.ids = std::vector<int32_t>(512, 5)}};
  EXPECT_TRUE(mean.forward(Batch::pack(long_text)).eq(200).all().item<bool>());
}

TEST(Retriever, SavesItsPoolerAndHowItPools) {
  const LogCapture log;
  const TempDir folder;
  const auto model = Retriever::from_pretrained(fixture("bert_gelu"), kCosine);
  const Texts texts(2);
  MixedPrecision amp(*model, {.precision = Precision::fp16, .optimizer = AdamW{.weight_decay = 1}});
  amp.backward([&] { return model->loss(texts.batch, kChunks); });
  ASSERT_TRUE(amp.step().applied);
  model->save_pretrained(folder.path());

  const Tensors before = read_tensors(fixture("bert_gelu") / "model.safetensors");
  const Tensors after = read_tensors(folder.path() / "model.safetensors");
  EXPECT_TRUE(after.at("pooler.dense.weight").equal(before.at("bert.pooler.dense.weight")));
  const auto embed = [&](const RetrieverOptions& options) {
    return Retriever::from_pretrained(folder.path(), options)->forward(texts.batch.queries);
  };
  EXPECT_TRUE(embed({}).equal(model->forward(texts.batch.queries)));
  EXPECT_TRUE(embed({.pooling = Pooling::cls, .normalize = false})
                  .equal(model->encoder().first_states(texts.batch.queries)));
}

// The last case of sentences.jsonl, which has a Dense module.
class PublishedRetriever : public testing::Test {
 public:
  PublishedRetriever() {
    std::filesystem::copy(fixture("bert_gelu"), folder.path());
    const std::string cases = read_file(fixture("published/sentences.jsonl"));
    expected = nlohmann::json::parse(cases.substr(cases.rfind('\n', cases.size() - 2)));
    for (const auto& [name, content] : expected.at("files").items()) {
      folder.write(name, content.dump());
    }
    folder.write("2_Dense/model.safetensors", read_file(fixture("published/dense.safetensors")));
  }

  TempDir folder;
  nlohmann::json expected;
  LogCapture quiet;
};

TEST_F(PublishedRetriever, EmbedsAsSentenceTransformersDoesAndSavesAllOfIt) {
  Retriever::from_pretrained(folder.path())->save_pretrained(folder.path() / "copy");
  const auto model = Retriever::from_pretrained(folder.path() / "copy");
  const Tokenizer tokenizer = Tokenizer::from_pretrained(folder.path());
  const auto texts = expected.at("texts").get<std::vector<std::string>>();
  for (const auto& [name, kind] :
       {std::pair("queries", TextKind::query), std::pair("passages", TextKind::passage)}) {
    const at::Tensor first = torch::tensor(expected.at(name)[0].get<std::vector<float>>());
    EXPECT_TRUE(model->embed(tokenizer, texts, kind)[0].allclose(first, 0, 1e-5)) << name;
  }
  EXPECT_EQ(model->temperature(), 0.05);
}

TEST_F(PublishedRetriever, TrainsItsDenseModuleOnCosinesCachedOrNot) {
  folder.write("1_Pooling/config.json", R"({"pooling_mode": "mean", "include_prompt": false})");
  const auto model = Retriever::from_pretrained(folder.path());
  model->to(at::kDouble);
  RetrievalBatch batch = Texts(3).batch;
  batch.query_prefix_length = 2;
  const auto unit = [](const at::Tensor& rows) { return rows / rows.norm(2, 1, true); };
  contrastive_loss(batch, unit(model->forward(batch.queries, 2)),
                   unit(model->forward(batch.passages)), 0.05)
      .sum.backward();
  const Tensors exact = take_gradients(*model);
  EXPECT_GT(exact.at("dense.0.weight").norm().item<double>(), 0);
  for (const auto& cache : {std::optional<GradientCache>(), std::optional(kChunks)}) {
    model->loss(batch, cache).sum.backward();
    EXPECT_LT(relative_error(joined(take_gradients(*model)), joined(exact)), 1e-10);
  }
}

TEST_F(PublishedRetriever, NamesWhatItLacks) {
  const std::vector<std::array<std::string, 3>> cases{
      {"1_Pooling/config.json", R"({"pooling_mode": "max"})", "pooling=mean"},
      {"1_Pooling/config.json", R"({"pooling_mode_lasttoken": true})", "pooling_mode_lasttoken"},
      {"1_Pooling/config.json", R"({"pooling_mode": ["cls", "mean"]})", "pooling_mode"},
      {"2_Dense/config.json", R"({"activation_function": "torch.nn.GELU"})", "GELU"},
      {"2_Dense/config.json", R"({"use_residual": true})", "use_residual"},
      {"2_Dense/config.json", R"({"in_features": 9000000, "out_features": 9000000})", "shape"},
      {"modules.json", R"([{"type": "own.Transformer", "path": ""}])", "own.Transformer"},
      {"modules.json", "[3]", R"("type")"},
      {"sentence_bert_config.json", R"({"config_args": {"is_causal": true}})", "config_args"},
      {"config_sentence_transformers.json", R"({"similarity_fn_name": "manhattan"})", "manhattan"},
      {"config_sentence_transformers.json", R"({"default_prompt_name": "x"})", "default_prompt"}};
  for (const auto& [name, content, cause] : cases) {
    folder.write(name, content);
    EXPECT_THAT([&] { Retriever::from_pretrained(folder.path()); }, rejects(cause));
    folder.write(name, expected.at("files").value(name, nlohmann::json::object()).dump());
  }
  std::filesystem::remove(folder.path() / "1_Pooling/config.json");
  EXPECT_THAT([&] { Retriever::from_pretrained(folder.path()); }, rejects("1_Pooling/config.json"));
  EXPECT_EQ(Retriever::from_pretrained(folder.path(), {.pooling = Pooling::cls})->width(), 5);
}

TEST(Retriever, RefusesWhatItCannotDo) {
  const LogCapture quiet;
  EXPECT_THAT([] { Retriever::from_pretrained(fixture("funnel_base"), kCosine); },
              rejects("no decoder"));
  EXPECT_THAT([] { Retriever::from_pretrained(fixture("bert_gelu"), {.temperature = 0}); },
              rejects("temperature"));
  const auto model = small_retriever(0);
  RetrievalBatch batch = Texts(2).batch;
  EXPECT_THAT([&] { model->loss(batch, GradientCache{.queries = 0}); }, rejects("chunk size"));
  batch.relevant = batch.relevant.t();
  EXPECT_THAT([&] { model->loss(batch); }, rejects("relevant", "[2, 4]"));
  batch.positives = at::Tensor();
  EXPECT_THAT([&] { model->loss(batch); }, rejects("positives", "[2]"));
}

// The chunks of kChunks, all in one graph.
Loss uncached_chunks(Retriever& model, const Texts& texts) {
  const auto embed = [&](std::span<const Encoding> all, size_t size) {
    std::vector<at::Tensor> parts;
    for (size_t i = 0; i < all.size(); i += size) {
      parts.push_back(model.forward(Batch::pack(all.subspan(i, std::min(size, all.size() - i)))));
    }
    return torch::cat(parts);
  };
  const at::Tensor queries = embed(texts.queries, kChunks.queries);
  return contrastive_loss(texts.batch, queries, embed(texts.passages, kChunks.passages),
                          kTemperature);
}

TEST(GradientCache, RepeatsDropoutAndPrecisionAcrossWeightedMicroBatches) {
  for (const Precision precision : {Precision::fp16, Precision::bf16, Precision::fp32}) {
    SCOPED_TRACE(to_string(precision));
    const auto train = [&](bool cached) {
      const auto model = small_retriever(0.3);
      model->encoder().named_parameters()["embeddings.word_embeddings.weight"].requires_grad_(
          false);
      const at::Tensor start = weights_of(*model);
      MixedPrecision amp(*model, {.precision = precision, .optimizer = SGD{.lr = 1}});
      for (const Texts& texts : {Texts(2), Texts(5)}) {
        amp.backward([&] {
          return cached ? model->loss(texts.batch, kChunks) : uncached_chunks(*model, texts);
        });
      }
      const StepResult step = amp.step();
      return std::tuple(step, weights_of(*model) - start, torch::rand(4));
    };
    const auto [step, update, next_random] = train(true);
    const auto [plain_step, plain_update, plain_next_random] = train(false);
    EXPECT_TRUE(step.applied);
    EXPECT_EQ(step.loss, plain_step.loss);
    // Only the order of the fp32 sums over the 17 chunks differs.
    EXPECT_LT(relative_error(update, plain_update), tolerance(Precision::fp32, 17));
    EXPECT_TRUE(next_random.equal(plain_next_random));
  }
}

TEST(GradientCache, SkipsAnOverflowAndNamesTheLayerOfANonFiniteLoss) {
  const auto model = small_retriever(0.1);
  const Texts texts(3);
  const auto step = [&](MixedPrecision& amp) {
    amp.backward([&] { return model->loss(texts.batch, kChunks); });
    return amp.step();
  };
  const MixedPrecisionOptions plain{.precision = Precision::fp16,
                                    .loss_scaler = {.initial_scale = 0x1p24},
                                    .range_scaling = false};
  const at::Tensor start = weights_of(*model);
  {
    MixedPrecision amp(*model, plain);
    EXPECT_EQ(step(amp).skip_reason, SkipReason::overflow);
    EXPECT_EQ(amp.loss_scale(), 0x1p23);
    EXPECT_TRUE(weights_of(*model).equal(start));
  }
  parameter_of(*model, "encoder.layer.1.intermediate.dense.weight").mul_(1e6);
  MixedPrecision amp(*model, plain);
  EXPECT_THAT(
      [&] {
        for (int i = 0; i < 8; ++i) step(amp);
      },
      testing::ThrowsMessage<NumericalError>(HasSubstr("encoder.layer.1.intermediate.dense")));
}

TEST(GradientCache, HoldsTheActivationsOfOneChunk) {
  const auto model = small_retriever(0.1);
  // The most bytes of the layers' inputs that are alive at once, in the forward and backward pass.
  const auto peak = [&](const std::function<at::Tensor()>& forward) {
    std::vector<c10::weak_intrusive_ptr<at::StorageImpl>> inputs;
    size_t most = 0;
    const LayerWatch watch([&](const LayerCall& call) {
      if (!call.input.data.defined() || call.input.data.scalar_type() != at::kHalf) return;
      inputs.push_back(call.input.data.storage().getWeakStorageImpl());
      size_t alive = 0;
      for (const auto& input : inputs) {
        if (const auto storage = input.lock()) alive += storage->nbytes();
      }
      most = std::max(most, alive);
    });
    MixedPrecision(*model, {.precision = Precision::fp16}).backward(forward);
    return most;
  };
  const Texts texts(16);  // Any four in a row have the same number of tokens.
  const Batch chunk = Batch::pack(std::span(texts.passages).first(4));
  const size_t one_chunk = peak([&] { return model->forward(chunk).sum(); });
  EXPECT_GT(one_chunk, 0);
  EXPECT_EQ(peak([&] { return model->loss(texts.batch, GradientCache{4, 4}).sum; }), one_chunk);
  EXPECT_EQ(peak([&] { return model->loss(texts.batch).sum; }), 12 * one_chunk);
}

TEST(GradientCache, RefusesABackwardPassThatWouldDiffer) {
  const auto model = small_retriever(0.1);
  const auto loss = [&] { return model->loss(Texts(2).batch, kChunks).sum; };
  EXPECT_THAT([&] { torch::autograd::grad({loss()}, {model->parameters().front()}); },
              rejects("without inputs"));
  const at::Tensor before_edit = loss();
  parameter_of(*model, "embeddings.LayerNorm.bias").add_(1);
  EXPECT_THAT([&] { before_edit.backward(); },
              testing::ThrowsMessage<c10::Error>(HasSubstr("inplace")));
  const at::Tensor before_eval = loss();
  model->eval();
  EXPECT_THAT([&] { before_eval.backward(); }, rejects("eval()"));
}

TEST(SearchPassages, EqualsAStableSortAcrossBlocks) {
  torch::manual_seed(0);
  // Small integers make the scores exact, and ties common.
  for (const auto& [count, size] : {std::pair(3, 9000), std::pair(300, 7)}) {
    const at::Tensor queries = torch::randint(-3, 4, {count, 5}, at::kFloat);
    const at::Tensor passages = torch::randint(-3, 4, {size, 5}, at::kFloat);
    const auto [scores, rows] = queries.mm(passages.t()).sort(/*stable=*/true, 1, true);
    const std::vector<Hits> hits = search_passages(queries, passages, 100);
    ASSERT_EQ(std::ssize(hits), count);
    for (int i = 0; i < count; ++i) {
      EXPECT_TRUE(torch::tensor(hits[i].rows).equal(rows[i].slice(0, 0, 100)));
      EXPECT_TRUE(torch::tensor(hits[i].scores).equal(scores[i].slice(0, 0, 100)));
    }
  }
  const at::Tensor ones = torch::ones({2, 3});
  EXPECT_THROW(search_passages(ones, ones * std::numeric_limits<double>::infinity(), 1),
               NumericalError);
  EXPECT_THAT([&] { search_passages(ones, ones.t(), 1); }, rejects("one width", "[3, 2]"));
}

}  // namespace
}  // namespace mezzo::test::retriever
