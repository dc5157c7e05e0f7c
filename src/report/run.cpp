#include "report/run.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <format>
#include <fstream>
#include <functional>
#include <string_view>
#include <system_error>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "io/files/file.h"
#include "io/files/json_file.h"
#include "io/files/model_source.h"
#include "io/strings/string_utils.h"
#include "mezzo/core/errors.h"

namespace mezzo::report {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::string_view kRunFile = "run.json";
constexpr std::string_view kStepsFile = "steps.jsonl";
constexpr std::string_view kMetricsFile = "metrics.jsonl";
constexpr int64_t kFormatVersion = 1;

// A JSON object whose errors say where it came from. A key that is null counts as absent.
class Fields {
 public:
  Fields(const json& object, std::string_view origin) : object_(object), origin_(origin) {
    if (!object.is_object()) fail("{}: expected a JSON object, got {}", origin, object.type_name());
  }

  std::optional<double> number(std::string_view key) const {
    const json* value = find(key, &json::is_number, "a number");
    return value ? std::optional(value->get<double>()) : std::nullopt;
  }

  std::optional<int64_t> count(std::string_view key) const {
    // Exact as a double, and far from overflowing a sum.
    constexpr uint64_t kLargest = uint64_t{1} << 53U;
    const json* value = find(key, &json::is_number_unsigned, "a count");
    if (value && value->get<uint64_t>() > kLargest) reject(key, "a count");
    return value ? std::optional(value->get<int64_t>()) : std::nullopt;
  }

  int64_t step() const {
    const std::optional<int64_t> value = count("step");
    if (!value) reject("step", "a count");
    return *value;
  }

  std::string text(std::string_view key) const {
    const json* value = find(key, &json::is_string, "a string");
    return value ? value->get<std::string>() : "";
  }

  bool flag(std::string_view key) const {
    const json* value = find(key, &json::is_boolean, "true or false");
    return value != nullptr && value->get<bool>();
  }

  std::optional<Fields> object(std::string_view key) const {
    const json* value = find(key, &json::is_object, "an object");
    return value ? std::optional(Fields(*value, origin_)) : std::nullopt;
  }

  const json& array(std::string_view key) const {
    const json* value = find(key, &json::is_array, "an array");
    if (!value) reject(key, "an array");
    return *value;
  }

  auto items() const { return object_.items(); }

  [[noreturn]] void reject(std::string_view key, std::string_view expected) const {
    fail("{}: {} must be {}", origin_, excerpt(key), expected);
  }

 private:
  const json* find(std::string_view key, bool (json::*has_type)() const noexcept,
                   std::string_view expected) const {
    const auto found = object_.find(key);
    if (found == object_.end() || found->is_null()) return nullptr;
    if (!std::invoke(has_type, *found)) reject(key, expected);
    return &*found;
  }

  const json& object_;
  std::string_view origin_;
};

using Reader = std::function<void(const Fields&)>;

bool present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// JSON admits only UTF-8, but a stray byte in a label or a path should not cost the report.
json parse(std::string_view text, std::string_view origin) {
  const auto is_ascii = [](char byte) { return static_cast<unsigned char>(byte) < 0x80U; };
  if (std::ranges::all_of(text, is_ascii)) return io::parse_json(text, origin);
  std::string valid;
  while (!text.empty()) append_utf8(pop_code_point(text).value_or(kReplacementCharacter), valid);
  return io::parse_json(valid, origin);
}

void read_object(const fs::path& path, const Reader& read) {
  if (present(path)) read({parse(io::read_file(path), path.string()), path.string()});
}

// Reads every sound line, and only then throws for the first damaged one.
void read_lines(const fs::path& path, const Reader& read) {
  if (!present(path)) return;
  std::ifstream file(path);
  std::string line;
  std::string first_fault;
  for (int64_t line_number = 1; std::getline(file, line); ++line_number) {
    const bool cut_short = file.eof() && !json::accept(line);
    if (cut_short || trim(line).empty()) continue;
    const std::string origin = std::format("{}, line {}", path.string(), line_number);
    try {
      read({parse(line, origin), origin});
    } catch (const InputError& error) {
      if (first_fault.empty()) first_fault = error.what();
    }
  }
  if (!file.eof()) fail("cannot read {}", path.string());
  if (!first_fault.empty()) throw InputError(first_fault);
}

std::string as_text(const json& value) {
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

Status read_status(const Fields& fields) {
  const std::string status = fields.text("status");
  if (status == "running") return Status::running;
  if (status == "finished") return Status::finished;
  if (status == "failed") return Status::failed;
  if (status == "interrupted") return Status::interrupted;
  fields.reject("status", "running, finished, failed or interrupted");
}

void read_description(const Fields& fields, Run& run) {
  if (fields.count("format_version").value_or(kFormatVersion) != kFormatVersion) {
    fields.reject("format_version", std::format("{} for this version of Mezzo", kFormatVersion));
  }
  run.status = read_status(fields);
  run.ending = fields.text("ending");
  run.message = fields.text("message");
  run.version = fields.text("mezzo");
  run.running_in = fields.text("running_in");
  run.precision = fields.text("precision");
  run.range_scaling = fields.flag("range_scaling");
  run.planned_steps = fields.count("planned_steps");
  run.resumed_from = fields.text("resumed_from");
  if (const auto settings = fields.object("settings")) {
    for (const auto& item : settings->items()) run.settings[item.key()] = as_text(item.value());
  }
}

void add_skips(History& history, int64_t count, std::string cause, std::string parameter) {
  Skips& skips = history.skips[{std::move(cause), std::move(parameter)}];
  if (skips.count == 0) skips.first_after = history.applied;
  skips.last_after = history.applied;
  skips.count += count;
  history.skipped += count;
}

// What a line of steps.jsonl and one of metrics.jsonl have in common, once its steps are counted.
void add_values(History& history, const Fields& line, bool applied, bool after_skip,
                std::optional<double> tokens) {
  if (applied) {
    history.loss.add(history.applied, line.number("loss"));
    history.grad_norm.add(history.applied, line.number("grad_norm"));
    history.learning_rate.add(history.applied, line.number("learning_rate"));
  }
  const int64_t tried = history.applied + history.skipped;
  history.loss_scale.add(tried, line.number("loss_scale"));
  if (after_skip) history.scale_when_skipped.add(tried, line.number("loss_scale"));

  const double seconds = line.number("seconds").value_or(history.seconds);
  const double elapsed = seconds - std::exchange(history.seconds, seconds);
  if (tokens && elapsed > 0) history.tokens_per_second.add(tried, *tokens / elapsed, elapsed);
}

void read_steps(const fs::path& path, History& history) {
  read_lines(path, [&](const Fields& line) {
    const std::string cause = line.text("skipped");
    const bool applied = cause.empty();
    // The first line of a resumed run does not say when its step began.
    const bool timed = line.step() <= history.applied + (applied ? 1 : 0);
    history.applied = line.step();
    if (!applied) add_skips(history, 1, cause, line.text("overflow_in"));
    add_values(history, line, applied, !applied, timed ? line.number("tokens") : std::nullopt);
  });
}

void read_logged_steps(const fs::path& path, History& history) {
  history.every_step = false;
  double tokens = 0;
  read_lines(path, [&](const Fields& line) {
    history.applied = line.step();
    const int64_t skips = line.count("skipped_steps").value_or(0) - history.skipped;
    if (skips > 0) add_skips(history, skips, "", "");
    const double total = line.number("tokens").value_or(tokens);
    add_values(history, line, true, skips > 0, total - std::exchange(tokens, total));
  });
}

bool is_input_fact(std::string_view key) {
  if (key.starts_with("eval_")) key.remove_prefix(5);
  return key.starts_with("unlabelled_") || key.starts_with("unknown_") ||
         key.starts_with("truncated_");
}

bool is_metric(const std::string& key) {
  return key.starts_with("eval_") && key != "eval_samples" && !is_input_fact(key);
}

void read_input_facts(const Fields& results, Run& run) {
  for (const auto& item : results.items()) {
    if (is_input_fact(item.key()) && item.value() != 0) {
      run.input_facts[item.key()] = as_text(item.value());
    }
  }
}

std::string choose_main_metric(const Run& run) {
  const std::string followed = run.setting("metric_for_best_model");
  // Each task's own comes before those that it shares with other tasks.
  const auto candidates = std::to_array<std::string>(
      {followed, "eval_" + followed, "eval_f1", "eval_ndcg_at_10", "eval_bleu", "eval_perplexity",
       "eval_pearson", "eval_micro_f1", "eval_accuracy"});
  for (const std::string& name : candidates) {
    if (name != "eval_loss" && run.metrics.contains(name)) return name;
  }
  return run.metrics.contains("eval_loss") ? "eval_loss" : "";
}

void read_evaluation(const Fields& line, Run& run) {
  for (const auto& item : line.items()) {
    if (!is_metric(item.key())) continue;
    run.metrics[item.key()].during_training.add(line.step(), line.number(item.key()));
  }
}

void read_eval_results(const Fields& results, Run& run) {
  read_input_facts(results, run);
  run.eval_samples = results.count("eval_samples");
  for (const auto& item : results.items()) {
    if (is_metric(item.key())) run.metrics[item.key()].saved_model = results.number(item.key());
  }
}

void read_confusion(const Fields& rows, Run& run) {
  Confusion confusion;
  for (const auto& actual : rows.items()) {
    const std::optional<Fields> row = rows.object(actual.key());
    if (!row) rows.reject(actual.key(), "an object");
    for (const auto& cell : row->items())
      confusion[actual.key()][cell.key()] = row->count(cell.key()).value_or(0);
  }
  run.confusion = std::move(confusion);
}

void read_train_results(const Fields& results, Run& run) {
  read_input_facts(results, run);
  run.best_step = results.count("best_step");
  run.peak_memory_bytes = results.number("peak_memory_bytes");
}

Range read_range(const Fields& fields) {
  return {fields.number("largest"), fields.number("median").value_or(0),
          fields.number("low").value_or(0), fields.number("underflow").value_or(0)};
}

Layer read_layer(const Fields& fields) {
  const std::optional<Fields> activation = fields.object("activation");
  if (!activation) fields.reject("activation", "an object");
  Layer layer{fields.text("name"), read_range(*activation)};
  if (const auto gradient = fields.object("gradient")) layer.gradient = read_range(*gradient);
  return layer;
}

std::vector<Survey> read_surveys(const fs::path& path) {
  if (!present(path)) return {};
  const json entries = parse(io::read_file(path), path.string());
  if (!entries.is_array()) {
    fail("{}: expected a JSON array, got {}", path.string(), entries.type_name());
  }
  std::vector<Survey> surveys;
  for (const json& entry : entries) {
    const std::string origin = std::format("{}, survey {}", path.string(), surveys.size() + 1);
    const Fields fields(entry, origin);
    Survey survey{fields.step(), fields.number("loss_scale").value_or(1)};
    if (survey.loss_scale <= 0) fields.reject("loss_scale", "positive");
    for (const json& layer : fields.array("layers")) {
      const std::string place = std::format("{}, layer {}", origin, survey.layers.size() + 1);
      survey.layers.push_back(read_layer({layer, place}));
    }
    surveys.push_back(std::move(survey));
  }
  return surveys;
}

void read_labels(const Fields& config, Run& run) {
  const std::optional<Fields> names = config.object("id2label");
  if (!names) return;
  for (const auto& item : names->items()) {
    const std::string& key = item.key();
    int64_t id = 0;
    if (!is_digits(key) ||
        std::from_chars(key.data(), key.data() + key.size(), id).ec != std::errc()) {
      config.reject("id2label", "an object whose keys are ids");
    }
    run.labels[id] = as_text(item.value());
  }
}

}  // namespace

Run read_run(const fs::path& folder) {
  if (!present(folder / kRunFile) && !present(folder / kStepsFile) &&
      !present(folder / kMetricsFile)) {
    fail("found no {}, {} or {} in {}. Pass the @output_dir of a training run", kRunFile,
         kStepsFile, kMetricsFile, folder.string());
  }
  Run run;
  read_object(folder / kRunFile, [&](const Fields& fields) { read_description(fields, run); });

  // A run that went wrong is the likeliest to leave a damaged file, and needs its report most.
  const auto salvage = [&](const std::function<void()>& read) {
    try {
      read();
    } catch (const InputError& error) {
      run.damage.emplace_back(error.what());
    }
  };
  const auto into_run = [&](void (*read)(const Fields&, Run&)) -> Reader {
    return [&run, read](const Fields& fields) { read(fields, run); };
  };
  if (present(folder / kStepsFile)) {
    salvage([&] { read_steps(folder / kStepsFile, run.history); });
  } else {
    salvage([&] { read_logged_steps(folder / kMetricsFile, run.history); });
  }
  salvage([&] { read_lines(folder / "eval_metrics.jsonl", into_run(read_evaluation)); });
  // Until a run finishes, these may be an earlier one's.
  if (run.status == Status::finished) {
    salvage([&] { read_object(folder / "train_results.json", into_run(read_train_results)); });
    salvage([&] { read_object(folder / "eval_results.json", into_run(read_eval_results)); });
    salvage([&] { read_object(folder / "confusion.json", into_run(read_confusion)); });
    for (const std::string_view config :
         {std::string_view("config.json"), io::kAdaptedModelConfig}) {
      salvage([&] { read_object(folder / config, into_run(read_labels)); });
    }
  }
  salvage([&] { run.surveys = read_surveys(folder / "layers.json"); });
  run.main_metric = choose_main_metric(run);
  return run;
}

}  // namespace mezzo::report
