mezzo_add_component(
  amp TORCH
  SOURCES advice.cpp
          fault_finder.cpp
          gradient_exchange.cpp
          gradients.cpp
          layer_names.cpp
          layer_recorder.cpp
          loss_scaler.cpp
          master_weights.cpp
          mixed_precision.cpp
          pass_state.cpp
          replay.cpp
          schedule.cpp
          state_reader.cpp
          updater.cpp
  USES ops)
