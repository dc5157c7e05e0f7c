mezzo_add_component(
  nn TORCH
  SOURCES attention.cpp
          attention_mask.cpp
          dropout.cpp
          embedding.cpp
          feed_forward.cpp
          gradient_cache.cpp
          key_value_cache.cpp
          layer_norm.cpp
          layer_stack.cpp
          linear.cpp
          linear_adapter.cpp
          lora.cpp
          positions.cpp
          rms_norm.cpp
          sublayers.cpp
  USES ops)
