mezzo_add_component(
  checks TORCH
  SOURCES agreement.cpp closeness.cpp drift.cpp finite_differences.cpp overflow_injection.cpp
          survey.cpp values.cpp
  USES amp)
