// Regression, multi-label and hierarchical models. The oracle is a second copy of the weights in
// fp64, under stock LibTorch layers and losses.

#include <torch/nn/functional/loss.h>
#include <torch/nn/modules/transformerlayer.h>

#include <cmath>
#include <format>
#include <memory>
#include <string>
#include <vector>

#include "mezzo/amp/mixed_precision.h"
#include "mezzo/models/hierarchical_classifier.h"
#include "mezzo/models/sequence_classifier.h"
#include "models/fixtures.h"
#include "support/log_capture.h"
#include "support/tensors.h"

namespace mezzo::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// In one layer's forward pass.
constexpr int64_t kClassifierLayerRoundings = 16;

const std::vector<std::vector<int64_t>> kLabelSets{{0, 2}, {}, {1}, {0, 1, 2}};

// For four records.
at::Tensor labels_for_problem(ProblemType problem) {
  if (problem == ProblemType::regression) return torch::tensor({0.5, -3.0, 4.0, 2.25});
  if (problem == ProblemType::multi_label) return multi_hot(kLabelSets, 3);
  return torch::tensor({2, 0, 1, 2});
}

// The mean, as Transformers takes it.
at::Tensor stock_problem_loss(ProblemType problem, const at::Tensor& logits) {
  namespace functional = torch::nn::functional;
  const at::Tensor labels = labels_for_problem(problem);
  if (problem == ProblemType::single_label) return functional::cross_entropy(logits, labels);
  if (problem == ProblemType::regression) {
    return functional::mse_loss(logits.squeeze(1), labels.to(at::kDouble));
  }
  return functional::binary_cross_entropy_with_logits(
      logits, torch::tensor({{1, 0, 1}, {0, 0, 0}, {0, 1, 0}, {1, 1, 1}}).to(at::kDouble));
}

// Of 3, 1, 5 and 2 paragraphs.
std::vector<Document> four_documents() {
  std::vector<Document> documents;
  int32_t next = 0;
  for (const int paragraphs : {3, 1, 5, 2}) {
    for (Encoding& paragraph :
         documents.emplace_back(std::vector<Encoding>(paragraphs)).paragraphs) {
      paragraph.ids.resize(2 + next % 7);
      for (int32_t& id : paragraph.ids) id = 1 + 17 * ++next % 59;
    }
  }
  return documents;
}

// Backward on both mean losses must leave the same gradients.
void expect_same_training(const torch::nn::Module& model, const Loss& loss,
                          const torch::nn::Module& oracle, const at::Tensor& exact_loss,
                          double limit) {
  const at::Tensor mean = loss.sum / loss.count;
  EXPECT_LT(relative_error(mean, exact_loss), limit);
  mean.backward();
  exact_loss.backward();
  const auto exact = oracle.named_parameters();
  for (const auto& parameter : model.named_parameters()) {
    const std::string& name = parameter.key();
    ASSERT_EQ(parameter->grad().defined(), exact[name].grad().defined()) << name;
    if (!parameter->grad().defined()) continue;
    // Softmax ignores a bias of the keys, so its gradient is rounding noise.
    const std::string yardstick =
        name.ends_with("key.bias") ? name.substr(0, name.rfind("key")) + "query.bias" : name;
    const at::Tensor error = (parameter->grad() - exact[name].grad()).norm();
    EXPECT_LT((error / exact[yardstick].grad().norm()).item<double>(), limit) << name;
  }
}

// Fresh upper layers are nearly the identity, which would hide a fault in them.
std::shared_ptr<HierarchicalClassifier> rough_hierarchy(const std::string& encoder,
                                                        ProblemType problem) {
  torch::manual_seed(1);
  auto model = HierarchicalClassifier::from_pretrained(fixture(encoder),
                                                       {.head = {.problem_type = problem}});
  for (const auto& parameter : model->named_parameters()) {
    if (parameter.key().starts_with("document_")) {
      parameter->detach().add_(torch::randn_like(*parameter), 0.1);
    }
  }
  return model;
}

// A document at a time, for the fixture bert_gelu.
at::Tensor stock_hierarchy_logits(const HierarchicalClassifier& oracle,
                                  const std::vector<Document>& documents) {
  const auto weights = oracle.named_parameters();
  const auto share = [&](auto& layer, const std::string& name) {
    layer->weight = weights[name + ".weight"];
    layer->bias = weights[name + ".bias"];
  };
  const auto norm = [&](const std::string& name) {
    torch::nn::LayerNorm layer(torch::nn::LayerNormOptions({39}).eps(1e-12));
    share(layer, name);
    return layer;
  };
  std::vector<torch::nn::TransformerEncoderLayer> layers;
  for (const std::string name : {"document_encoder.layer.0.", "document_encoder.layer.1."}) {
    auto& layer = layers.emplace_back(
        torch::nn::TransformerEncoderLayerOptions(39, 3).dim_feedforward(53).dropout(0).activation(
            torch::kGELU));
    const auto joined = [&](const char* kind) {
      const auto part = [&](const char* role) {
        return weights[std::format("{}attention.self.{}.{}", name, role, kind)];
      };
      return torch::cat({part("query"), part("key"), part("value")});
    };
    layer->self_attn->in_proj_weight = joined("weight");
    layer->self_attn->in_proj_bias = joined("bias");
    share(layer->self_attn->out_proj, name + "attention.output.dense");
    share(layer->linear1, name + "intermediate.dense");
    share(layer->linear2, name + "output.dense");
    layer->norm1 = norm(name + "attention.output.LayerNorm");
    layer->norm2 = norm(name + "output.LayerNorm");
  }

  std::vector<at::Tensor> pooled;
  for (const Document& document : documents) {
    std::vector<at::Tensor> firsts;
    firsts.reserve(document.paragraphs.size());
    for (const Encoding& paragraph : document.paragraphs) {
      firsts.push_back(oracle.encoder().forward(Batch::pack({&paragraph, 1}))[0]);
    }
    const at::Tensor& positions = weights["document_encoder.position_embeddings.weight"];
    at::Tensor x = (torch::stack(firsts) + positions.slice(0, 0, std::ssize(firsts))).unsqueeze(1);
    for (auto& layer : layers) x = layer(x);
    pooled.push_back(std::get<0>(norm("document_encoder.LayerNorm")(x).squeeze(1).max(0)));
  }
  return torch::linear(torch::stack(pooled), weights["document_classifier.weight"],
                       weights["document_classifier.bias"]);
}

class ClassifierParity : public testing::TestWithParam<Precision> {};

TEST_P(ClassifierParity, RegressionAndMultiLabel) {
  for (const ProblemType problem : {ProblemType::regression, ProblemType::multi_label}) {
    const auto load = [&] {
      torch::manual_seed(1);
      return SequenceClassifier::from_pretrained(fixture("bert_gelu"), {.problem_type = problem});
    };
    std::vector<Encoding> texts = four_documents()[2].paragraphs;
    texts.pop_back();
    const Batch batch = Batch::pack(texts, labels_for_problem(problem));
    const auto oracle = load();
    oracle->to(at::kDouble);
    const auto weights = oracle->named_parameters();
    const at::Tensor exact = torch::linear(
        oracle->encoder().pooled(batch), weights["classifier.weight"], weights["classifier.bias"]);

    const auto model = load();
    const Loss loss = [&] {
      const Autocast autocast(GetParam());
      return model->loss(batch);
    }();
    EXPECT_EQ(loss.count, exact.numel());
    expect_same_training(*model, loss, *oracle, stock_problem_loss(problem, exact),
                         tolerance(GetParam(), 4 * kClassifierLayerRoundings));
  }
}

TEST_P(ClassifierParity, Hierarchical) {
  const double forward_limit = tolerance(GetParam(), 4 * kClassifierLayerRoundings);
  // An error of e moves about that share of the maxima to another paragraph, and each is a whole
  // term of the gradient: an error of sqrt(e). In fp32 a model this small has no such moves.
  const double limit = std::hypot(tolerance(GetParam(), 8 * kClassifierLayerRoundings),
                                  GetParam() == Precision::fp32 ? 0 : std::sqrt(forward_limit));
  const std::vector<Document> documents = four_documents();
  for (const ProblemType problem :
       {ProblemType::single_label, ProblemType::multi_label, ProblemType::regression}) {
    const auto oracle = rough_hierarchy("bert_gelu", problem);
    oracle->to(at::kDouble);
    const at::Tensor exact = stock_hierarchy_logits(*oracle, documents);

    const auto model = rough_hierarchy("bert_gelu", problem);
    const DocumentBatch batch = DocumentBatch::pack(documents, labels_for_problem(problem));
    const Loss loss = [&] {
      const Autocast autocast(GetParam());
      EXPECT_LT(relative_error(model->forward(batch), exact), forward_limit);
      return model->loss(batch);
    }();
    expect_same_training(*model, loss, *oracle, stock_problem_loss(problem, exact), limit);
  }
}

INSTANTIATE_TEST_SUITE_P(, ClassifierParity,
                         testing::Values(Precision::fp32, Precision::fp16, Precision::bf16),
                         [](const auto& test) { return std::string(to_string(test.param)); });

class HierarchyOver : public testing::TestWithParam<std::string> {
 public:
  const std::vector<Document> documents = four_documents();
  const DocumentBatch batch =
      DocumentBatch::pack(documents, labels_for_problem(ProblemType::multi_label));
  const std::shared_ptr<HierarchicalClassifier> model =
      rough_hierarchy(GetParam(), ProblemType::multi_label);
};

TEST_P(HierarchyOver, ADocumentDoesNotDependOnItsBatch) {
  std::vector<at::Tensor> alone;
  alone.reserve(documents.size());
  for (const Document& document : documents) {
    alone.push_back(model->forward(DocumentBatch::pack({&document, 1})));
  }
  EXPECT_LT(relative_error(model->forward(batch), torch::cat(alone)),
            tolerance(Precision::fp32, 6 * kClassifierLayerRoundings));
}

TEST_P(HierarchyOver, SavesAModelAndAnEncoderThatLoadTheSame) {
  const TempDir folder;
  model->save_pretrained(folder.path());
  const auto loaded = HierarchicalClassifier::from_pretrained(
      folder.path(), {.head = {.require_head = true, .problem_type = ProblemType::multi_label}});
  EXPECT_TRUE(loaded->forward(batch).equal(model->forward(batch)));
  EXPECT_TRUE(Encoder::from_pretrained(folder.path())
                  ->first_states(batch.paragraphs)
                  .equal(model->encoder().first_states(batch.paragraphs)));
}

INSTANTIATE_TEST_SUITE_P(, HierarchyOver,
                         testing::Values("bert_gelu", "mobilebert", "funnel", "t5_gated"),
                         [](const auto& test) { return test.param; });

TEST(Hierarchy, TrainingAndEvaluationShareOneFp16Path) {
  const auto model = rough_hierarchy("bert_gelu", ProblemType::multi_label);
  const auto batch =
      DocumentBatch::pack(four_documents(), labels_for_problem(ProblemType::multi_label));
  MixedPrecision amp(*model, {.precision = Precision::fp16, .optimizer = AdamW{.lr = 1e-3}});
  const auto evaluate = [&] { return amp.evaluate([&] { return model->loss(batch).sum; }); };
  const at::Tensor before = evaluate();
  EXPECT_FALSE(before.equal(model->loss(batch).sum));  // That one is fp32.
  amp.backward([&] {
    Loss loss = model->loss(batch);
    EXPECT_TRUE(loss.sum.equal(before));
    return loss;
  });
  EXPECT_TRUE(amp.step().applied);
  EXPECT_LT(evaluate().item<double>(), before.item<double>());
}

TEST(Hierarchy, PositionsStartAsSinusoidsAndGrowOnRequest) {
  const auto positions = [](const auto& model) {
    return model->named_parameters()["document_encoder.position_embeddings.weight"].detach();
  };
  const auto small =
      HierarchicalClassifier::from_pretrained(fixture("bert_gelu"), {.max_segments = 2});
  EXPECT_FLOAT_EQ(positions(small)[0][0].item<float>(), std::sin(1.0));
  EXPECT_FLOAT_EQ(positions(small)[1][3].item<float>(), std::cos(2 / std::pow(1e4, 6 / 39.0)));
  EXPECT_THAT([&] { small->forward(DocumentBatch::pack(four_documents())); },
              rejects("5 paragraphs", "at most 2"));

  positions(small).fill_(7);
  const TempDir folder;
  small->save_pretrained(folder.path());
  EXPECT_EQ(HierarchicalClassifier::from_pretrained(folder.path())->max_segments(), 2);
  HierarchicalOptions more{.max_segments = 5};
  const auto grown = HierarchicalClassifier::from_pretrained(folder.path(), more);
  EXPECT_TRUE(positions(grown).slice(0, 0, 2).equal(positions(small)));
  EXPECT_FLOAT_EQ(positions(grown)[4][0].item<float>(), std::sin(5.0));
  grown->loss(DocumentBatch::pack(four_documents(), torch::tensor({0, 1, 2, 0}))).sum.backward();
  more.head.require_head = true;
  EXPECT_THAT([&] { HierarchicalClassifier::from_pretrained(folder.path(), more); },
              rejects("positions for 2 paragraphs"));
}

TEST(Hierarchy, IsNotTakenForAFlatModelNorTheReverse) {
  const TempDir folder;
  rough_hierarchy("t5", ProblemType::single_label)->save_pretrained(folder.path());
  const ClassifierOptions head{.require_head = true};
  EXPECT_THAT([&] { SequenceClassifier::from_pretrained(folder.path(), head); },
              rejects("is a hierarchical model"));
  EXPECT_THAT([&] { HierarchicalClassifier::from_pretrained(fixture("bert_gelu"), {head}); },
              rejects("not trained as a hierarchical model"));
  EXPECT_THAT([] { DocumentBatch::pack(std::vector<Document>(1)); }, rejects("no paragraph"));
}

TEST(ProblemTypes, AHeadForAnotherIsRefusedOrStartsFresh) {
  const LogCapture log;
  EditedCopy copy("bert_gelu");
  const auto head = [&](ProblemType problem, bool required) {
    const ClassifierOptions options{.require_head = required, .problem_type = problem};
    return SequenceClassifier::from_pretrained(copy.write(), options)
        ->named_parameters()["classifier.weight"];
  };
  const at::Tensor& trained = copy.weights.at("classifier.weight");
  EXPECT_THAT([&] { head(ProblemType::regression, true); }, rejects("one output"));
  EXPECT_TRUE(head(ProblemType::multi_label, true).equal(trained));
  EXPECT_THAT(log.text(), HasSubstr("no problem_type"));

  copy.config["problem_type"] = "multi_label_classification";
  EXPECT_TRUE(head(ProblemType::multi_label, false).equal(trained));
  EXPECT_THAT([&] { head(ProblemType::single_label, true); }, rejects("problem_type"));
  EXPECT_FALSE(head(ProblemType::single_label, false).equal(trained));
  EXPECT_THAT(log.text(), HasSubstr("trained for multi_label_classification, so it starts fresh"));
}

TEST(Heads, TakeAnOrderOrStartFreshOnRequest) {
  const LogCapture log;
  EditedCopy copy("bert_gelu");
  copy.config["id2label"] = {{"0", "0"}, {"1", "1"}, {"2", "2"}};
  const at::Tensor& trained = copy.weights.at("classifier.weight");
  const auto head = [&](const ClassifierOptions& options) {
    return SequenceClassifier::from_pretrained(copy.write(), options)
        ->named_parameters()["classifier.weight"];
  };
  EXPECT_TRUE(head({.labels = {"2", "1", "0"}}).equal(trained));
  EXPECT_TRUE(head({.labels = {"2", "1", "0"}, .keep_order = true}).equal(trained.flip(0)));
  EXPECT_FALSE(head({.new_head = true}).equal(trained));
  EXPECT_THAT([&] { head({.require_head = true, .new_head = true}); }, rejects("exclude"));
}

TEST(Heads, KeepTheirRowsAmongTenThousandNewClasses) {
  constexpr int64_t kClasses = 10'000;
  const LogCapture log;
  EditedCopy copy("bert_gelu");
  std::vector<std::string> labels;
  for (int64_t id = 0; id < kClasses; ++id) {
    copy.config["id2label"][std::to_string(id)] = std::format("Cafe\u0301 {}", id);
    labels.push_back(std::format("caf\u00E9\u00A0{}", id + (kClasses / 2)));
  }
  const at::Tensor trained = copy.weights["classifier.weight"] = torch::randn({kClasses, 39});
  copy.weights["classifier.bias"] = torch::zeros({kClasses});
  const at::Tensor head = SequenceClassifier::from_pretrained(copy.write(), {.labels = labels})
                              ->named_parameters()["classifier.weight"];
  EXPECT_TRUE(head.slice(0, 0, kClasses / 2).equal(trained.slice(0, kClasses / 2)));
  EXPECT_LT(head.slice(0, kClasses / 2).std().item<double>(), 0.05);
}

TEST(ProblemTypes, AFreshMultiLabelHeadStartsAtTheLabelsOdds) {
  const LogCapture log;
  const std::vector<std::vector<std::string>> sets{{"a", "b", "b"}, {"a"}, {"a"}};
  ClassifierOptions options{.labels = {"b", "c", "a", "d"},
                            .problem_type = ProblemType::multi_label,
                            .label_shares = label_shares(sets)};
  const at::Tensor expected = torch::tensor({1.0 / 3, 1.0, 3.0, 1.0}).log();
  const auto output_bias = [](const auto& model) { return model->parameters().back(); };
  const TempDir trained;
  for (const char* name : {"bert_gelu", "funnel_base"}) {
    const auto model = SequenceClassifier::from_pretrained(fixture(name), options);
    EXPECT_TRUE(output_bias(model).allclose(expected)) << name;
    output_bias(model).detach().fill_(7);
    model->save_pretrained(trained.path());
    EXPECT_TRUE(output_bias(SequenceClassifier::from_pretrained(trained.path(), options))
                    .equal(output_bias(model)));
  }
  EXPECT_TRUE(output_bias(HierarchicalClassifier::from_pretrained(fixture("bert_gelu"), {options}))
                  .allclose(expected));

  const auto load = [&] { SequenceClassifier::from_pretrained(fixture("bert_gelu"), options); };
  options.label_shares = {{"a", 1}};
  EXPECT_THAT(load, rejects("'a'", "below 1"));
  options.label_shares = {{"z", 0.5}};
  EXPECT_THAT(load, rejects("'z'", "not one of the classes"));
}

TEST(ProblemTypes, LabelsOfAnotherFormAreRefused) {
  const auto loss_of = [](ProblemType problem, const at::Tensor& labels) {
    return [=] {
      SequenceClassifier::from_pretrained(fixture("bert_gelu"), {.problem_type = problem})
          ->loss(Batch::pack(four_documents()[0].paragraphs, labels));
    };
  };
  // With three texts and three classes, this one would broadcast.
  EXPECT_THAT(loss_of(ProblemType::multi_label, torch::ones({3})), rejects("[3, 3]"));
  EXPECT_THAT(loss_of(ProblemType::multi_label, torch::full({3, 3}, -100)), rejects("0 to 1"));
  EXPECT_THAT(loss_of(ProblemType::regression, torch::ones({1})), rejects("[3]"));
  EXPECT_THAT(loss_of(ProblemType::regression, torch::full({3}, NAN)), rejects("finite"));
  EXPECT_THAT([] { multi_hot(kLabelSets, 2); }, rejects("label 2"));
}

TEST(ProblemTypes, AClassIsPredictedAboveALogitOfZero) {
  EXPECT_THAT(positive_classes(torch::tensor({{0.0, 1e-6, -2.0, 3.0}, {-1.0, -1.0, -1.0, 0.0}})),
              ElementsAre(ElementsAre(1, 3), ElementsAre()));
}

}  // namespace
}  // namespace mezzo::test
