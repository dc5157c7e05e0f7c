#include "report/report.h"

#include <algorithm>
#include <format>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/file.h"
#include "report/class_tables.h"
#include "report/html.h"
#include "report/layer_picture.h"
#include "report/numbers.h"
#include "report/run.h"
#include "report/step_charts.h"
#include "report/style.h"

namespace mezzo::report {
namespace {

struct Outcome {
  std::string_view words;
  std::string_view sign;
  std::string_view style;
};

Outcome outcome_of(const Run& run) {
  switch (run.status) {
    case Status::finished:
      if (run.ending == "loss_rose") return {"The loss rose", "▲", "bad"};
      if (run.ending == "stopped_early") return {"Stopped early", "✓", "good"};
      if (run.ending == "in_warmup") return {"Ended during the warm-up", "■", "warn"};
      return {"Finished", "✓", "good"};
    case Status::failed:
      return {"Failed", "✕", "bad"};
    case Status::interrupted:
      return {"Interrupted", "■", "warn"};
    case Status::running:
      return {"Still running, or killed", "…", "warn"};
    case Status::unknown:
      break;
  }
  return {"Outcome not recorded", "?", "warn"};
}

Html page_header(const Run& run, const std::filesystem::path& folder) {
  Html facts;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) facts.add("<dt>{}</dt><dd>{}</dd>", name, value);
  };
  add("Task", run.setting("task"));
  add("Model", run.setting("model_name_or_path"));
  add("Data", run.setting("train_file"));
  add("Ran in", run.running_in.empty() ? run.precision : run.running_in);
  add("Resumed from", run.resumed_from);
  add("Folder", folder.string());

  const Outcome outcome = outcome_of(run);
  const Html message = run.message.empty() ? Html() : Html::of("<pre>{}</pre>", run.message);
  return Html::of(R"(<header class="{}"><h1><span aria-hidden="true">{}</span> {}</h1>{}
<dl class="facts">{}</dl></header>
)",
                  outcome.style, outcome.sign, outcome.words, message, facts);
}

Html damage_notice(const Run& run) {
  if (run.damage.empty()) return {};
  Html faults;
  for (const std::string& fault : run.damage) faults.add("<pre>{}</pre>", fault);
  return Html::of(
      R"(<aside class="warn"><p>This page leaves out what could not be read.</p>{}</aside>)",
      faults);
}

Html key_figures(const Run& run) {
  Html figures;
  const auto add = [&](std::string_view name, std::string_view value, std::string_view detail) {
    figures.add("<div><dt>{}</dt><dd><b>{}</b> {}</dd></div>", name, value, detail);
  };
  const History& history = run.history;
  if (!run.main_metric.empty()) {
    const Metric& metric = run.metrics.at(run.main_metric);
    if (metric.saved_model) {
      add(run.main_metric, number(metric.saved_model),
          run.eval_samples ? "on " + count_of(*run.eval_samples, "sample") : "");
    } else if (const Series& series = metric.during_training; !series.empty()) {
      add(run.main_metric, number(series.whole().last),
          "at step " + integer(static_cast<int64_t>(series.whole().steps.most)));
    }
  }
  if (!history.loss.empty()) {
    add("Last loss", number(history.loss.whole().last),
        "mean " + number(history.loss.whole().mean));
  }
  add("Applied steps", integer(history.applied),
      run.planned_steps ? std::format("of {} planned", integer(*run.planned_steps)) : "");
  if (const auto tried = static_cast<double>(history.applied + history.skipped); tried > 0) {
    add("Skipped steps", integer(history.skipped),
        percent(static_cast<double>(history.skipped) / tried) + " of all");
  }
  if (!history.tokens_per_second.empty()) {
    add("Tokens a second", number(history.tokens_per_second.whole().mean),
        "for " + duration(history.seconds));
  }
  if (run.peak_memory_bytes) {
    add("Peak memory", number(*run.peak_memory_bytes / 0x1p30, 3) + " GiB", "of the host");
  }
  return Html::of(R"(<dl class="figures">{}</dl>)", figures);
}

std::string_view explain(std::string_view cause) {
  if (cause.empty()) return "Not recorded";
  if (cause == "overflow") return "A gradient overflowed";
  if (cause == "non_finite_loss") return "The loss was not finite";
  if (cause == "no_labels") return "No labels in the batch";
  return cause;
}

Html skip_table(const History& history) {
  if (history.skips.empty()) return {};
  std::vector<const decltype(history.skips)::value_type*> entries;
  entries.reserve(history.skips.size());
  for (const auto& entry : history.skips) entries.push_back(&entry);
  std::ranges::stable_sort(entries, std::greater(),
                           [](auto* entry) { return entry->second.count; });

  Html rows;
  for (const auto* entry : entries) {
    const auto& [cause, parameter] = entry->first;
    const Skips& skips = entry->second;
    std::string when = integer(skips.first_after);
    if (skips.last_after != skips.first_after) when += " to " + integer(skips.last_after);
    rows.add(R"(<tr><th>{}<div class="name">{}</div></th><td>{}</td><td>{}</td></tr>)",
             explain(cause), parameter, integer(skips.count), when);
  }
  return Html::of(R"(<table class="list"><thead><tr><th>Cause</th><td>Steps</td>
<td>{} step</td></tr></thead><tbody>{}</tbody></table>)",
                  history.every_step ? "After" : "Logged at", rows);
}

Html metric_table(const Run& run) {
  if (run.metrics.empty()) return {};
  bool saved = false;
  bool followed = false;
  for (const auto& [name, metric] : run.metrics) {
    saved = saved || metric.saved_model;
    followed = followed || !metric.during_training.empty();
  }
  Html rows;
  for (const auto& [name, metric] : run.metrics) {
    const Series& series = metric.during_training;
    const std::optional<double> last =
        series.empty() ? std::nullopt : std::optional(series.whole().last);
    rows.add("<tr><th>{}</th><td>{}</td>", name, number(saved ? metric.saved_model : last));
    if (followed) {
      const Extent& values = series.whole().values;
      rows.add("<td>{}</td><td>{}</td>", number(values.least), number(values.most));
    }
    rows.add("</tr>");
  }
  Html table = Html::of(
      R"(<div class="scroll"><table class="list"><thead><tr><th>Metric</th><td>{}</td>{}</tr></thead>
<tbody>{}</tbody></table></div>)",
      saved ? "Saved model" : "Last",
      followed ? Html::of("<td>Lowest</td><td>Highest</td>") : Html(), rows);
  if (run.best_step)
    table.add("<p>The best evaluation was at step {}.</p>", integer(*run.best_step));
  return table;
}

Html value_list(const std::map<std::string, std::string>& values) {
  Html items;
  for (const auto& [name, value] : values) {
    items.add("<div><dt>{}</dt><dd>{}</dd></div>", name, value.empty() ? "–" : value);
  }
  return items.empty() ? items : Html::of(R"(<dl class="settings">{}</dl>)", items);
}

Html label_list(const Run& run) {
  // A regression's one label is a placeholder.
  if (run.labels.empty() || run.setting("task") == "regression") return {};
  Html items;
  for (const auto& [id, name] : run.labels) items.add("<li><i>{}</i> {}</li>", integer(id), name);
  return Html::of(R"(<ul class="labels">{}</ul>)", items);
}

Html page(const Run& run, const std::filesystem::path& folder) {
  Html body = page_header(run, folder);
  body += damage_notice(run);
  body += key_figures(run);
  const auto add = [&](std::string_view heading, const Html& content) {
    if (!content.empty()) body.add("<section><h2>{}</h2>\n{}</section>\n", heading, content);
  };
  add("Training", step_charts(run));
  add("Skipped steps", skip_table(run.history));
  add("Validation", metric_table(run));
  add("Classes", class_tables(run.confusion));
  add("Layers against fp16’s range", layer_picture(run));
  add("Input that was cut, left out or unknown", value_list(run.input_facts));
  add("Settings", value_list(run.settings));
  add("Labels", label_list(run));
  if (!run.version.empty()) body.add("<footer>Trained with Mezzo {}</footer>", run.version);

  return Html::of(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}: {} · Mezzo</title>
<style>{}</style>
</head>
<body><main>
{}
</main></body>
</html>
)",
                  outcome_of(run).words, folder.string(), Html::of(kStyle), body);
}

}  // namespace

std::filesystem::path write_report(const std::filesystem::path& folder) {
  std::filesystem::path path = folder / "report.html";
  io::write_file(path, page(read_run(folder), folder).markup());
  return path;
}

}  // namespace mezzo::report
