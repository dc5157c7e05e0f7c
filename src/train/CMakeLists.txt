# The parts of a run that include nothing of LibTorch's.
mezzo_add_component(
  train_support GLUE
  SOURCES trainer_options.cpp
          loop/best_metric.cpp
          loop/data_order.cpp
          loop/ending.cpp
          loop/interrupt.cpp
          loop/milestones.cpp
          loop/plan.cpp
          loop/plateaus.cpp
          output/event_file.cpp
          output/output_folder.cpp
          output/progress.cpp
          output/run_files.cpp
          output/run_record.cpp
          output/write_report.cpp
          resuming/checkpoints.cpp
          resuming/manifest.cpp
          resuming/recipe.cpp
          resuming/resume.cpp
  USES files report task_support)
target_compile_definitions(mezzo_train_support PRIVATE MEZZO_VERSION="${PROJECT_VERSION}")

mezzo_add_component(
  train TORCH
  SOURCES check.cpp
          inference.cpp
          trainer.cpp
          loop/fit.cpp
          loop/stepper.cpp
          output/layer_ranges.cpp
          resuming/local_checkpoint.cpp
          resuming/stock_state.cpp
          runtime/device_choice.cpp
          runtime/machine.cpp
          runtime/runtime.cpp
  USES train_support tasks checks)
