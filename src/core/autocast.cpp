#include "mezzo/core/autocast.h"

#include <ATen/autocast_mode.h>

#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>

#include "core/compute_scope.h"
#include "core/thread_state.h"
#include "core/wide_scores.h"

namespace mezzo {
namespace {

// Points LibTorch's own autocast, which serves the stock layers, at a dtype until destroyed.
class StockAutocast {
 public:
  StockAutocast(at::DeviceType device, const Format& format)
      : device_(device),
        was_enabled_(at::autocast::is_autocast_enabled(device)),
        was_caching_(at::autocast::is_autocast_cache_enabled()),
        previous_dtype_(at::autocast::get_autocast_dtype(device)) {
    at::autocast::set_autocast_enabled(device, format.is_narrow());
    if (format.is_narrow()) at::autocast::set_autocast_dtype(device, format.dtype);
    // Its cache misses updates, and a copy made without gradients would cut them off later.
    at::autocast::set_autocast_cache_enabled(false);
  }
  StockAutocast(const StockAutocast&) = delete;
  StockAutocast& operator=(const StockAutocast&) = delete;
  ~StockAutocast() {
    at::autocast::set_autocast_enabled(device_, was_enabled_);
    at::autocast::set_autocast_dtype(device_, previous_dtype_);
    at::autocast::set_autocast_cache_enabled(was_caching_);
  }

 private:
  at::DeviceType device_;
  bool was_enabled_;
  bool was_caching_;
  at::ScalarType previous_dtype_;
};

// Weak references, so that the cache keeps no master alive and no address is reused under it.
struct CachedCopy {
  c10::weak_intrusive_ptr<at::TensorImpl, at::UndefinedTensorImpl> master;
  c10::weak_intrusive_ptr<at::StorageImpl> storage;
  const void* data;
  int64_t version;
  Scaled copy;

  static CachedCopy of(const at::Tensor& source, const Scaled& converted) {
    return {decltype(master)(source.getIntrusivePtr()), source.storage().getWeakStorageImpl(),
            source.const_data_ptr(), source._version(), converted};
  }

  bool is_current(const at::Tensor& source) const {
    return !storage.expired() && data == source.const_data_ptr() && version == source._version() &&
           (!copy.data.is_inference() || c10::InferenceMode::is_enabled());
  }
};

// Those of keep_compute_copy, for all threads.
struct LastingCopies {
  struct Entry {
    Format format;
    std::optional<CachedCopy> cached;
  };

  // Never destroyed: a static model may outlive any other static.
  static LastingCopies& all() {
    static auto* const instance = new LastingCopies;
    return *instance;
  }

  std::optional<Scaled> find(const at::Tensor& master, Format format,
                             const std::function<Scaled()>& convert) {
    const std::scoped_lock lock(mutex);
    const auto found = entries.find(master.unsafeGetTensorImpl());
    if (found == entries.end()) return std::nullopt;
    auto& [kept_format, cached] = found->second;
    if (!cached || kept_format != format || !cached->is_current(master)) {
      cached = CachedCopy::of(master, convert());
      kept_format = format;
    }
    return cached->copy;
  }

  std::mutex mutex;
  std::unordered_map<const at::TensorImpl*, Entry> entries;
};

Format format_of(Precision precision, bool range_scaling) {
  if (precision == Precision::fp16) return {at::kHalf, range_scaling};
  return {precision == Precision::bf16 ? at::kBFloat16 : at::kFloat};
}

}  // namespace

struct ComputeScope {
  Format format;
  std::unordered_map<const at::TensorImpl*, CachedCopy> copies;
};

struct Autocast::State {
  ComputeScope scope;
  StockAutocast cpu{at::kCPU, scope.format};
  StockAutocast cuda{at::kCUDA, scope.format};
  WideScores wide_scores;
  Override<ComputeScope*> innermost{thread_state.scope, &scope};
};

Autocast::Autocast(Precision precision, bool range_scaling)
    : state_(std::make_unique<State>(ComputeScope{format_of(precision, range_scaling)})) {}

Autocast::~Autocast() = default;

Format scope_format() {
  return thread_state.scope != nullptr ? thread_state.scope->format : Format{};
}

Format compute_format(const at::Tensor& input) {
  return input.scalar_type() == at::kDouble ? Format{at::kDouble} : scope_format();
}

Precision precision_of(Format format) {
  if (format.dtype == at::kHalf) return Precision::fp16;
  return format.dtype == at::kBFloat16 ? Precision::bf16 : Precision::fp32;
}

Scaled compute_copy(const at::Tensor& master, const std::function<Scaled()>& convert) {
  // An inference tensor has no version, so a change to it could not be seen.
  if (thread_state.scope == nullptr || master.is_inference()) return convert();

  if (!master.requires_grad()) {
    if (const auto copy = LastingCopies::all().find(master, scope_format(), convert)) return *copy;
  }
  auto& copies = thread_state.scope->copies;
  const at::TensorImpl* key = master.unsafeGetTensorImpl();
  if (const auto found = copies.find(key);
      found != copies.end() && found->second.is_current(master)) {
    return found->second.copy;
  }
  Scaled copy = convert();
  // Only the copy of a temporary can be left over, and a sweep for each weight would be quadratic.
  if (!master.is_leaf() || !master.requires_grad()) {
    std::erase_if(copies, [](const auto& entry) { return entry.second.master.expired(); });
  }
  copies.insert_or_assign(key, CachedCopy::of(master, copy));
  return copy;
}

std::shared_ptr<void> keep_compute_copy(const at::Tensor& master) {
  LastingCopies& copies = LastingCopies::all();
  const std::scoped_lock lock(copies.mutex);
  copies.entries.try_emplace(master.unsafeGetTensorImpl());
  // It holds the master, so that no other tensor gets that address meanwhile.
  return {&copies, [master](LastingCopies* from) {
            const std::scoped_lock erasing(from->mutex);
            from->entries.erase(master.unsafeGetTensorImpl());
          }};
}

}  // namespace mezzo
