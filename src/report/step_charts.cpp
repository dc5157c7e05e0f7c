#include "report/step_charts.h"

#include <algorithm>
#include <format>
#include <initializer_list>
#include <ranges>
#include <string>
#include <string_view>

#include "report/axis.h"
#include "report/numbers.h"
#include "report/plot.h"

namespace mezzo::report {
namespace {

constexpr std::string_view kAppliedSteps = "applied steps";
constexpr std::string_view kAllSteps = "steps, with the skipped ones";

// Room for the steps of some series, with a log axis if their values lie far apart.
class Frame {
 public:
  Frame(std::initializer_list<const Series*> all, Extent steps) : steps_(steps) {
    for (const Series* series : all) {
      steps_.add(series->whole().steps);
      values_.add(series->whole().values);
      positive_.add(series->positive());
    }
  }

  bool empty() const { return values_.empty(); }

  Plot plot() const {
    return {Axis::counting(steps_),
            logarithmic() ? Axis::powers_of_ten(positive_) : Axis::linear(values_)};
  }

  Html note() const {
    if (!logarithmic()) return {};
    return Html::of("<span>log axis{}</span>", values_.least == 0 ? ", with 0 at its foot" : "");
  }

 private:
  bool logarithmic() const {
    constexpr double kWide = 50;
    return values_.least >= 0 && positive_.most > kWide * positive_.least;
  }

  Extent steps_;
  Extent values_;
  Extent positive_;
};

// From step 0, unless the record begins part of the way through a run.
Extent steps_of(const Series& series) {
  Extent steps = series.whole().steps;
  if (!series.empty() && steps.least <= steps.most / 10) steps.add(0);
  return steps;
}

std::string span_of(const Series& series) {
  const Bucket& whole = series.whole();
  if (series.empty()) return "";
  if (whole.values.least == whole.values.most) return number(whole.last);
  return std::format("last {}, min {}, max {}", number(whole.last), number(whole.values.least),
                     number(whole.values.most));
}

// A lone point makes no line, and a few are easier to read with their places marked.
void mark_points(Plot& plot, const Series& series, Shape shape, std::string_view style) {
  constexpr std::size_t kMostMarks = 30;
  if (series.buckets().size() > kMostMarks) return;
  for (const Bucket& bucket : series.buckets() | std::views::values) {
    plot.mark(bucket.step(), bucket.mean, shape, style);
  }
}

// Returns the entries that the legend needs.
Html draw(Plot& plot, const Series& series, std::string_view style, Shape shape = Shape::dot) {
  const bool bucketed = series.bucket_width() > 1;
  if (bucketed) plot.band(series, style);
  plot.line(series, style);
  mark_points(plot, series, shape, style);
  if (!bucketed) return {};
  Html legend = line_key(style, "mean of " + count_of(series.bucket_width(), "step"));
  legend += area_key(std::format("band {}", style), "their extremes");
  return legend;
}

// The evaluations during training or, if there were none, the one after it.
Series evaluations(const Run& run, const std::string& name) {
  const auto found = run.metrics.find(name);
  if (found == run.metrics.end()) return {};
  Series series = found->second.during_training;
  if (series.empty()) series.add(run.history.applied, found->second.saved_model);
  return series;
}

Html loss_chart(const Run& run) {
  const Series& training = run.history.loss;
  const Series validation = evaluations(run, "eval_loss");
  const Frame frame({&training, &validation}, steps_of(training));
  if (frame.empty()) return {};
  Plot plot = frame.plot();
  Html legend = draw(plot, training, "train");
  if (!validation.empty()) {
    if (legend.empty()) legend = line_key("train", "training");
    draw(plot, validation, "eval", Shape::diamond);
    legend += shape_key(Shape::diamond, "eval", "validation");
  }
  legend += frame.note();
  return plot.figure("Loss", span_of(training), kAppliedSteps, legend);
}

Html metric_chart(const Run& run) {
  const Series metric = evaluations(run, run.main_metric);
  if (metric.empty()) return {};
  const Frame frame({&metric}, steps_of(run.history.loss));
  Plot plot = frame.plot();
  Html legend = draw(plot, metric, "eval", Shape::diamond);
  if (metric.whole().weight == 1) legend.add("<span>evaluated once</span>");
  legend += frame.note();
  return plot.figure(run.main_metric, span_of(metric), kAppliedSteps, legend);
}

Html gradient_chart(const Series& norm) {
  if (norm.empty()) return {};
  const Frame frame({&norm}, steps_of(norm));
  Plot plot = frame.plot();
  Html legend = draw(plot, norm, "train");
  legend.add("<span>before clipping</span>{}", frame.note());
  return plot.figure("Gradient norm", span_of(norm), kAppliedSteps, legend);
}

Html scale_chart(const History& history) {
  const Series& scale = history.loss_scale;
  if (scale.positive().empty()) return {};
  Plot plot(Axis::counting(steps_of(scale)), Axis::powers_of_two(scale.positive()));
  plot.stairs(scale, "train");
  if (scale.buckets().size() == 1) mark_points(plot, scale, Shape::dot, "train");
  for (const Bucket& skips : history.scale_when_skipped.buckets() | std::views::values) {
    plot.mark(skips.step(), skips.values.most, Shape::cross, "bad");
  }
  Html legend = Html::of("<span>no step was skipped</span>");
  if (history.skipped > 0) {
    const bool one_each = history.every_step && history.scale_when_skipped.bucket_width() == 1;
    legend = shape_key(Shape::cross, "bad",
                       std::format("{}, {} in all", one_each ? "a skipped step" : "skipped steps",
                                   integer(history.skipped)));
  }
  return plot.figure("Loss scale", span_of(scale), kAllSteps, legend);
}

// From 0, so that noise does not pass for a trend.
Html chart_from_zero(const Series& series, std::string_view title, std::string_view summary,
                     std::string_view x_title) {
  if (series.empty()) return {};
  Extent values = series.whole().values;
  values.add(0);
  Plot plot(Axis::counting(steps_of(series)), Axis::linear(values));
  const Html legend = draw(plot, series, "train");
  return plot.figure(title, summary, x_title, legend);
}

}  // namespace

Html step_charts(const Run& run) {
  const History& history = run.history;
  const Series& speed = history.tokens_per_second;
  const Series& rate = history.learning_rate;
  Html charts = loss_chart(run);
  charts += metric_chart(run);
  charts += gradient_chart(history.grad_norm);
  charts += scale_chart(history);
  charts += chart_from_zero(speed, "Speed", number(speed.whole().mean) + " tokens a second overall",
                            kAllSteps);
  charts += chart_from_zero(rate, "Learning rate", span_of(rate), kAppliedSteps);

  Html section;
  if (history.applied == 0) {
    section.add("<p>No step was applied.</p>");
  } else if (!history.every_step) {
    section.add("<p>The folder has no steps.jsonl, so each point is a line of metrics.jsonl.</p>");
  }
  if (!charts.empty()) section.add(R"(<div class="charts">{}</div>)", charts);
  return section;
}

}  // namespace mezzo::report
