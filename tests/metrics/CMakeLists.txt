mezzo_add_test(metrics SOURCES oracle_test.cpp worked_test.cpp LIBRARIES mezzo_metrics)
