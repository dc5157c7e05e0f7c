#include "report/layer_picture.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <limits>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "report/axis.h"
#include "report/numbers.h"
#include "report/plot.h"

namespace mezzo::report {
namespace {

constexpr double kFp16Largest = 65504;
constexpr double kFp16SmallestNormal = 0x1p-14;
constexpr double kFp16Smallest = 0x1p-24;
constexpr double kRoundsToZero = kFp16Smallest / 2;

// A tensor's magnitudes as plain fp16 would meet them.
struct Bar {
  Bar(const Range& range, double scale)
      : low(range.low * scale),
        median(range.median * scale),
        largest(range.largest.value_or(std::numeric_limits<double>::infinity()) * scale),
        underflow(scale == 1 ? std::optional(range.underflow) : std::nullopt) {}

  bool overflows() const { return largest > kFp16Largest; }
  bool underflows() const { return low > 0 && low <= kRoundsToZero; }
  // Not so if every value is 0 or none is finite.
  bool has_values() const { return median > 0; }

  double low;
  double median;
  double largest;
  std::optional<double> underflow;  // the survey counts it without the scale
};

struct Row {
  int64_t place;  // from 1
  std::string_view name;
  std::optional<Bar> output;
  std::optional<Bar> gradient;

  bool has(bool (Bar::*fault)() const) const {
    return (output && (*output.*fault)()) || (gradient && (*gradient.*fault)());
  }
  bool overflows() const { return has(&Bar::overflows); }
  bool underflows() const { return has(&Bar::underflows); }
};

using Column = std::optional<Bar> Row::*;

std::vector<Row> rows_of(const Survey& survey) {
  std::vector<Row> rows;
  for (const Layer& layer : survey.layers) {
    Row row{std::ssize(rows) + 1, layer.name, Bar(layer.activation, 1)};
    if (layer.gradient) row.gradient = Bar(*layer.gradient, survey.loss_scale);
    rows.push_back(row);
  }
  return rows;
}

// One axis serves every survey, so that they can be compared.
Axis magnitude_axis(const std::vector<Survey>& surveys) {
  // A wider one would leave too little room for fp16's range.
  constexpr Extent kWidest{1e-20, 1e20};
  Extent extent{kFp16Smallest / 10, kFp16Largest * 10};
  for (const Survey& survey : surveys) {
    for (const Row& row : rows_of(survey)) {
      for (const std::optional<Bar>& bar : {row.output, row.gradient}) {
        if (!bar || !bar->has_values()) continue;
        for (const double value : {bar->low, bar->median, bar->largest}) {
          if (std::isfinite(value)) extent.add(std::clamp(value, kWidest.least, kWidest.most));
        }
      }
    }
  }
  return Axis::powers_of_ten(extent);
}

std::string_view style_of(const Bar& bar) {
  if (bar.overflows()) return "bad";
  return bar.underflows() ? "warn" : "train";
}

Html overview(const std::vector<Row>& rows, Column column, std::string_view title,
              const Axis& axis) {
  Plot plot(Axis::counting({0.5, static_cast<double>(rows.size()) + 0.5}), axis);
  const Extent all{0, static_cast<double>(rows.size()) + 1};
  plot.box(all, {kFp16SmallestNormal, kFp16Largest}, "normal");
  plot.box(all, {kFp16Smallest, kFp16SmallestNormal}, "subnormal");
  // Gaps between hundreds of bars would only shimmer.
  const double half_width = rows.size() > 150 ? 0.5 : 0.38;
  Extent largest;
  for (const Row& row : rows) {
    const std::optional<Bar>& bar = row.*column;
    if (!bar) continue;
    const auto x = static_cast<double>(row.place);
    const Extent width{x - half_width, x + half_width};
    largest.add(bar->largest);
    if (bar->has_values()) {
      plot.box(width, {bar->low, bar->largest}, std::format("bar {}", style_of(*bar)));
      plot.box(width, {bar->median, bar->median}, "median");
    }
    if (bar->overflows()) plot.mark(x, bar->largest, Shape::up, "bad");
    if (bar->underflows()) plot.mark(x, bar->low, Shape::down, "warn");
  }
  if (largest.empty()) return {};
  plot.limit(kFp16Largest, "65,504");
  plot.limit(kFp16SmallestNormal, "6.1e-5");
  plot.limit(kFp16Smallest, "6e-8");
  const std::string summary =
      std::isfinite(largest.most) ? "up to " + number(largest.most, 3) : "some are not finite";
  return plot.figure(title, summary, "layers, in the order that they run", {});
}

std::string share_lost(const Bar& bar) {
  if (bar.underflow) return percent(*bar.underflow);
  return bar.median <= kRoundsToZero ? "≥50%" : "≥1%";
}

Html cells(const std::optional<Bar>& bar, const Axis& axis) {
  if (!bar) return Html::of("<td></td><td>none</td>");
  const std::string largest = std::isfinite(bar->largest) ? number(bar->largest, 3) : "not finite";
  Html picture;
  if (bar->has_values()) {
    const std::string median = length(axis.position(bar->median));
    picture =
        Html::of(R"(<svg><title>1st percentile {}, median {}, largest {}</title>)"
                 R"(<line class="{}" x1="{}" x2="{}"/><circle cx="{}" r="2"/></svg>)",
                 number(bar->low, 3), number(bar->median, 3), largest, style_of(*bar),
                 length(axis.position(bar->low)), length(axis.position(bar->largest)), median);
  }
  Html figures = bar->overflows() ? Html::of(R"(<b class="bad">▲ {}</b>)", largest) : Html(largest);
  if (bar->underflows()) figures.add(R"( <b class="warn">▼ {}</b>)", share_lost(*bar));
  return Html::of("<td>{}</td><td>{}</td>", picture, figures);
}

Html table_of(const std::vector<Row>& rows, std::string_view gradient_title, const Axis& axis) {
  Html body;
  for (const Row& row : rows) {
    body.add("<tr><th><i>{}</i> {}</th>{}{}</tr>\n", integer(row.place), row.name,
             cells(row.output, axis), cells(row.gradient, axis));
  }
  const std::string smallest = length(axis.position(kFp16Smallest));
  const std::string largest = length(axis.position(kFp16Largest));
  const Html limits = Html::of(R"(<svg><text x="{}">6e-8</text><text x="{}">65,504</text></svg>)",
                               smallest, largest);
  return Html::of(R"(<table class="layers" style="--smallest:{};--normal:{};--largest:{}">
<thead><tr><th>Layer</th><td>Outputs{}</td><td>largest</td><td>{}{}</td><td>largest</td></tr></thead>
<tbody>{}</tbody></table>
)",
                  smallest, length(axis.position(kFp16SmallestNormal)), largest, limits,
                  gradient_title, limits, body);
}

// Such values spread forwards through the outputs and backwards through the gradients.
Html origin_of_non_finite(const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    if (!row.output || std::isfinite(row.output->largest)) continue;
    return Html::of(R"(<b class="bad">The first output that is not finite: {}</b>)", row.name);
  }
  for (const Row& row : rows | std::views::reverse) {
    if (!row.gradient || std::isfinite(row.gradient->largest)) continue;
    return Html::of(R"(<b class="bad">The first gradient that is not finite: {}</b>)", row.name);
  }
  return {};
}

Html verdict(const std::vector<Row>& rows) {
  const int64_t above = std::ranges::count_if(rows, &Row::overflows);
  const int64_t below = std::ranges::count_if(rows, &Row::underflows);
  if (above + below == 0) return Html::of("Every layer is within fp16’s range.");
  const std::string all = count_of(std::ssize(rows), "layer");
  Html text = origin_of_non_finite(rows);
  if (above > 0) {
    text.add(R"(<b class="bad">▲ Too large for fp16: {} of {}.</b>)", integer(above), all);
  }
  if (below > 0) {
    text.add(R"(<b class="warn">▼ 1% or more of the values round to 0: {} of {}.</b>)",
             integer(below), all);
  }
  return text;
}

// The first few that overflow and then the first few that underflow, since faults spread forwards.
std::vector<Row> first_faults(std::vector<Row> rows) {
  constexpr std::size_t kShown = 8;
  std::erase_if(rows, [](const Row& row) { return !row.overflows() && !row.underflows(); });
  std::ranges::stable_partition(rows, &Row::overflows);
  if (rows.size() > kShown) rows.erase(rows.begin() + kShown, rows.end());
  return rows;
}

std::string heading_of(const Survey& survey, bool first) {
  if (survey.step > 0) return "After step " + integer(survey.step);
  return first ? "Before the first step" : "At the end, with no step applied";
}

Html survey_section(const Survey& survey, std::string_view heading, const Axis& axis, bool latest) {
  constexpr std::size_t kMostRowsUnfolded = 40;
  const std::vector<Row> rows = rows_of(survey);
  const std::string gradients =
      survey.loss_scale == 1 ? "Gradients" : "Gradients × " + number(survey.loss_scale);
  Html section =
      Html::of(R"(<h3>{}</h3><p class="verdict">{}</p><div class="charts wide">{}{}</div>)",
               heading, verdict(rows), overview(rows, &Row::output, "Outputs", axis),
               overview(rows, &Row::gradient, gradients, axis));
  const bool unfolded = latest && rows.size() <= kMostRowsUnfolded;
  if (const std::vector<Row> faults = first_faults(rows); !unfolded && !faults.empty()) {
    section.add("<h4>The first layers outside the range</h4>{}", table_of(faults, gradients, axis));
  }
  section.add("<details{}><summary>Every layer ({})</summary>{}</details>\n",
              unfolded ? " open" : "", integer(std::ssize(rows)), table_of(rows, gradients, axis));
  return section;
}

std::string_view consequence(const Run& run) {
  if (run.precision.empty()) return "";
  if (run.precision != "fp16" && run.precision != "int16")
    return "This run was not in fp16, so these limits did not bind it.";
  if (run.range_scaling) {
    return "Range scaling was on: each operand of Mezzo’s layers had its own exponent, so a layer "
           "outside these limits is no fault.";
  }
  return "Range scaling was off: an operand above these limits overflows, and one below them "
         "becomes 0.";
}

}  // namespace

Html layer_picture(const Run& run) {
  const Axis axis = magnitude_axis(run.surveys);
  Html surveys;
  for (const Survey& survey : run.surveys) {
    if (survey.layers.empty()) continue;
    surveys += survey_section(survey, heading_of(survey, surveys.empty()), axis,
                              &survey == &run.surveys.back());
  }
  if (surveys.empty()) return {};
  return Html::of(
      R"(<p>Each bar spans a layer’s non-zero magnitudes, from the 1st percentile to the largest, and
is marked at the median. Gradients are shown times the loss scale. {}</p><p class="legend">{}{}{}{}</p>{})",
      consequence(run), area_key("normal keyed", "fp16’s normal range"),
      area_key("subnormal keyed", "subnormal, with fewer bits"),
      shape_key(Shape::up, "bad", "too large"),
      shape_key(Shape::down, "warn", "1% or more round to 0"), surveys);
}

}  // namespace mezzo::report
