mezzo_add_component(
  ops TORCH
  SOURCES affine_inputs.cpp
          arguments.cpp
          attention.cpp
          autograd.cpp
          backend.cpp
          cpu/attention.cpp
          cpu/primitives.cpp
          cross_entropy.cpp
          dropout.cpp
          embedding.cpp
          feed_forward.cpp
          key_value_cache.cpp
          layer_norm.cpp
          linear.cpp
          recomputation.cpp
          reference/attention.cpp
          reference/primitives.cpp
  USES core)
