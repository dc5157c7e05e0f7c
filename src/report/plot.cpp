#include "report/plot.h"

#include <array>
#include <cmath>
#include <format>
#include <ranges>

namespace mezzo::report {
namespace {

// The side of the square that paths are drawn in.
constexpr int kSide = 10000;

std::string_view outline_of(Shape shape) {
  constexpr auto kOutlines =
      std::to_array<std::string_view>({"M-3 0a3 3 0 0 0 6 0a3 3 0 0 0-6 0", "M0-4l4 4-4 4-4-4z",
                                       "M-3-3l6 6m0-6l-6 6", "M0-5l4 7h-8z", "M0 5l4-7h-8z"});
  return kOutlines.at(static_cast<std::size_t>(shape));
}

Html key(const Html& sample, std::string_view meaning) {
  return Html::of(R"(<span><svg aria-hidden="true">{}</svg>{}</span>)", sample, meaning);
}

}  // namespace

std::string length(double share) {
  return std::format("{:.1f}%", 100 * share);
}

Html shape_at(double x, double y, Shape shape, std::string_view style) {
  return Html::of(R"(<svg x="{}" y="{}"><path class="shape {}" d="{}"/></svg>)", length(x),
                  length(y), style, outline_of(shape));
}

Html shape_key(Shape shape, std::string_view style, std::string_view meaning) {
  return key(shape_at(0.5, 0.5, shape, style), meaning);
}

Html line_key(std::string_view style, std::string_view meaning) {
  return key(Html::of(R"(<path class="line {}" d="M0 5h16"/>)", style), meaning);
}

Html area_key(std::string_view style, std::string_view meaning) {
  return key(Html::of(R"(<path class="{}" d="M0 0h16v10h-16z"/>)", style), meaning);
}

void Plot::line(const Series& series, std::string_view style) {
  std::string commands;
  for (const Bucket& bucket : series.buckets() | std::views::values) {
    commands += std::format("{}{} {}", commands.empty() ? 'M' : 'L', across(bucket.step()),
                            down(bucket.mean));
  }
  path(commands, std::format("line {}", style));
}

void Plot::band(const Series& series, std::string_view style) {
  const auto buckets = series.buckets() | std::views::values;
  std::string commands;
  for (const Bucket& bucket : buckets) {
    commands += std::format("{}{} {}", commands.empty() ? 'M' : 'L', across(bucket.step()),
                            down(bucket.values.most));
  }
  for (const Bucket& bucket : buckets | std::views::reverse) {
    commands += std::format("L{} {}", across(bucket.step()), down(bucket.values.least));
  }
  path(commands, std::format("band {}", style));
}

void Plot::stairs(const Series& series, std::string_view style) {
  std::string commands;
  for (const Bucket& bucket : series.buckets() | std::views::values) {
    const int64_t top = down(bucket.values.most);
    const int64_t bottom = down(bucket.values.least);
    if (commands.empty()) commands = std::format("M{} {}", across(bucket.steps.least), top);
    commands += std::format("H{}V{}", across(bucket.step()), top);
    if (bottom != top) commands += std::format("V{}V{}", bottom, down(bucket.last));
  }
  if (!commands.empty()) commands += std::format("H{}", across(series.whole().steps.most));
  path(commands, std::format("line {}", style));
}

void Plot::box(Extent x, Extent y, std::string_view style) {
  path(std::format("M{0} {1}H{2}V{3}H{0}z", across(x.least), down(y.least), across(x.most),
                   down(y.most)),
       style);
}

void Plot::mark(double x, double y, Shape shape, std::string_view style) {
  fixed_ += shape_at(x_.position(x), 1 - y_.position(y), shape, style);
}

void Plot::limit(double y, std::string_view label) {
  path(std::format("M0 {}H{}", down(y), kSide), "line limit");
  fixed_.add(R"(<text class="right" x="100%" dx="5" y="{}">{}</text>)", length(1 - y_.position(y)),
             label);
}

Html Plot::figure(std::string_view title, std::string_view summary, std::string_view x_title,
                  const Html& legend) const {
  Html axes;
  for (const Axis::Tick& tick : y_.ticks()) {
    const std::string y = length(1 - tick.position);
    axes.add(R"(<line x2="100%" y1="{}" y2="{}"/><text class="left" dx="-7" y="{}">{}</text>)", y,
             y, y, tick.label);
  }
  for (const Axis::Tick& tick : x_.ticks()) {
    const std::string x = length(tick.position);
    axes.add(R"(<line x1="{}" x2="{}" y2="100%"/><text x="{}" y="100%" dy="14">{}</text>)", x, x, x,
             tick.label);
  }
  axes.add(R"(<text x="50%" y="100%" dy="30">{}</text>)", x_title);
  const std::string side = std::to_string(kSide);
  return Html::of(R"(<figure><figcaption><b>{}</b> <span>{}</span></figcaption>
<div class="plot"><svg role="img" aria-label="{}: {}"><g class="axes">{}</g>
<svg viewBox="0 0 {} {}" preserveAspectRatio="none">{}</svg>{}</svg></div>
<p class="legend">{}</p></figure>
)",
                  title, summary, title, summary, axes, side, side, stretched_, fixed_, legend);
}

int64_t Plot::across(double x) const {
  return std::llround(kSide * x_.position(x));
}

int64_t Plot::down(double y) const {
  return std::llround(kSide * (1 - y_.position(y)));
}

void Plot::path(std::string_view commands, std::string_view style) {
  if (!commands.empty()) stretched_.add(R"(<path class="{}" d="{}"/>)", style, commands);
}

}  // namespace mezzo::report
