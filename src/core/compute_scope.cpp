#include "core/compute_scope.h"

#include <c10/core/InferenceMode.h>

#include <mutex>
#include <utility>

namespace mezzo {
namespace {

const c10::StorageImpl* storage_of(const at::Tensor& tensor) {
  return tensor.storage().unsafeGetStorageImpl();
}

// An inference tensor has no version, so a change to it could not be seen.
bool may_keep_copy_of(const at::Tensor& source) {
  return thread_state.scope != nullptr && !source.is_inference();
}

// Stock layers multiply by a view of their weight.
void note_if_weight(const at::Tensor& master, std::vector<at::Tensor>& weights) {
  const at::Tensor whole = master.is_view() ? at::Tensor(master._base()) : master;
  if (whole.is_leaf() && whole.requires_grad() && whole.sizes() == master.sizes() &&
      whole.strides() == master.strides()) {
    weights.push_back(whole);
  }
}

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
      cached = CachedCopy(master, convert());
      kept_format = format;
    }
    return cached->copy();
  }

  std::mutex mutex;
  std::unordered_map<const at::TensorImpl*, Entry> entries;
};

}  // namespace

CachedCopy::CachedCopy(const at::Tensor& source, Scaled copy)
    : storage_(source.storage().getWeakStorageImpl()),
      data_(source.const_data_ptr()),
      type_(source.scalar_type()),
      sizes_(source.sizes().vec()),
      strides_(source.strides().vec()),
      version_(source._version()),
      copy_(std::move(copy)) {}

bool CachedCopy::is_of(const at::Tensor& source) const {
  return lies_in(storage_of(source)) && data_ == source.const_data_ptr() &&
         type_ == source.scalar_type() && source.sizes() == sizes_ && source.strides() == strides_;
}

bool CachedCopy::is_current(const at::Tensor& source) const {
  return is_of(source) && version_ == source._version() &&
         (!copy_.data.is_inference() || c10::InferenceMode::is_enabled());
}

bool CachedCopy::lies_in(const c10::StorageImpl* storage) const {
  return storage_._unsafe_get_target() == storage;
}

Format scope_format() {
  return thread_state.scope != nullptr ? thread_state.scope->format : Format{};
}

Format compute_format(const at::Tensor& input) {
  return input.scalar_type() == at::kDouble ? Format{at::kDouble} : scope_format();
}

Format format_of(Precision precision, bool range_scaling) {
  if (precision == Precision::int16)
    return {.dtype = at::kHalf, .range_scaled = true, .as_integers = true};
  if (precision == Precision::fp16) return {at::kHalf, range_scaling};
  return {precision == Precision::bf16 ? at::kBFloat16 : at::kFloat};
}

Precision precision_of(Format format) {
  if (format.dtype == at::kHalf) return format.as_integers ? Precision::int16 : Precision::fp16;
  return format.dtype == at::kBFloat16 ? Precision::bf16 : Precision::fp32;
}

Scaled compute_copy(const at::Tensor& master, const std::function<Scaled()>& convert) {
  if (!may_keep_copy_of(master)) return convert();
  if (!master.requires_grad()) {
    if (const auto copy = LastingCopies::all().find(master, scope_format(), convert)) return *copy;
  }
  if (auto& weights = thread_state.scope->gpu_weights; weights && !master.is_cpu()) {
    note_if_weight(master, *weights);
  }
  auto& copies = thread_state.scope->copies;
  for (auto [entry, end] = copies.equal_range(storage_of(master)); entry != end; ++entry) {
    if (!entry->second.is_of(master)) continue;
    if (entry->second.is_current(master)) return entry->second.copy();
    copies.erase(entry);
    break;
  }
  Scaled copy = convert();
  // Only the copy of a temporary can be left over, and a sweep for each weight would be quadratic.
  if (!master.is_leaf() || !master.requires_grad()) {
    std::erase_if(copies, [](const auto& entry) { return entry.second.is_orphan(); });
  }
  copies.emplace(storage_of(master), CachedCopy(master, copy));
  return copy;
}

Scaled input_copy(const at::Tensor& input, const std::function<Scaled()>& convert) {
  if (!may_keep_copy_of(input)) return convert();
  std::optional<CachedCopy>& last = thread_state.scope->last_input;
  if (last && last->is_current(input)) return last->copy();
  last.reset();
  return last.emplace(input, convert()).copy();
}

bool keeps_operands() {
  return thread_state.scope != nullptr && !c10::InferenceMode::is_enabled();
}

void keep_operand(const at::Tensor& output, const Scaled& copy) {
  if (!copy.data.defined() || !may_keep_copy_of(output)) return;
  thread_state.scope->last_output.emplace(output, copy);
}

std::optional<Scaled> kept_operand(const at::Tensor& input) {
  if (!may_keep_copy_of(input)) return std::nullopt;
  const std::optional<CachedCopy>& last = thread_state.scope->last_output;
  return last && last->is_current(input) ? std::optional(last->copy()) : std::nullopt;
}

void forget_copies_of(const at::Tensor& tensor) {
  if (!tensor.defined() || !tensor.has_storage()) return;
  const c10::StorageImpl* storage =
      tensor.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl();
  for (ComputeScope* scope = thread_state.scope; scope != nullptr;
       scope = scope->innermost.outer()) {
    scope->copies.erase(storage);
    for (std::optional<CachedCopy>* last : {&scope->last_input, &scope->last_output}) {
      if (*last && (*last)->lies_in(storage)) last->reset();
    }
  }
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
