#include "mezzo/models/config.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "base/fail.h"
#include "base/join.h"
#include "io/files/json_file.h"
#include "io/limits.h"

namespace mezzo {
namespace {

using Json = nlohmann::json;

static_assert(Config::kMaxSize == limits::kMaxDimension);
static_assert(Config::kMaxLayers == limits::kLayers.most);

// The first name of each is the one that is written.
constexpr std::array<std::pair<std::string_view, Activation>, 8> kActivations{{
    {"gelu", Activation::gelu},
    {"gelu_python", Activation::gelu},
    {"gelu_new", Activation::gelu_tanh},
    {"gelu_fast", Activation::gelu_tanh},
    {"gelu_pytorch_tanh", Activation::gelu_tanh},
    {"relu", Activation::relu},
    {"silu", Activation::silu},
    {"swish", Activation::silu},
}};

}  // namespace

std::optional<Activation> activation_named(std::string_view name) {
  for (const auto& [known, function] : kActivations) {
    if (known == name) return function;
  }
  return std::nullopt;
}

struct Config::File {
  const Json& at(std::string_view key) const {
    static const Json null;
    const auto found = values.find(key);
    return found != values.end() ? *found : null;
  }

  void check(const limits::Limit& limit, int64_t count, std::string_view keys) const {
    limit.check(count, std::format("{}: {}", origin, keys));
  }

  std::string origin;
  Json values;
};

Config::Config(std::string_view text, std::string origin) : file_(std::make_unique<File>()) {
  file_->values = io::parse_json(text, origin);
  if (!file_->values.is_object()) fail("{} must be a JSON object", origin);
  file_->origin = std::move(origin);
}

Config Config::read(const std::filesystem::path& path) {
  Config config("{}", path.string());
  config.file_->values = io::read_json_object(path);
  return config;
}

Config::Config(Config&& other) noexcept = default;
Config& Config::operator=(Config&& other) noexcept = default;
Config::~Config() = default;

void Config::reject(std::string_view key, std::string_view expectation) const {
  fail("{}: {} is {:.80}, but {}", file_->origin, key, file_->at(key).dump(), expectation);
}

bool Config::is_null(std::string_view key) const {
  return file_->values.contains(key) && file_->at(key).is_null();
}

void Config::require_off(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (!file_->at(key).empty() && file_->at(key) != Json(false))
      reject(key, "Mezzo does not support it");
  }
}

void Config::require_others_off(std::initializer_list<std::string_view> known) const {
  for (const auto& item : file_->values.items()) {
    if (std::ranges::count(known, item.key()) == 0) require_off({item.key()});
  }
}

int64_t Config::integer(std::string_view key, int64_t fallback, int64_t min, int64_t max) const {
  const Json& value = file_->at(key);
  if (value.is_null()) return fallback;
  if (!value.is_number_integer() || value < min || value > max) {
    reject(key, std::format("it must be an integer from {} to {}", min, max));
  }
  return value.get<int64_t>();
}

int64_t Config::size(std::string_view key, int64_t fallback) const {
  return integer(key, fallback, 1, limits::kMaxDimension);
}

int64_t Config::heads(std::string_view key, int64_t fallback) const {
  return integer(key, fallback, 1, limits::kMaxHeads);
}

int64_t Config::layers(std::string_view key, int64_t fallback) const {
  return integer(key, fallback, 1, limits::kLayers.most);
}

std::vector<int64_t> Config::integers(std::string_view key, std::vector<int64_t> fallback,
                                      int64_t min, int64_t max) const {
  const Json& value = file_->at(key);
  if (value.is_null()) return fallback;
  if (!value.is_array()) return {integer(key, min, min, max)};
  const auto fits = [&](const Json& item) {
    return item.is_number_integer() && item >= min && item <= max;
  };
  if (value.empty() || !std::ranges::all_of(value, fits)) {
    reject(key, std::format("it must list integers from {} to {}", min, max));
  }
  return value.get<std::vector<int64_t>>();
}

bool Config::flag(std::string_view key, bool fallback) const {
  const Json& value = file_->at(key);
  if (value.is_null()) return fallback;
  if (!value.is_boolean()) reject(key, "it must be true or false");
  return value.get<bool>();
}

double Config::real(std::string_view key, double fallback, double min, double max) const {
  const Json& value = file_->at(key);
  if (value.is_null()) return fallback;
  if (!value.is_number() || value < min || value > max) {
    reject(key, std::format("it must be a number from {} to {}", min, max));
  }
  return value.get<double>();
}

double Config::fraction(std::string_view key, double fallback) const {
  return real(key, fallback, 0, limits::kMaxDropout);
}

double Config::epsilon(std::string_view key, double fallback) const {
  return real(key, fallback, limits::kMinNormEpsilon, 1);
}

double Config::number(std::string_view key, double fallback) const {
  return real(key, fallback, 0, limits::kMaxInitializerScale);
}

std::string Config::text(std::string_view key, std::string_view fallback) const {
  const Json& value = file_->at(key);
  if (value.is_null()) return std::string(fallback);
  if (!value.is_string()) reject(key, "it must be a string");
  return value.get<std::string>();
}

std::string Config::choice(std::string_view key,
                           std::initializer_list<std::string_view> choices) const {
  std::string value = text(key, *choices.begin());
  if (std::ranges::count(choices, value) > 0) return value;
  reject(key, "Mezzo has only: " + join(choices));
}

std::vector<std::string> Config::choices(std::string_view key,
                                         std::initializer_list<std::string_view> allowed) const {
  const Json& value = file_->at(key);
  if (value.is_null()) return {};
  const auto is_allowed = [&](const Json& item) {
    return item.is_string() && std::ranges::count(allowed, item.get<std::string>()) > 0;
  };
  if (!value.is_array() || !std::ranges::all_of(value, is_allowed)) {
    reject(key, "it must be a list of these: " + join(allowed));
  }
  return value.get<std::vector<std::string>>();
}

Config Config::section(std::string_view key) const {
  const Json& value = file_->at(key);
  if (!value.is_null() && !value.is_object()) reject(key, "it must be an object");
  return {value.is_null() ? "{}" : value.dump(), std::format("{}: {}", file_->origin, key)};
}

Activation Config::activation(std::string_view key, Activation fallback) const {
  if (file_->at(key).is_null()) return fallback;
  if (const std::optional<Activation> function = activation_named(text(key, ""))) return *function;
  reject(key, "Mezzo has only gelu, gelu_new, relu and silu");
}

std::string Config::json(std::string_view key) const {
  return file_->at(key).dump();
}

void Config::check_layers(int64_t count, std::string_view keys) const {
  file_->check(limits::kLayers, count, keys);
}

// The limits on each key keep these products within 64 bits.
void Config::check_size(std::initializer_list<Matrices> model) const {
  for (const char* key : {"num_labels", "max_segments"}) {
    if (file_->at(key).is_number_integer())
      file_->check(limits::kHeadRows, file_->at(key).get<int64_t>(), key);
  }
  int64_t parameters = 0;
  for (const auto& [keys, rows, cols, count] : model) {
    file_->check(limits::kMatrixValues, rows * cols, keys);
    parameters += rows * cols * count;
  }
  const auto share = [](const Matrices& part) { return part.rows * part.cols * part.count; };
  file_->check(limits::kParameters, parameters,
               std::format("{}, in all layers", std::ranges::max(model, {}, share).keys));
}

std::string Config::architecture() const {
  const Json& names = file_->at("architectures");
  const bool is_one = names.is_array() && names.size() == 1 && names[0].is_string();
  return is_one ? names[0].get<std::string>() : "";
}

std::vector<std::string> Config::labels() const {
  const Json& names = file_->at("id2label");
  std::vector<std::string> labels;
  for (size_t id = 0; id < names.size(); ++id) {
    const auto name = names.find(std::to_string(id));
    if (name == names.end()) reject("id2label", "it must map each id from 0 up to a name");
    labels.push_back(name->is_string() ? name->get<std::string>() : name->dump());
  }
  return labels;
}

void Config::set(std::string_view key, int64_t value) {
  file_->values[key] = value;
}
void Config::set(std::string_view key, double value) {
  file_->values[key] = value;
}
void Config::set(std::string_view key, std::string_view value) {
  file_->values[key] = value;
}

void Config::set(std::string_view key, Activation value) {
  set(key, std::ranges::find(kActivations, value, [](const auto& entry) {
             return entry.second;
           })->first);
}

void Config::set_flag(std::string_view key, bool value) {
  file_->values[key] = value;
}

void Config::set_json(std::string_view key, std::string_view value) {
  file_->values[key] = io::parse_json(value, key);
}

void Config::set_labels(const std::vector<std::string>& labels) {
  for (const char* stale : {"id2label", "label2id", "num_labels", "_num_labels"})
    file_->values.erase(stale);
  for (size_t id = 0; id < labels.size(); ++id) {
    file_->values["id2label"][std::to_string(id)] = labels[id];
    file_->values["label2id"][labels[id]] = id;
  }
}

std::string Config::dump() const {
  return file_->values.dump();
}

}  // namespace mezzo
