// Counts on the emulator what a step of BERT-base at 32 x 128 asks of a GPU, as a Markdown table.

#include <exception>
#include <format>
#include <iostream>
#include <string_view>

#include "gpu/emulator/bert_traffic.h"
#include "gpu/emulator/device.h"
#include "mezzo/core/log.h"

namespace {

using mezzo::emulator::bert_traffic;
using mezzo::emulator::StepTraffic;

// Launches do not depend on the widths, so a thin model has as many. A layer is the difference
// between three and two, since the last one computes only the rows that the head reads.
void print_row(mezzo::Precision precision) {
  const StepTraffic step = bert_traffic({12, 2, 8, 2, 16}, precision);
  const StepTraffic two = bert_traffic({2, 12, 64, 32, 128}, precision);
  const StepTraffic three = bert_traffic({3, 12, 64, 32, 128}, precision);
  const auto gigabytes = [](mezzo::emulator::Traffic x) {
    return static_cast<double>(x.bytes) / 1e9;
  };
  std::cout << std::format("| {} | {} | {} | {:.2f} | {:.2f} |\n", to_string(precision),
                           step.passes.launches + step.weights.launches,
                           (three.passes - two.passes).launches,
                           gigabytes(three.passes - two.passes),
                           gigabytes(three.weights - two.weights))
            << std::flush;
}

}  // namespace

int main() {
  try {
    mezzo::set_log_handler([](mezzo::LogLevel, std::string_view) {});
    const auto card = mezzo::ops::cuda::make_accelerator(mezzo::emulator::platform());
    const mezzo::ops::UseAccelerator in_use(*card);
    std::cout << "| BERT-base, 32 x 128 | Launches a step | A layer's launches | Its GB | "
                 "GB to round and update its weights |\n|---|---|---|---|---|\n";
    print_row(mezzo::Precision::fp16);
    print_row(mezzo::Precision::bf16);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "gpu_traffic: error: " << error.what() << '\n';
    return 1;
  }
}
