#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/scaled.h"
#include "core/thread_state.h"
#include "mezzo/core/precision.h"

// What the ops see of the innermost Autocast scope on this thread.
namespace mezzo {

// A rounded tensor, and what it was made from. That goes by memory, so that each view of a weight
// finds the same copy. The reference is weak: it keeps no values alive, and no address is reused.
class CachedCopy {
 public:
  CachedCopy(const at::Tensor& source, Scaled copy);

  // Whether it was made from these very elements, and whether they are still unchanged.
  bool is_of(const at::Tensor& source) const;
  bool is_current(const at::Tensor& source) const;

  bool lies_in(const c10::StorageImpl* storage) const;
  bool is_orphan() const { return storage_.expired(); }
  const Scaled& copy() const { return copy_; }

 private:
  c10::weak_intrusive_ptr<c10::StorageImpl> storage_;
  const void* data_;
  at::ScalarType type_;
  std::vector<int64_t> sizes_;
  std::vector<int64_t> strides_;
  int64_t version_;
  Scaled copy_;
};

// What else may enclose a call, and then governs the stock operations in it.
struct Surroundings {
  int backward_pass = -1;
  int stock_autocast_depth = 0;
  bool in_python_function = false;  // The forward of a torch.autograd.Function.

  bool operator==(const Surroundings&) const = default;
};

struct ComputeScope {
  Format format;
  Surroundings opened_in;
  std::unordered_multimap<const c10::StorageImpl*, CachedCopy> copies{};
  std::optional<CachedCopy> last_input{};
  std::optional<CachedCopy> last_output{};
  // If it is set, it gets each trained weight whose copy is asked for on a GPU, each time.
  std::optional<std::vector<at::Tensor>> gpu_weights{};
  Override<ComputeScope*> innermost{thread_state.scope, this};
};

// The scope's format, or fp32 outside any.
Format scope_format();

// The same, except that an fp64 input is always computed in fp64.
Format compute_format(const at::Tensor& input);

Format format_of(Precision precision, bool range_scaling);

// For opening a scope like an earlier one.
Precision precision_of(Format format);

// The result of `convert`, which is called once per scope unless `master` changes.
Scaled compute_copy(const at::Tensor& master, const std::function<Scaled()>& convert);

// The same for a layer's input. Only the last is kept, for the next layers that read it too.
Scaled input_copy(const at::Tensor& input, const std::function<Scaled()>& convert);

// A kernel may write an op's output in the format too. The last such copy is kept for the layers
// that read that output. An undefined one is ignored.
bool keeps_operands();
void keep_operand(const at::Tensor& output, const Scaled& copy);
std::optional<Scaled> kept_operand(const at::Tensor& input);

// Drops what any enclosing scope has made from this memory, which is about to be written.
void forget_copies_of(const at::Tensor& tensor);

// While the result lives, the copy of this frozen weight serves every scope of its format.
std::shared_ptr<void> keep_compute_copy(const at::Tensor& master);

}  // namespace mezzo
