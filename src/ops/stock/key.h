#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>

// "Stock" operations are LibTorch's own. This folder serves them with Mezzo's ops.
namespace mezzo::ops::stock {

// The dispatch key through which a scope sees them. LibTorch keeps it for its own tests. It lies
// above autocast and autograd, and no tensor carries it, so code outside a scope never meets it.
inline constexpr c10::DispatchKey kKey = c10::DispatchKey::TESTING_ONLY_GenericMode;

// While it lives, stock operations on this thread compute in their operands' own types.
struct Unserved {
  c10::impl::ExcludeDispatchKeyGuard guard{c10::autocast_dispatch_keyset |
                                           c10::DispatchKeySet(kKey)};
};

}  // namespace mezzo::ops::stock
