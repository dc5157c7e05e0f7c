#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>

namespace mezzo {

// While it is alive, an autocast bmm on this thread returns fp32. Its operands stay 16-bit.
//
// LibTorch's MultiheadAttention, and so each stock transformer layer, takes its scores from bmm and
// can apply a key padding mask only to fp32 or fp64 ones.
class WideScores {
 public:
  WideScores();

 private:
  c10::impl::IncludeDispatchKeyGuard include_;
};

}  // namespace mezzo
