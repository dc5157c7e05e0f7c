# Apart from core, so that readers and tokenizers need no LibTorch.
mezzo_add_component(log SOURCES log.cpp)
