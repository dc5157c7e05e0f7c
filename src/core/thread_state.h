#pragma once

#include <utility>

namespace mezzo {

struct ComputeScope;
class LayerWatch;
namespace amp {
class LayerRecorder;
}  // namespace amp
namespace ops {
class Segment;
}  // namespace ops

// All that the scopes which enclose a call tell the layers on its thread. Null outside any.
struct ThreadState {
  ComputeScope* scope = nullptr;
  ops::Segment* segment = nullptr;
  LayerWatch* watch = nullptr;
  amp::LayerRecorder* recorder = nullptr;
  bool builds_uninitialized = false;
  // Set by the sublayers of nn/sublayers.h, so that composed they fail where their fused op does.
  bool attends_to_normalized_rows = false;
};

inline thread_local ThreadState thread_state;

// Gives a member of thread_state another value for as long as it lives.
template <class Value>
class Override {
 public:
  Override(Value& member, Value value) : member_(member), outer_(std::exchange(member, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { member_ = outer_; }

  Value outer() const { return outer_; }

 private:
  Value& member_;
  Value outer_;
};

}  // namespace mezzo
