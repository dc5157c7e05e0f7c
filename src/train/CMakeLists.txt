# The parts of a run that need no LibTorch.
mezzo_add_component(
  train_support
  SOURCES best_metric.cpp checkpoints.cpp data_order.cpp interrupt.cpp milestones.cpp
          output_folder.cpp plan.cpp progress.cpp
  USES files)
target_compile_options(mezzo_train_support PRIVATE ${MEZZO_GLUE_OPTIONS})

mezzo_add_component(
  train TORCH
  SOURCES commands.cpp device_choice.cpp inference.cpp machine.cpp trainer.cpp
  USES train_support tasks amp)
target_compile_definitions(mezzo_train PRIVATE MEZZO_VERSION="${PROJECT_VERSION}")
