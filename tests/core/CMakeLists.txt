mezzo_add_test(core TORCH SOURCES core_test.cpp LIBRARIES mezzo_core)
