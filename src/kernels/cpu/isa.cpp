#include "kernels/cpu/isa.h"

#include "kernels/cpu/targets.h"

#include <hwy/targets.h>

#include <cstdlib>
#include <format>
#include <stdexcept>
#include <string>
#include "kernels/switches.h"

namespace mezzo::kernels {
namespace {

Isa default_isa() {
  const std::vector<Isa> supported = supported_isas();
  const char* wanted = std::getenv("MEZZO_ISA");
  if (wanted == nullptr || *wanted == '\0') return supported.front();
  std::string names;
  for (const Isa isa : supported) {
    if (to_string(isa) == wanted) return isa;
    names += std::format("{}{}", names.empty() ? "" : ", ", to_string(isa));
  }
  throw std::invalid_argument(
      std::format("MEZZO_ISA is '{}', but this processor runs only: {}", wanted, names));
}

}  // namespace

std::string_view to_string(Isa isa) {
  if (isa == Isa::zen4) return "zen4";
  if (isa == Isa::avx512) return "avx512";
  return isa == Isa::avx2 ? "avx2" : "portable";
}

std::vector<Isa> supported_isas() {
  const int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  std::vector<Isa> isas;
  if ((targets & HWY_AVX3_ZEN4) != 0) isas.push_back(Isa::zen4);
  if ((targets & HWY_AVX3) != 0) isas.push_back(Isa::avx512);
  if ((targets & HWY_AVX2) != 0) isas.push_back(Isa::avx2);
  if (isa_of_target(HWY_STATIC_TARGET) == Isa::portable) isas.push_back(Isa::portable);
  return isas;
}

Isa active_isa() {
  static const Isa unforced = default_isa();
  return switches.isa.load().value_or(unforced);
}

#if HWY_ARCH_X86_64
bool uses_vnni() {
  const Isa isa = active_isa();
  if (isa == Isa::portable || switches.without_vnni) return false;
  return isa == Isa::avx2 ? __builtin_cpu_supports("avxvnni")
                          : __builtin_cpu_supports("avx512vnni");
}

bool has_faster_integers() {
  // Zen 3 brought VPCLMULQDQ, and a second pipe for integer products.
  const bool is_late_zen = __builtin_cpu_is("amd") && __builtin_cpu_supports("vpclmulqdq");
  return uses_vnni() || (is_late_zen && active_isa() != Isa::portable);
}
#else
bool uses_vnni() {
  return false;
}
bool has_faster_integers() {
  return false;
}
#endif

void force_isa(std::optional<Isa> isa) {
  switches.isa = isa;
}

}  // namespace mezzo::kernels
