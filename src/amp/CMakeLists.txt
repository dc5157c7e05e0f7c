mezzo_add_component(
  amp TORCH
  SOURCES adafactor.cpp
          adamw.cpp
          advice.cpp
          buffer_state.cpp
          fault_finder.cpp
          foreign_leaves.cpp
          gradient_exchange.cpp
          gradients.cpp
          layer_names.cpp
          layer_recorder.cpp
          loss_scaler.cpp
          master_weights.cpp
          mixed_precision.cpp
          replay.cpp
          schedule.cpp
          sgd.cpp
          skip_streak.cpp
          state_reader.cpp
          stock_optimizer.cpp
          updater.cpp
  USES ops)
