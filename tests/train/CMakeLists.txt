mezzo_add_test(
  train AS_FLAGS
  SOURCES checkpoints_test.cpp kills_test.cpp milestones_test.cpp output_test.cpp plan_test.cpp
          recipe_test.cpp
  LIBRARIES mezzo_train_support mezzo_amp)
