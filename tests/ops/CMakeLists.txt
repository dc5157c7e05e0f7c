mezzo_add_test(ops TORCH SOURCES ops_test.cpp LIBRARIES mezzo_ops)
