mezzo_add_test(
  train
  SOURCES checkpoints_test.cpp kills_test.cpp milestones_test.cpp output_test.cpp plan_test.cpp
          recipe_test.cpp
  LIBRARIES mezzo_train_support)
