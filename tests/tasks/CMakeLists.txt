mezzo_add_test(tasks SOURCES labels_test.cpp settings_test.cpp
               LIBRARIES mezzo_task_support)
