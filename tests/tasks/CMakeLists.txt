mezzo_add_test(tasks AS_FLAGS SOURCES labels_test.cpp settings_test.cpp
               LIBRARIES mezzo_task_support)
