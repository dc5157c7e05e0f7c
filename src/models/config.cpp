#include "models/config.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "core/fail.h"
#include "core/join.h"
#include "io/files/json_file.h"

namespace mezzo {
namespace {

using nlohmann::json;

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

Config::Config(std::string_view text, std::string origin)
    : origin_(std::move(origin)), json_(std::make_unique<json>(io::parse_json(text, origin_))) {}

Config Config::read(const std::filesystem::path& path) {
  Config config("{}", path.string());
  *config.json_ = io::read_json_object(path);
  return config;
}

Config::Config(Config&&) noexcept = default;
Config& Config::operator=(Config&&) noexcept = default;
Config::~Config() = default;

const json& Config::at(std::string_view key) const {
  static const json null;
  const auto found = json_->find(key);
  return found != json_->end() ? *found : null;
}

void Config::reject(std::string_view key, std::string_view expectation) const {
  fail("{}: {} is {:.80}, but {}", origin_, key, at(key).dump(), expectation);
}

bool Config::is_null(std::string_view key) const {
  return json_->contains(key) && at(key).is_null();
}

void Config::require_off(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (!at(key).empty() && at(key) != json(false)) reject(key, "Mezzo does not support it");
  }
}

void Config::require_others_off(std::initializer_list<std::string_view> known) const {
  for (const auto& item : json_->items()) {
    if (std::ranges::count(known, item.key()) == 0) require_off({item.key()});
  }
}

int64_t Config::integer(std::string_view key, int64_t fallback, int64_t min, int64_t max) const {
  const json& value = at(key);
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
  const json& value = at(key);
  if (value.is_null()) return fallback;
  if (!value.is_array()) return {integer(key, min, min, max)};
  const auto fits = [&](const json& item) {
    return item.is_number_integer() && item >= min && item <= max;
  };
  if (value.empty() || !std::ranges::all_of(value, fits)) {
    reject(key, std::format("it must list integers from {} to {}", min, max));
  }
  return value.get<std::vector<int64_t>>();
}

bool Config::flag(std::string_view key, bool fallback) const {
  const json& value = at(key);
  if (value.is_null()) return fallback;
  if (!value.is_boolean()) reject(key, "it must be true or false");
  return value.get<bool>();
}

double Config::real(std::string_view key, double fallback, double min, double max) const {
  const json& value = at(key);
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
  const json& value = at(key);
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

Activation Config::activation(std::string_view key, Activation fallback) const {
  if (at(key).is_null()) return fallback;
  if (const std::optional<Activation> function = activation_named(text(key, ""))) return *function;
  reject(key, "Mezzo has only gelu, gelu_new, relu and silu");
}

void Config::check(const limits::Limit& limit, int64_t count, std::string_view keys) const {
  limit.check(count, std::format("{}: {}", origin_, keys));
}

// The limits on each key keep these products within 64 bits.
void Config::check_size(std::initializer_list<Matrices> model) const {
  for (const char* key : {"num_labels", "max_segments"}) {
    if (at(key).is_number_integer()) check(limits::kHeadRows, at(key).get<int64_t>(), key);
  }
  int64_t parameters = 0;
  for (const auto& [keys, rows, cols, count] : model) {
    check(limits::kMatrixValues, rows * cols, keys);
    parameters += rows * cols * count;
  }
  const auto share = [](const Matrices& part) { return part.rows * part.cols * part.count; };
  check(limits::kParameters, parameters,
        std::format("{}, in all layers", std::ranges::max(model, {}, share).keys));
}

std::string Config::architecture() const {
  const json& names = at("architectures");
  const bool is_one = names.is_array() && names.size() == 1 && names[0].is_string();
  return is_one ? names[0].get<std::string>() : "";
}

std::vector<std::string> Config::labels() const {
  const json& names = at("id2label");
  std::vector<std::string> labels;
  for (size_t id = 0; id < names.size(); ++id) {
    const auto name = names.find(std::to_string(id));
    if (name == names.end()) reject("id2label", "it must map each id from 0 up to a name");
    labels.push_back(name->is_string() ? name->get<std::string>() : name->dump());
  }
  return labels;
}

void Config::set(std::string_view key, int64_t value) {
  (*json_)[key] = value;
}
void Config::set(std::string_view key, double value) {
  (*json_)[key] = value;
}
void Config::set(std::string_view key, std::string_view value) {
  (*json_)[key] = value;
}

void Config::set(std::string_view key, Activation value) {
  set(key, std::ranges::find(kActivations, value, [](const auto& entry) {
             return entry.second;
           })->first);
}

void Config::set_flag(std::string_view key, bool value) {
  (*json_)[key] = value;
}

void Config::set_json(std::string_view key, const json& value) {
  (*json_)[key] = value;
}

void Config::set_labels(const std::vector<std::string>& labels) {
  for (const char* stale : {"id2label", "label2id", "num_labels", "_num_labels"})
    json_->erase(stale);
  for (size_t id = 0; id < labels.size(); ++id) {
    (*json_)["id2label"][std::to_string(id)] = labels[id];
    (*json_)["label2id"][labels[id]] = id;
  }
}

std::string Config::dump() const {
  return json_->dump();
}

void Config::save(const std::filesystem::path& path, std::string_view architecture) const {
  json saved = *json_;
  saved["architectures"] = json::array({architecture});
  saved["dtype"] = "float32";
  // These described the checkpoint that the model came from.
  for (const char* stale :
       {"torch_dtype", "_name_or_path", "transformers_version", "transformers_weights"})
    saved.erase(stale);
  io::write_json(path, saved);
}

}  // namespace mezzo
