mezzo_add_component(
  nn TORCH
  SOURCES attention.cpp attention_mask.cpp layer_norm.cpp linear.cpp
  USES ops)
