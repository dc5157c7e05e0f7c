#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "report/axis.h"
#include "report/html.h"
#include "report/series.h"

namespace mezzo::report {

enum class Shape : std::uint8_t { dot, diamond, cross, up, down };

// A share of an SVG's width or height, as an attribute's value.
std::string length(double share);

// A shape of fixed size, at shares of its SVG's width and height. A `style` is a class of style.h.
Html shape_at(double x, double y, Shape shape, std::string_view style);

// Entries of a legend.
Html shape_key(Shape shape, std::string_view style, std::string_view meaning);
Html line_key(std::string_view style, std::string_view meaning);
Html area_key(std::string_view style, std::string_view meaning);

// An SVG with two axes. Its lines stretch to any size, while text and shapes keep theirs.
class Plot {
 public:
  Plot(Axis x, Axis y) : x_(std::move(x)), y_(std::move(y)) {}

  // Through each bucket's mean.
  void line(const Series& series, std::string_view style);
  // From each bucket's least value to its greatest.
  void band(const Series& series, std::string_view style);
  // For a value that holds until it changes. It visits each bucket's extremes.
  void stairs(const Series& series, std::string_view style);
  void box(Extent x, Extent y, std::string_view style);
  void mark(double x, double y, Shape shape, std::string_view style);
  // A horizontal line, with its label at the right.
  void limit(double y, std::string_view label);

  Html figure(std::string_view title, std::string_view summary, std::string_view x_title,
              const Html& legend) const;

 private:
  int64_t across(double x) const;
  int64_t down(double y) const;
  void path(std::string_view commands, std::string_view style);

  Axis x_;
  Axis y_;
  Html stretched_;
  Html fixed_;
};

}  // namespace mezzo::report
