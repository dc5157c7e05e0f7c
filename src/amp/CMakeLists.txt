mezzo_add_component(
  amp TORCH
  SOURCES advice.cpp
          fault_finder.cpp
          gradients.cpp
          loss_scaler.cpp
          master_weights.cpp
          mixed_precision.cpp
          schedule.cpp
          updater.cpp
  USES ops)
