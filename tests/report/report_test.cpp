#include "report/report.h"

#include <gmock/gmock.h>

#include <format>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mezzo/core/errors.h"
#include "report/axis.h"
#include "report/html.h"
#include "report/numbers.h"
#include "report/run.h"
#include "report/series.h"
#include "support/files.h"

namespace mezzo::report {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::string page_of(const test::TempDir& folder) {
  return test::read_file(write_report(folder.path()));
}

int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

std::vector<std::string> labels_of(const Axis& axis) {
  std::vector<std::string> labels;
  for (const Axis::Tick& tick : axis.ticks()) labels.push_back(tick.label);
  return labels;
}

std::string applied_step(int step, double loss, double grad_norm = 1) {
  return std::format(R"({{"step":{},"loss":{},"grad_norm":{},"learning_rate":5e-5,)"
                     R"("loss_scale":1024,"tokens":100,"seconds":{}}})"
                     "\n",
                     step, loss, grad_norm, step);
}

std::string skipped_step(int step, std::string_view cause, std::string_view parameter = "") {
  return std::format(R"({{"step":{},"loss":null,"grad_norm":null,"loss_scale":2048,)"
                     R"("skipped":"{}","overflow_in":"{}"}})"
                     "\n",
                     step, cause, parameter);
}

std::string range(std::string_view largest, double low = 1e-3, double underflow = 0) {
  return std::format(R"({{"largest":{},"median":{},"low":{},"underflow":{}}})", largest, 10 * low,
                     low, underflow);
}

std::string survey(std::string_view activation, std::string_view gradient, double loss_scale,
                   std::string_view name = "dense") {
  return std::format(R"([{{"step":0,"loss_scale":{},"layers":[)"
                     R"({{"name":"{}","activation":{},"gradient":{}}}]}}])",
                     loss_scale, name, activation, gradient);
}

auto has_no_nan_or_infinity() {
  return Not(ContainsRegex("[^a-z](nan|inf)[^a-z]"));
}

TEST(Html, EscapesTextButNotHtml) {
  const Html inner = Html::of("<b>{}</b>", "<&\"'>{}");
  EXPECT_EQ(Html::of("<p>{}{}</p>", inner, "é\n").markup(),
            "<p><b>&lt;&amp;&quot;&#39;&gt;{}</b>é\n</p>");
}

TEST(Html, ReplacesBadUtf8AndControlCharacters) {
  EXPECT_EQ(Html("x\xFFy\x1Bz\xC3<").markup(), "x\uFFFDy\uFFFDz\uFFFD&lt;");
}

TEST(Numbers, AreShortAndNeverNanOrInfinite) {
  EXPECT_EQ(number(0.693147), "0.6931");
  EXPECT_EQ(number(-65536), "-65,536");
  EXPECT_EQ(number(999.7, 3), "1,000");
  EXPECT_EQ(number(5e-5), "5e-5");
  EXPECT_EQ(number(1.25e300), "1.25e300");
  EXPECT_EQ(number(-0.0), "0");
  EXPECT_EQ(number(kInfinity), "–");
  EXPECT_EQ(number(std::numeric_limits<double>::quiet_NaN()), "–");
  EXPECT_EQ(duration(187), "3 min 7 s");
  EXPECT_EQ(duration(93900), "26 h 5 min");
}

TEST(Axis, HasRoundTicks) {
  EXPECT_THAT(labels_of(Axis::linear({0.13, 0.72})), ElementsAre("0", "0.2", "0.4", "0.6", "0.8"));
  EXPECT_THAT(labels_of(Axis::counting({0, 2})), ElementsAre("0", "1", "2"));
  EXPECT_THAT(labels_of(Axis::counting({0, 1.2e6})), ElementsAre("0", "500k", "1M"));
  EXPECT_THAT(labels_of(Axis::powers_of_ten({0.02, 1000})),
              ElementsAre("0.01", "0.1", "1", "10", "100", "1,000"));
  EXPECT_THAT(labels_of(Axis::powers_of_two({65536, 65536})),
              ElementsAre("32,768", "65,536", "131,072"));
}

TEST(Axis, PlacesValuesAndKeepsThemWithinItsEnds) {
  EXPECT_DOUBLE_EQ(Axis::linear({0, 4}).position(1), 0.25);
  EXPECT_NEAR(Axis::linear({3, 3}).position(3), 0.5, 1e-9);
  const Axis log = Axis::powers_of_ten({1, 1e4});
  EXPECT_DOUBLE_EQ(log.position(10), 0.25);
  EXPECT_EQ(log.position(0), 0);
  EXPECT_EQ(log.position(kInfinity), 1);
}

TEST(Series, KeepsExtremesAndMeansInFewBuckets) {
  Series series;
  for (int step = 0; step < 4096; ++step) series.add(step, step == 1000 ? 17.0 : 1.0);
  ASSERT_EQ(series.buckets().size(), Series::kMaxBuckets);
  ASSERT_EQ(series.bucket_width(), 16);
  const Bucket& spike = series.buckets().at(1000 / 16);
  EXPECT_EQ(spike.values.least, 1);
  EXPECT_EQ(spike.values.most, 17);
  EXPECT_NEAR(spike.mean, 2, 1e-12);
}

TEST(Series, KeepsSparseStepsApart) {
  Series series;
  for (const int step : {1, 2, 1000000}) series.add(step, 1);
  EXPECT_EQ(series.buckets().size(), 3);
}

TEST(Report, ShowsAFinishedRunAndRefersToNothingElse) {
  const test::TempDir folder;
  folder.write("run.json", R"({"format_version":1,"status":"finished","planned_steps":1200,
                               "settings":{"--task":"ner","--learning_rate":5e-05}})");
  folder.write("steps.jsonl",
               applied_step(1, 0.75) + skipped_step(1, "overflow", "w") + applied_step(2, 0.25));
  folder.write("eval_metrics.jsonl", R"({"step":1,"eval_accuracy":0.5,"eval_f1":null})"
                                     "\n"
                                     R"({"step":2,"eval_accuracy":0.9,"eval_f1":0.625})");
  folder.write("eval_results.json", R"({"eval_samples":872,"eval_f1":0.625,"eval_loss":null})");
  folder.write("layers.json", survey(range("3"), range("1"), 1024));
  folder.write("config.json", R"({"id2label":{"10":"last","2":"first"}})");

  EXPECT_EQ(write_report(folder.path()), folder.path() / "report.html");
  const std::string page = page_of(folder);
  for (const char* part :
       {"Finished</h1>", "<b>0.625</b> on 872 samples", "<b>0.25</b> mean 0.5", "of 1,200 planned",
        "<b>Loss</b>", "<b>eval_f1</b>", "<b>Gradient norm</b>", "<b>Loss scale</b>",
        "<b>Speed</b> <span>100 tokens", "a skipped step, 1 in all", "Every layer is within",
        "<dt>--learning_rate</dt><dd>5e-05</dd>", "first</li><li><i>10</i> last",
        "default-src 'none'"}) {
    EXPECT_THAT(page, HasSubstr(part));
  }
  EXPECT_THAT(page, Not(ContainsRegex("<script|href=|src=|url\\(|@import|https?:")));
}

TEST(Report, ShowsAFailureWithOnlySkippedSteps) {
  const test::TempDir folder;
  folder.write("run.json", R"({"status":"failed","message":"3 steps failed.\nUse bf16"})");
  folder.write("steps.jsonl", skipped_step(0, "non_finite_loss") +
                                  skipped_step(0, "overflow", "head.weight") +
                                  skipped_step(0, "overflow", "head.weight"));
  const std::string page = page_of(folder);
  EXPECT_THAT(page,
              AllOf(HasSubstr("Failed</h1><pre>3 steps failed.\nUse bf16</pre>"),
                    HasSubstr("No step was applied"), Not(HasSubstr("<b>Loss</b>")),
                    ContainsRegex("head.weight</div></th><td>2</td>.*The loss was not finite"),
                    has_no_nan_or_infinity()));
  EXPECT_EQ(occurrences(page, "shape bad"), 3 + 1);  // one is the legend's
}

TEST(Report, NeedsOnlyTheDescriptionOfARun) {
  for (const auto& [status, words] :
       {std::pair{"running", "Still running, or killed"}, {"interrupted", "Interrupted"}}) {
    const test::TempDir folder;
    folder.write("run.json", std::format(R"({{"status":"{}"}})", status));
    EXPECT_THAT(page_of(folder), AllOf(HasSubstr(words), Not(HasSubstr("<figure"))));
  }
}

TEST(Report, IgnoresTheResultsOfAnEarlierRun) {
  for (const char* status : {"running", "failed", "interrupted"}) {
    const test::TempDir folder;
    folder.write("run.json", std::format(R"({{"status":"{}"}})", status));
    folder.write("eval_metrics.jsonl", R"({"step":7,"eval_f1":0.25})");
    folder.write("eval_results.json", R"({"eval_f1":0.987})");
    folder.write("train_results.json", R"({"best_step":3,"peak_memory_bytes":1e9})");
    EXPECT_THAT(page_of(folder),
                AllOf(HasSubstr("<b>0.25</b> at step 7"),
                      Not(ContainsRegex("0\\.987|Saved model|Peak memory|best evaluation"))));
  }
}

TEST(Report, KeepsEveryStringFromAFileAsText) {
  const std::string text = "<x y=\\\"'&\xFF>";
  const test::TempDir parent;
  const auto write = [&](const std::string& name, const std::string& content) {
    return parent.write("<x y=\"'&\xFF>/" + name, content).parent_path();
  };
  write("run.json", std::format(R"({{"status":"finished","message":"{0}","mezzo":"{0}",
      "running_in":"{0}","resumed_from":"{0}","settings":{{"{0}":"{0}"}}}})",
                                text));
  write("steps.jsonl", skipped_step(0, text, text));
  write("eval_results.json", std::format(R"({{"eval_{}":1}})", text));
  write("layers.json", survey(range("3"), "null", 1, text));
  const auto folder = write("config.json", std::format(R"({{"id2label":{{"0":"{}"}}}})", text));

  const std::string page = test::read_file(write_report(folder));
  EXPECT_THAT(page, AllOf(Not(HasSubstr("<x")), Not(HasSubstr("\xFF"))));
  // Eleven strings, and the folder in the title and the header.
  EXPECT_EQ(occurrences(page, "&lt;x y=&quot;&#39;&amp;\uFFFD&gt;"), 13);
}

TEST(Report, DrawsAnyFiniteValues) {
  const std::vector<std::vector<double>> cases = {{0.5},
                                                  {0, 0},
                                                  {2, 2, 2},
                                                  {0, 1e-3, 1e3},
                                                  {1, 1 + 1e-15},
                                                  {5e-324, 1.7e308},
                                                  {-1.7e308, 1.7e308},
                                                  {1.7e308},
                                                  {5e-324}};
  for (const std::vector<double>& values : cases) {
    const test::TempDir folder;
    std::string lines;
    for (int step = 0; const double value : values) lines += applied_step(++step, value, value);
    folder.write("steps.jsonl", lines);
    const std::string page = page_of(folder);
    EXPECT_THAT(page, has_no_nan_or_infinity()) << lines;
    // A dot for each step in the charts of loss, gradient norm, speed and learning rate.
    EXPECT_GE(occurrences(page, "shape train"), 4 * std::ssize(values)) << lines;
  }
}

TEST(Report, OfALongRunIsSmallAndKeepsItsSpikeAndItsSkip) {
  const test::TempDir folder;
  std::string lines;
  for (int step = 1; step <= 20000; ++step) {
    lines += applied_step(step, step == 12345 ? 1000 : 1);
    if (step == 777) lines += skipped_step(step, "no_labels");
  }
  folder.write("steps.jsonl", lines);
  const std::string page = page_of(folder);
  EXPECT_LT(page.size(), 50000);
  // The loss's band touches the top of its axis, which ends at 1,000.
  EXPECT_THAT(page, ContainsRegex(R"(class="band train" d="[^"]*L61[0-9][0-9] 0L)"));
  EXPECT_EQ(occurrences(page, "shape bad"), 1 + 1);
}

TEST(Report, FlagsLayersOutsideFp16) {
  const auto verdict = [](const std::string& layers) {
    const test::TempDir folder;
    folder.write("steps.jsonl", "");
    folder.write("layers.json", layers);
    return page_of(folder);
  };
  const auto fits = HasSubstr("Every layer is within");
  EXPECT_THAT(verdict(survey(range("65504"), range("0", 0), 1)), fits);
  EXPECT_THAT(verdict(survey(range("2e5"), "null", 1)), HasSubstr("▲ 200,000"));
  EXPECT_THAT(verdict(survey(range("null"), "null", 1)),
              AllOf(HasSubstr("▲ not finite"), has_no_nan_or_infinity()));
  // The loss scale saves small gradients and overflows large ones.
  EXPECT_THAT(verdict(survey(range("1"), range("0.5", 1e-8, 0.25), 1)), HasSubstr("▼ 25%"));
  EXPECT_THAT(verdict(survey(range("1"), range("0.5", 1e-8, 0.25), 65536)), fits);
  EXPECT_THAT(verdict(survey(range("1"), range("2"), 65536)), HasSubstr("▲ 131,072"));
}

TEST(Report, NamesTheLayerWhereNonFiniteValuesBegin) {
  const auto page = [](std::string_view output, std::string_view gradient) {
    const test::TempDir folder;
    folder.write("run.json", R"({"status":"failed"})");
    folder.write("layers.json", std::format(R"([{{"step":0,"layers":[
        {{"name":"large","activation":{0},"gradient":{0}}},
        {{"name":"early","activation":{1},"gradient":{2}}},
        {{"name":"late","activation":{1},"gradient":{2}}}]}}])",
                                            range("1e9"), range(output), range(gradient)));
    return page_of(folder);
  };
  EXPECT_THAT(page("null", "null"), HasSubstr("output that is not finite: early"));
  EXPECT_THAT(page("1", "null"), HasSubstr("gradient that is not finite: late"));
  EXPECT_THAT(page("1", "1"), Not(HasSubstr("not finite")));
}

TEST(Report, NamesTheFirstFaultsAmongHundredsOfLayers) {
  std::string layers;
  for (int i = 1; i <= 400; ++i) {
    layers += std::format(R"({}{{"name":"block{}","activation":{}}})", i == 1 ? "" : ",", i,
                          range(i > 300 ? "1e5" : "1", i == 5 ? 1e-9 : 1e-3));
  }
  const test::TempDir folder;
  folder.write("run.json", R"({"status":"failed"})");
  folder.write("layers.json",
               std::format(R"([{{"step":0,"layers":[{0}]}},{{"step":0,"layers":[{0}]}}])", layers));
  const std::string page = page_of(folder);
  EXPECT_THAT(page, AllOf(HasSubstr("Too large for fp16: 100 of 400 layers"),
                          HasSubstr("round to 0: 1 of 400 layers"),
                          HasSubstr("Before the first step"), HasSubstr("with no step applied")));
  // Each survey lists every layer, and the first that overflow once more.
  EXPECT_EQ(occurrences(page, "block301<"), 4);
  EXPECT_EQ(occurrences(page, "block400<"), 2);
}

TEST(RunFiles, FallBackToTheLoggedSteps) {
  const test::TempDir folder;
  folder.write("metrics.jsonl",
               R"({"step":2,"loss":2.5,"loss_scale":4,"skipped_steps":2,"tokens":40,"seconds":4})"
               "\n"
               R"({"step":3,"loss":1,"loss_scale":4,"skipped_steps":2,"tokens":70,"seconds":5})"
               "\n");
  const History history = read_run(folder.path()).history;
  EXPECT_EQ(history.applied, 3);
  EXPECT_EQ(history.skipped, 2);
  EXPECT_EQ(history.loss.whole().last, 1);
  EXPECT_EQ(history.tokens_per_second.whole().last, 30);
  EXPECT_DOUBLE_EQ(history.tokens_per_second.whole().mean, 14);
}

TEST(RunFiles, DoNotTimeTheFirstStepOfAResumedRun) {
  const test::TempDir folder;
  folder.write("steps.jsonl", applied_step(501, 1) + applied_step(502, 1));
  EXPECT_EQ(read_run(folder.path()).history.tokens_per_second.whole().values.least, 100);
}

TEST(RunFiles, MayEndInTheMiddleOfALine) {
  const test::TempDir folder;
  folder.write("steps.jsonl", applied_step(1, 0.5) + R"({"step":2,"lo)");
  const report::Run run = read_run(folder.path());
  EXPECT_EQ(run.history.applied, 1);
  EXPECT_THAT(run.damage, IsEmpty());
}

TEST(RunFiles, AreReadPastADamagedLine) {
  const test::TempDir folder;
  folder.write("steps.jsonl", applied_step(1, 3) + "{\"st\n<b>\n" + applied_step(2, 1));
  EXPECT_THAT(page_of(folder), AllOf(HasSubstr("<b>1</b> mean 2"), Not(HasSubstr("line 3")),
                                     HasSubstr("steps.jsonl, line 2 is not valid JSON")));
}

TEST(RunFiles, NameTheirDamage) {
  struct Case {
    std::string file, content, message;
  };
  const std::vector<Case> cases = {
      {"steps.jsonl", R"({"step":1,"loss":"low"})", R"(line 1: "loss" must be a number)"},
      {"steps.jsonl", R"({"step":-1})", R"(line 1: "step" must be a count)"},
      {"eval_metrics.jsonl", "[]\n", "eval_metrics.jsonl, line 1: expected a JSON object"},
      {"eval_results.json", "{", "eval_results.json is not valid JSON"},
      {"layers.json", R"([{"step":0,"layers":[{}]}])", R"(survey 1, layer 1: "activation")"},
      {"config.json", R"({"id2label":{"a":"b"}})", R"(config.json: "id2label" must be)"}};
  for (const Case& damage : cases) {
    const test::TempDir folder;
    folder.write("run.json", R"({"status":"finished"})");
    folder.write(damage.file, damage.content);
    EXPECT_THAT(read_run(folder.path()).damage, ElementsAre(HasSubstr(damage.message)));
  }
}

TEST(RunFiles, NeedASoundDescription) {
  for (const auto& [content, message] :
       {std::pair{"{\n\"status\"", "run.json is not valid JSON: parse error at line 2"},
        {R"({"status":"fine"})", R"(run.json: "status" must be running)"},
        {R"({"format_version":2})", R"("format_version" must be 1)"}}) {
    const test::TempDir folder;
    folder.write("run.json", content);
    EXPECT_THAT([&] { write_report(folder.path()); },
                ThrowsMessage<InputError>(HasSubstr(message)));
  }
}

TEST(RunFiles, MustIncludeOneOfARun) {
  const test::TempDir folder;
  folder.write("config.json", "{}");
  for (const auto& path : {folder.path(), folder.path() / "absent"}) {
    EXPECT_THAT([&] { write_report(path); },
                ThrowsMessage<InputError>(HasSubstr("Pass the output_dir")));
  }
}

}  // namespace
}  // namespace mezzo::report
