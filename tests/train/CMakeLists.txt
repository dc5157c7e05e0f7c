mezzo_add_test(train SOURCES plan_test.cpp output_test.cpp milestones_test.cpp
               LIBRARIES mezzo_train_support)
