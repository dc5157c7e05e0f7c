#include "mezzo/amp/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <span>

namespace mezzo {
namespace {

using Mode = PrecisionCheck::Mode;
using Layer = PrecisionCheck::Layer;

constexpr double kLargestFp16 = 65504;

std::span<const Mode> narrow_modes(const PrecisionCheck& result) {
  return std::span(result.modes).subspan(1);
}

std::string show_number(std::optional<double> value) {
  if (!value) return "-";
  return std::isfinite(*value) ? std::format("{:.1e}", *value) : "inf";
}

std::string show_share(double share) {
  return std::format("{:.1f}%", 100 * share);
}

std::string show_bytes(int64_t bytes) {
  const double megabytes = static_cast<double>(bytes) / 1e6;
  return megabytes < 1000 ? std::format("{:.0f} MB", megabytes)
                          : std::format("{:.1f} GB", megabytes / 1000);
}

std::string layer_table(const PrecisionCheck& result) {
  size_t width = std::string_view("layer").size();
  for (const Layer& layer : result.layers) width = std::max(width, layer.name.size());
  std::string groups = std::format("{:{}}{:>27}{:>18}", "", width, "activation", "gradient");
  std::string columns = std::format("{:{}}{:>9}{:>9}{:>9}{:>9}{:>9}", "layer", width, "largest",
                                    "headroom", "to zero", "largest", "to zero");
  for (const Mode& mode : narrow_modes(result)) {
    groups += std::format("{:>19}", mode.name);
    columns += std::format("{:>10}{:>9}", "output", "gradient");
  }
  std::string text = groups + '\n' + columns + '\n';
  for (const Layer& layer : result.layers) {
    const std::optional<double> headroom = layer.headroom();
    text += std::format(
        "{:{}}{:>9}{:>9}{:>9}{:>9}{:>9}", layer.name, width, show_number(layer.largest_activation),
        headroom ? std::format("{:.1f}", *headroom) : "-", show_share(layer.activation_underflow),
        show_number(layer.largest_gradient), show_share(layer.gradient_underflow));
    for (const auto& [output, gradient] : layer.errors) {
      text += std::format("{:>10}{:>9}", show_number(output), show_number(gradient));
    }
    text += '\n';
  }
  return text + std::format(
                    "\n{}Headroom: doublings left below 65504. To zero: the share that "
                    "plain fp16 loses,\nat its loss scale of {:g}. Under each precision: relative "
                    "errors against fp32.\n",
                    result.records ? std::format("On {} records. ", *result.records) : "",
                    result.modes.at(1).loss_scale);
}

std::string note_on_headroom(const PrecisionCheck& result) {
  const auto beyond = std::ranges::count_if(
      result.layers, [](const Layer& layer) { return layer.largest_activation > kLargestFp16; });
  if (beyond == 0) return "";
  return std::format(
      "Layers beyond fp16's limit: {}. Outputs are summed in fp32, so plain fp16 overflows only "
      "where\nsuch a value goes into a matrix product.\n",
      beyond);
}

std::string mode_line(const Mode& mode) {
  std::string text = std::format("{:18} {:7}", mode.name, mode.problem.empty() ? "safe" : "UNSAFE");
  text += mode.loss ? std::format(" loss {:.6g}", *mode.loss) : " no finite loss";
  if (mode.gradient_error) text += ", gradient error " + show_number(mode.gradient_error);
  return text + '\n';
}

}  // namespace

std::optional<double> PrecisionCheck::Layer::headroom() const {
  if (largest_activation == 0) return std::nullopt;
  return std::log2(kLargestFp16 / largest_activation);
}

std::string PrecisionCheck::verdict() const {
  const Mode& mode = modes[chosen];
  if (is_safe()) return std::format("{} is safe for this model on these records", mode.name);
  if (!modes.front().problem.empty()) return "this model fails even in fp32: " + modes[0].problem;
  std::string safe;
  for (const Mode& other : modes) {
    if (other.problem.empty()) safe += (safe.empty() ? "" : " or ") + other.options;
  }
  return std::format("{} is unsafe for this model: {}. Safe here: {}", mode.name, mode.problem,
                     safe);
}

std::string PrecisionCheck::table() const {
  std::string text = layer_table(*this) + note_on_headroom(*this) + '\n';
  for (const Mode& mode : modes) text += mode_line(mode);
  text += std::format("\nVerdict: {}.\n", verdict());
  if (!peak_memory_bytes) return text;
  text += "Expected peak memory: " + show_bytes(*peak_memory_bytes);
  if (peak_gpu_memory_bytes) {
    text += std::format(", and {} of tensors on the GPU", show_bytes(*peak_gpu_memory_bytes));
  }
  return text + ".\n";
}

}  // namespace mezzo
