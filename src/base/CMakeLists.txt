# Helpers for messages. They hold no state, so each library and the command has its own copy.
mezzo_add_component(base GLUE SOURCES fail.cpp printable.cpp)
