# The parts of a run that need no LibTorch.
mezzo_add_component(
  train_support
  SOURCES best_metric.cpp checkpoints.cpp data_order.cpp interrupt.cpp milestones.cpp
          output_folder.cpp plan.cpp progress.cpp
  USES files)
target_compile_options(mezzo_train_support PRIVATE ${MEZZO_GLUE_OPTIONS})

mezzo_add_component(
  train TORCH
  SOURCES commands.cpp inference.cpp machine.cpp trainer.cpp
  USES train_support tasks amp)
set_source_files_properties(machine.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(commands.cpp PROPERTIES COMPILE_DEFINITIONS
                                                    MEZZO_VERSION="${PROJECT_VERSION}")
