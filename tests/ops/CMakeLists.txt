mezzo_add_test(ops TORCH SOURCES autograd_test.cpp ops_test.cpp rounding_test.cpp LIBRARIES mezzo_ops)
mezzo_add_test(stock TORCH SOURCES stock_layers_test.cpp stock_ops_test.cpp LIBRARIES mezzo_ops)
