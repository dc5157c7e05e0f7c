// The three products of a linear layer on each engine: the basis for the choice in matmul().

#include <benchmark/benchmark.h>

#include <cstdint>
#include <exception>
#include <format>
#include <iostream>
#include <random>
#include <vector>

#include "kernels/cpu/convert.h"
#include "kernels/cpu/matmul.h"
#include "kernels/cpu/survey.h"
#include "kernels/switches.h"

namespace mezzo::kernels {
namespace {

// BERT-base's feed-forward layer on 32 sentences.
constexpr int64_t kTokens = 800;
constexpr int64_t kIn = 768;
constexpr int64_t kOut = 3072;

struct Storage {
  std::vector<float> values;
  std::vector<uint16_t> survey;
};

// In fp16 it is surveyed, as the kernel that writes it would do.
Operand random_matrix(int64_t rows, int64_t cols, Dtype dtype, Storage& storage) {
  std::mt19937 generator(rows);
  std::normal_distribution<float> normal;
  std::vector<float> values(rows * cols);
  for (float& value : values) value = normal(generator);
  storage.values.resize(values.size());
  narrow(values.data(), rows, cols, {storage.values.data(), dtype}, nullptr);
  const Operand matrix{storage.values.data(), dtype, rows, cols};
  return dtype == Dtype::fp16 ? surveyed(matrix, storage.survey) : matrix;
}

enum class Pass : std::uint8_t { forward, input_gradient, weight_gradient };

enum class Words : std::uint8_t { floats, integers, integers_without_vnni };

void run(benchmark::State& state, MatmulEngine engine, Dtype dtype, Words words, Pass pass) {
  std::vector<Storage> storage(3);
  const Operand x = random_matrix(kTokens, kIn, dtype, storage[0]);
  const Operand weight = random_matrix(kOut, kIn, dtype, storage[1]);
  const Operand grad = random_matrix(kTokens, kOut, dtype, storage[2]);
  std::vector<float> result(kTokens * kOut);
  Product product{x, weight.transposed(), result.data()};
  if (pass == Pass::input_gradient) product = {grad, weight, result.data()};
  if (pass == Pass::weight_gradient) product = {grad.transposed(), x, result.data()};

  product.a.as_integers = words != Words::floats;
  switches.without_vnni = words == Words::integers_without_vnni;
  force_matmul_engine(engine);
  matmul(product);  // oneDNN generates code on the first call.
  while (state.KeepRunning()) matmul(product);
  state.counters["flops"] = {2.0 * kTokens * kIn * kOut,
                             benchmark::Counter::kIsIterationInvariantRate};
}

void register_passes(const std::string& name, MatmulEngine engine, Dtype dtype, Words words) {
  for (const auto& [pass, pass_name] :
       {std::pair(Pass::forward, "forward"), std::pair(Pass::input_gradient, "input_gradient"),
        std::pair(Pass::weight_gradient, "weight_gradient")}) {
    benchmark::RegisterBenchmark(std::format("{}/{}", name, pass_name), run, engine, dtype, words,
                                 pass)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  }
}

void register_benchmarks() {
  for (const Dtype dtype : {Dtype::fp16, Dtype::bf16, Dtype::fp32}) {
    for (const MatmulEngine engine : matmul_engines()) {
      register_passes(std::format("{}/{}", to_string(dtype), to_string(engine)), engine, dtype,
                      Words::floats);
    }
  }
  register_passes("int16/packed", MatmulEngine::packed, Dtype::fp16, Words::integers);
  register_passes("int16/packed_without_vnni", MatmulEngine::packed, Dtype::fp16,
                  Words::integers_without_vnni);
}

}  // namespace
}  // namespace mezzo::kernels

int main(int argc, char** argv) try {
  mezzo::kernels::register_benchmarks();
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
