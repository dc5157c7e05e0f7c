mezzo_add_component(
  ops TORCH
  SOURCES arguments.cpp
          attention.cpp
          autograd.cpp
          backend.cpp
          cpu_primitives.cpp
          cross_entropy.cpp
          dropout.cpp
          embedding.cpp
          layer_norm.cpp
          linear.cpp
          reference_primitives.cpp
  USES core)
