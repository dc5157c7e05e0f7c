#include "kernels/trace.h"

#include <utility>

namespace mezzo::kernels {
namespace {

thread_local Trace* active_trace = nullptr;

}  // namespace

Trace::Trace() : outer_(std::exchange(active_trace, this)) {}

Trace::~Trace() {
  active_trace = outer_;
}

void Trace::record(std::initializer_list<std::string_view> parts) {
  if (active_trace == nullptr) return;
  std::string name;
  for (const std::string_view part : parts) name.append(name.empty() ? "" : "/").append(part);
  active_trace->kernels_.insert(std::move(name));
}

}  // namespace mezzo::kernels
