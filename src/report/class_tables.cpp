#include "report/class_tables.h"

#include <algorithm>
#include <format>
#include <functional>
#include <ranges>
#include <string_view>
#include <tuple>
#include <vector>

#include "metrics/counts.h"
#include "report/numbers.h"

namespace mezzo::report {
namespace {

constexpr size_t kClassesInMatrix = 16;
constexpr size_t kClassesListed = 200;
constexpr size_t kMistakesListed = 25;

using ClassMatches = std::map<std::string, metrics::Matches>;

ClassMatches matches_of(const Confusion& confusion) {
  ClassMatches classes;
  for (const auto& [actual, row] : confusion) {
    for (const auto& [predicted, count] : row) {
      classes[actual].actual += static_cast<double>(count);
      classes[predicted].predicted += static_cast<double>(count);
      if (actual == predicted) classes[actual].correct = static_cast<double>(count);
    }
  }
  return classes;
}

Html score_table(const ClassMatches& classes) {
  std::vector<std::pair<std::string_view, metrics::Matches>> sorted(classes.begin(), classes.end());
  std::ranges::stable_sort(sorted, {}, [](const auto& entry) { return entry.second.f1(); });
  Html rows;
  for (const auto& [name, matches] : sorted | std::views::take(kClassesListed)) {
    rows.add("<tr><th>{}</th><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>", name,
             number(matches.precision(), 3), number(matches.recall(), 3), number(matches.f1(), 3),
             number(matches.actual, 16));
  }
  Html table = Html::of(
      R"(<div class="scroll"><table class="list"><thead><tr><th>Class</th><td>Precision</td>
<td>Recall</td><td>F1</td><td>Records</td></tr></thead><tbody>{}</tbody></table></div>)",
      rows);
  if (sorted.size() > kClassesListed) {
    table.add("<p>The other {} classes score at least as well.</p>",
              integer(static_cast<int64_t>(sorted.size() - kClassesListed)));
  }
  return table;
}

// A cell is shaded by its share of its row.
Html matrix(const Confusion& confusion, const ClassMatches& classes) {
  Html heads;
  for (const std::string& name : classes | std::views::keys) heads.add("<td>{}</td>", name);
  Html rows;
  for (const auto& [actual, row] : confusion) {
    rows.add("<tr><th>{}</th>", actual);
    for (const std::string& predicted : classes | std::views::keys) {
      const int64_t count = row.contains(predicted) ? row.at(predicted) : 0;
      const double share = count > 0 ? static_cast<double>(count) / classes.at(actual).actual : 0;
      rows.add(R"(<td class="{}" style="--share: {}%">{}</td>)",
               actual == predicted ? "good" : "bad", std::format("{:.0f}", 45 * share),
               integer(count));
    }
    rows.add("</tr>");
  }
  return Html::of(
      R"(<h3>Confusion matrix</h3><div class="scroll"><table class="list matrix"><thead><tr>
<th>Actual ↓ Predicted →</th>{}</tr></thead><tbody>{}</tbody></table></div>)",
      heads, rows);
}

Html largest_mistakes(const Confusion& confusion) {
  std::vector<std::tuple<int64_t, std::string_view, std::string_view>> mistakes;
  for (const auto& [actual, row] : confusion) {
    for (const auto& [predicted, count] : row) {
      if (actual != predicted) mistakes.emplace_back(count, actual, predicted);
    }
  }
  if (mistakes.empty()) return {};
  std::ranges::stable_sort(mistakes, std::greater(),
                           [](const auto& mistake) { return std::get<0>(mistake); });
  Html rows;
  for (const auto& [count, actual, predicted] : mistakes | std::views::take(kMistakesListed)) {
    rows.add("<tr><th>{}</th><th>{}</th><td>{}</td></tr>", actual, predicted, integer(count));
  }
  return Html::of(
      R"(<h3>Most often confused</h3><div class="scroll"><table class="list"><thead><tr><th>Actual</th>
<th>Predicted</th><td>Records</td></tr></thead><tbody>{}</tbody></table></div>)",
      rows);
}

}  // namespace

Html class_tables(const Confusion& confusion) {
  if (confusion.empty()) return {};
  const ClassMatches classes = matches_of(confusion);
  Html tables = score_table(classes);
  tables +=
      classes.size() <= kClassesInMatrix ? matrix(confusion, classes) : largest_mistakes(confusion);
  return tables;
}

}  // namespace mezzo::report
