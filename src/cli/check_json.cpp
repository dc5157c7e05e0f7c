#include "cli/check_json.h"

#include <span>

#include <nlohmann/json.hpp>

namespace mezzo::cli {
namespace {

using Json = nlohmann::ordered_json;
using Mode = PrecisionCheck::Mode;
using Layer = PrecisionCheck::Layer;

// Leaves out what is empty. JSON writes an infinity as null.
void put(Json& object, const std::string& key, std::optional<double> value) {
  if (value) object[key] = *value;
}

Json layer_json(const Layer& layer, std::span<const Mode> modes) {
  Json object{{"name", layer.name},
              {"largest_activation", layer.largest_activation},
              {"largest_gradient", layer.largest_gradient},
              {"activation_underflow", layer.activation_underflow},
              {"gradient_underflow", layer.gradient_underflow},
              {"output_error", Json::object()},
              {"gradient_error", Json::object()}};
  put(object, "headroom", layer.headroom());
  for (size_t i = 0; i < modes.size(); ++i) {
    put(object["output_error"], modes[i].key, layer.errors[i].output);
    put(object["gradient_error"], modes[i].key, layer.errors[i].gradient);
  }
  return object;
}

}  // namespace

std::string as_json(const PrecisionCheck& result) {
  Json object{{"precision", result.modes[result.chosen].key},
              {"safe", result.is_safe()},
              {"verdict", result.verdict()},
              {"records", result.records.value_or(0)},
              {"peak_memory_bytes", result.peak_memory_bytes.value_or(0)}};
  if (result.peak_gpu_memory_bytes) object["peak_gpu_memory_bytes"] = *result.peak_gpu_memory_bytes;
  for (const Mode& mode : result.modes) {
    Json entry{{"safe", mode.problem.empty()}, {"loss_scale", mode.loss_scale}};
    put(entry, "loss", mode.loss);
    put(entry, "gradient_error", mode.gradient_error);
    if (!mode.problem.empty()) entry["problem"] = mode.problem;
    object["precisions"][mode.key] = entry;
  }
  for (const Layer& layer : result.layers) {
    object["layers"].push_back(layer_json(layer, std::span(result.modes).subspan(1)));
  }
  return object.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace mezzo::cli
