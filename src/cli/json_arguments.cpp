#include "cli/json_arguments.h"

#include <format>
#include <fstream>
#include <string_view>

#include <nlohmann/json.hpp>

#include "base/fail.h"

namespace mezzo::cli {
namespace {

using Json = nlohmann::ordered_json;

// No argument is deeper, and writing one out recurses.
bool refuse_deep(int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
  constexpr int kDeepest = 16;
  if (depth > kDeepest) throw Json::other_error::create(501, "it is nested too deeply", nullptr);
  return true;
}

Json parse_object(auto&& input, std::string_view origin) {
  try {
    Json object = Json::parse(input, refuse_deep);
    if (!object.is_object()) fail(R"({} must hold one JSON object, as in {{"name": 1}})", origin);
    return object;
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    fail("{} is not JSON: {:.200}", origin, reason.substr(reason.find("] ") + 2));
  }
}

std::string as_word(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace

std::vector<std::string> with_arguments_from_file(std::span<const std::string> words) {
  if (words.empty() || words[0].starts_with('-') || !words[0].ends_with(".json"))
    return {words.begin(), words.end()};
  std::ifstream file(words[0]);
  if (file.peek(); !file) fail("cannot read the arguments in {}", words[0]);
  const Json arguments = parse_object(file, words[0]);
  std::vector<std::string> all;
  for (const auto& [key, value] : arguments.items()) {
    if (value.empty()) continue;  // Null, or an empty list or object.
    std::string word = as_word(value);
    if (value.is_array() && key != "class_names") {
      word.clear();
      for (const Json& item : value) word += (word.empty() ? "" : ",") + as_word(item);
    }
    all.push_back(std::format("--{}={}", key, word));
  }
  all.insert(all.end(), words.begin() + 1, words.end());
  return all;
}

ScheduleArguments parse_schedule_arguments(const std::string& text) {
  const Json object = parse_object(text, "--lr_scheduler_kwargs");
  ScheduleArguments arguments;
  for (const auto& [key, value] : object.items()) {
    if (value.is_number()) {
      arguments[key] = value.get<double>();
    } else if (!value.is_null()) {
      arguments[key] = as_word(value);
    }
  }
  return arguments;
}

}  // namespace mezzo::cli
