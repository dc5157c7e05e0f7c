mezzo_add_test(checks TORCH SOURCES helpers_test.cpp LIBRARIES mezzo_heads)
