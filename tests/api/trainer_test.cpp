// The Trainer, on a user's module and on one of Mezzo's tasks.

#include <csignal>
#include <filesystem>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "mezzo/mezzo.h"
#include "support/files.h"
#include "support/log_capture.h"

namespace mezzo::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

// Stock layers with dropout and buffers, on a batch that is no mezzo::Batch.
struct Regressor : torch::nn::Module {
  at::Tensor forward(const at::Tensor& x) {
    return output(torch::dropout(norm(hidden(x)).tanh(), 0.1, is_training())).squeeze(1);
  }

  Linear hidden = register_module("hidden", Linear(2, 8));
  torch::nn::BatchNorm1d norm = register_module("norm", torch::nn::BatchNorm1d(8));
  Linear output = register_module("output", Linear(8, 1));
};

// No record is stored: each follows from its number.
at::Tensor points_at(Rows rows) {
  const at::Tensor angle = torch::tensor(std::vector(rows.begin(), rows.end())).to(at::kFloat);
  return torch::stack({angle.sin(), angle.cos()}, 1);
}

class OwnTask : public testing::Test {
 public:
  // A fresh model, with the same first weights each time.
  Objective<at::Tensor> objective() {
    torch::manual_seed(0);
    model = std::make_shared<Regressor>();
    const auto loss = [this](const at::Tensor& x) {
      return Loss{(model->forward(x) - x.sum(1)).square().sum(), x.size(0)};
    };
    return {.train = {40, points_at}, .validation = {10, points_at}, .loss = loss};
  }

  std::shared_ptr<Task> task() {
    const Objective<at::Tensor> chosen = objective();
    return make_task(model, chosen);
  }

  TrainerOptions options(const std::string& name) const {
    return {.output_dir = folder.path() / name,
            .precision = Precision::fp16,
            .optimizer = AdamW{.lr = 0.05},
            .max_steps = 12,
            .per_device_train_batch_size = 4,
            .per_device_eval_batch_size = 4,
            .gradient_accumulation_steps = 2,
            .save_steps = 5};
  }

  std::string read(const std::string& name) const { return read_file(folder.path() / name); }

  TempDir folder;
  LogCapture log;
  std::shared_ptr<Regressor> model;
};

TEST_F(OwnTask, TrainsEvaluatesAndReports) {
  Objective<at::Tensor> scored = objective();
  scored.score = [loss = scored.loss](const at::Tensor& x) {
    return Scores{loss(x), {{"sine", x.select(1, 0).mean().item<double>()}}};
  };
  std::vector<std::string> events;
  TrainerOptions chosen = options("out");
  chosen.eval_strategy = Strategy::epoch;
  Trainer trainer(
      make_task(model, scored), chosen,
      {.on_evaluation = [&](int64_t step,
                            const Metrics&) { events.push_back(std::to_string(step)); },
       .on_checkpoint =
           [&](const std::filesystem::path& saved) { events.push_back(saved.filename()); }});
  const double before = trainer.evaluate().metrics.at("loss");
  const TrainingResult result = trainer.fit();

  EXPECT_EQ(result.applied_steps, 12);
  const Metrics metrics = result.evaluation.value_or(Evaluation{}).metrics;
  EXPECT_LT(metrics.at("loss"), before / 4);
  // Batches of 4, 4 and 2 weigh by their sizes.
  EXPECT_NEAR(metrics.at("sine"), torch::arange(10.0).sin().mean().item<double>(), 1e-6);
  EXPECT_THAT(events, AllOf(testing::Contains("checkpoint-5"), testing::Contains("12")));
  EXPECT_EQ(events.back(), "checkpoint-12");
  EXPECT_THAT(read("out/report.html"), AllOf(HasSubstr("hidden"), HasSubstr("sine")));
  EXPECT_EQ(nlohmann::json::parse(read("out/run.json"))["settings"]["optimizer.lr"], 0.05);
  EXPECT_TRUE(load_tensors(folder.path() / "out/model.safetensors")
                  .at("norm.running_mean")
                  .equal(model->norm->running_mean));
  EXPECT_THAT([&] { trainer.fit(); }, ThrowsMessage<InputError>(HasSubstr("fits once")));
}

TEST_F(OwnTask, ResumesBitForBitAfterASignalWithAnyOptimizer) {
  for (const std::string name : {"lamb", "stock"}) {
    const auto fit = [&](const std::string& output, const Callbacks& callbacks) {
      const std::shared_ptr<Task> own = task();
      TrainerOptions chosen = options(output);
      chosen.resume_from_checkpoint = latest_checkpoint(chosen.output_dir);
      chosen.optimizer = LAMB{.lr = 0.05};
      if (name == "stock") {
        chosen.optimizer = std::make_shared<torch::optim::RMSprop>(model->parameters());
      }
      Trainer(own, chosen, callbacks).fit();
    };
    fit(name + "-whole", {});
    const auto interrupt = [](int64_t step, const StepResult&) {
      if (step == 7) std::raise(SIGTERM);
    };
    EXPECT_THAT([&] { fit(name, {.on_step = interrupt}); },
                ThrowsMessage<Interrupted>(HasSubstr("resume_from_checkpoint=latest_checkpoint")));
    EXPECT_EQ(latest_checkpoint(folder.path() / name).filename(), "checkpoint-7");
    fit(name, {});
    EXPECT_TRUE(read(name + "/model.safetensors") == read(name + "-whole/model.safetensors"))
        << name;
  }
}

TEST_F(OwnTask, DoesNotResumeOnOtherData) {
  Trainer(task(), options("out")).fit();
  Objective<at::Tensor> other = objective();
  other.train = {41, points_at, "v2"};
  TrainerOptions chosen = options("out");
  chosen.resume_from_checkpoint = folder.path() / "out/checkpoint-5";
  EXPECT_THAT([&] { Trainer(make_task(model, other), chosen).fit(); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("train.size was 40 and is now 41"),
                                              HasSubstr("train.version was not set"))));
}

// Its scores are scripted, and it saves in a format of its own.
class Scripted : public ObjectiveTask<at::Tensor> {
 public:
  using ObjectiveTask::ObjectiveTask;

  Metrics evaluate(EvaluationPass& /*pass*/) override {
    weights.push_back(model().parameters().front().detach().clone());
    return {{"loss", std::abs(static_cast<double>(weights.size()) - 3)}};
  }

  void save(const std::filesystem::path& folder) override {
    torch::save(model().parameters().front(), folder / "own.pt");
  }

  void load(const std::filesystem::path& folder) override {
    at::Tensor saved;
    torch::load(saved, folder / "own.pt");
    model().parameters().front().detach().copy_(saved.detach());
  }

  std::vector<at::Tensor> weights;  // At each evaluation, the rehearsal first.
};

TEST_F(OwnTask, StopsEarlyAndEndsWithTheBestModel) {
  const Objective<at::Tensor> chosen_objective = objective();
  const auto scripted = std::make_shared<Scripted>(model, chosen_objective);
  TrainerOptions chosen = options("out");
  chosen.eval_strategy = Strategy::steps;
  chosen.eval_steps = chosen.save_steps = 1;
  chosen.save_total_limit = 1;
  chosen.load_best_model_at_end = true;
  chosen.early_stopping_patience = 2;
  EXPECT_EQ(Trainer(scripted, chosen).fit().applied_steps, 4);
  EXPECT_TRUE(model->parameters().front().equal(scripted->weights[2]));
  EXPECT_FALSE(scripted->weights[2].equal(scripted->weights.back()));
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "out/checkpoint-3"));
}

TEST_F(OwnTask, StopsWhenACallbackAsks) {
  Trainer trainer(task(), options("out"), {.on_step = [&](int64_t step, const StepResult&) {
                    if (step == 3) trainer.stop();
                  }});
  EXPECT_EQ(trainer.fit().applied_steps, 3);
  EXPECT_THAT(log.text(), HasSubstr("at step 3 of 12, as the program asked"));
  EXPECT_EQ(latest_checkpoint(folder.path() / "out").filename(), "checkpoint-3");
}

TEST_F(OwnTask, AFailureNamesItsLayerAndLeavesAReport) {
  const std::shared_ptr<Task> own = task();
  model->hidden->weight.detach().mul_(1e6);
  TrainerOptions chosen = options("out");
  chosen.range_scaling = false;
  const std::vector<at::Tensor> before{model->hidden->weight.clone(),
                                       model->norm->running_var.clone()};
  const PrecisionCheck check = Trainer(own, chosen).check();
  EXPECT_THAT(check.verdict(), AllOf(HasSubstr("'hidden'"), HasSubstr("or precision=fp16")));
  EXPECT_TRUE(before[0].equal(model->hidden->weight) && before[1].equal(model->norm->running_var));
  EXPECT_THAT(
      [&] { Trainer(own, chosen).fit(); },
      ThrowsMessage<NumericalError>(AllOf(HasSubstr("'hidden'"), HasSubstr("range_scaling=true"))));
  EXPECT_THAT(read("out/report.html"), HasSubstr("hidden"));
}

TEST_F(OwnTask, ErrorsNameOptionsAndNotFlags) {
  const auto refusal = [&](const TrainerOptions& chosen) -> std::string {
    try {
      Trainer(task(), chosen).fit();
    } catch (const InputError& error) {
      return error.what();
    }
    return "";
  };
  const std::filesystem::path out = folder.path() / "out";
  EXPECT_EQ(refusal({}), "output_dir is required");
  EXPECT_THAT(refusal({.per_device_train_batch_size = 0}),
              testing::StartsWith("per_device_train_batch_size needs"));
  EXPECT_THAT(refusal({.load_best_model_at_end = true}), HasSubstr("Pass eval_strategy=steps"));
  EXPECT_THAT(refusal({.output_dir = out, .device = "cuda:x"}),
              testing::StartsWith("device needs cpu"));
  EXPECT_THAT(refusal({.output_dir = out, .group_by_length = true}), HasSubstr("Task::length"));
  EXPECT_EQ(refusal(options("out")), "");
  EXPECT_THAT(refusal(options("out")),
              AllOf(HasSubstr("pass overwrite_output_dir"), Not(HasSubstr("--"))));
  const auto table = folder.write("a.csv", "one,two,label\na b c,d e f,x\ng h i,j k l,y\n");
  EXPECT_THAT(
      [&] { read_labelled_texts(table, {.text = "@max_steps"}); },
      ThrowsMessage<InputError>(AllOf(HasSubstr("@max_steps"), HasSubstr("columns.text=one"))));
}

TEST(MezzosTask, TrainsKeepsItsBestModelAndPredicts) {
  const TempDir folder;
  const LogCapture log;
  const std::filesystem::path texts = fixture("examples/texts.csv");
  // The worst model counts as the best, so it is the first.
  Trainer trainer({.task = "classification",
                   .model_name_or_path = fixture("distilbert"),
                   .train_file = texts,
                   .validation_file = texts,
                   .max_seq_length = 16},
                  {.output_dir = folder.path(),
                   .precision = Precision::fp32,
                   .optimizer = AdamW{.lr = 5e-3},
                   .max_steps = 20,
                   .eval_strategy = Strategy::steps,
                   .eval_steps = 5,
                   .load_best_model_at_end = true,
                   .greater_is_better = true});
  const Evaluation best = trainer.fit().evaluation.value_or(Evaluation{});
  EXPECT_THAT(log.text(), HasSubstr("the best, of step 5"));
  EXPECT_EQ(trainer.evaluate().json, best.json);

  std::ostringstream lines;
  Trainer({.model_name_or_path = folder.path(), .test_file = texts}).predict(lines);
  EXPECT_EQ(std::ranges::count(lines.str(), '\n'), 6);
  EXPECT_THAT(
      [&] {
        Trainer({.model_name_or_path = folder.path(), .test_file = texts, .num_beams = 4})
            .predict(lines);
      },
      ThrowsMessage<InputError>(HasSubstr("num_beams is not an option of task=classification")));
}

}  // namespace
}  // namespace mezzo::test
