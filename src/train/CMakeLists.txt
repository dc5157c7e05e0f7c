mezzo_add_component(checksum SOURCES checksum.cpp USES files LIBRARIES mezzo_xxhash)

# The parts of a run that need no LibTorch.
mezzo_add_component(
  train_support GLUE
  SOURCES best_metric.cpp
          check_result.cpp
          checkpoints.cpp
          data_order.cpp
          ending.cpp
          interrupt.cpp
          manifest.cpp
          milestones.cpp
          output_folder.cpp
          plan.cpp
          progress.cpp
          recipe.cpp
          resume.cpp
          run_files.cpp
          run_record.cpp
  USES checksum files report task_support)

mezzo_add_component(
  train TORCH
  SOURCES check.cpp
          commands.cpp
          device_choice.cpp
          inference.cpp
          layer_ranges.cpp
          machine.cpp
          stage.cpp
          stepper.cpp
          trainer.cpp
  USES train_support tasks checks amp)

foreach(target mezzo_train_support mezzo_train)
  target_compile_definitions(${target} PRIVATE MEZZO_VERSION="${PROJECT_VERSION}")
endforeach()
