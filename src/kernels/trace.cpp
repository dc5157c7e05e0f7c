#include "kernels/trace.h"

#include <mutex>
#include <utility>
#include "kernels/switches.h"

namespace mezzo::kernels {
namespace {

std::mutex trace_mutex;

}  // namespace

Trace::Trace() : outer_(switches.trace.exchange(this)) {}

Trace::~Trace() {
  switches.trace = outer_;
}

void Trace::record(std::initializer_list<std::string_view> parts, int64_t multiply_adds) {
  Trace* trace = switches.trace;
  if (trace == nullptr) return;
  std::string name;
  for (const std::string_view part : parts) name.append(name.empty() ? "" : "/").append(part);
  const std::scoped_lock lock(trace_mutex);
  trace->kernels_.insert(std::move(name));
  trace->multiply_adds_ += multiply_adds;
}

void Trace::record_fallback(std::string_view work) {
  Trace* trace = switches.trace;
  if (trace == nullptr) return;
  const std::scoped_lock lock(trace_mutex);
  trace->fallbacks_.emplace(work);
}

}  // namespace mezzo::kernels
