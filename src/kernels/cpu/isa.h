#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace mezzo::kernels {

// The instruction sets that each vector kernel is compiled for. `portable` is the best that the
// compiler's baseline offers: SSE2 on x86-64, NEON on Arm. `zen4` is AVX-512 with bf16 on AMD's
// processors; Intel's are faster on AMX, which oneDNN uses.
enum class Isa : std::uint8_t { portable, avx2, avx512, zen4 };

std::string_view to_string(Isa isa);

// Those that this processor runs, best first.
std::vector<Isa> supported_isas();

// The forced one, else $MEZZO_ISA, else the best. Throws std::invalid_argument if $MEZZO_ISA names
// no supported instruction set.
Isa active_isa();

// Whether one instruction multiplies pairs of int16 and adds them up, at the active one's width.
bool uses_vnni();

// Whether it multiplies int16 faster than fp32: with VNNI, and on Zen 3.
bool has_faster_integers();

// Process-wide, for tests and benchmarks; nullopt lifts it.
void force_isa(std::optional<Isa> isa);

}  // namespace mezzo::kernels
