mezzo_add_test(nn TORCH SOURCES layers_test.cpp lora_test.cpp parts_test.cpp LIBRARIES mezzo_amp mezzo_nn)
