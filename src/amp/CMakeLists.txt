mezzo_add_component(
  amp TORCH
  SOURCES loss_scaler.cpp
          master_weights.cpp
          mixed_precision.cpp
          schedule.cpp
          state_reader.cpp
          faults/buffer_state.cpp
          faults/fault_finder.cpp
          faults/layer_names.cpp
          faults/layer_recorder.cpp
          faults/replay.cpp
          faults/skip_streak.cpp
          gradients/foreign_leaves.cpp
          gradients/gradient_exchange.cpp
          gradients/gradients.cpp
          optimizers/adafactor.cpp
          optimizers/adamw.cpp
          optimizers/bound_optimizer.cpp
          optimizers/lamb.cpp
          optimizers/sgd.cpp
          optimizers/stock_optimizer.cpp
  USES ops)
