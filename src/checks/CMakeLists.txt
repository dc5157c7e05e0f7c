mezzo_add_component(
  checks TORCH
  SOURCES agreement.cpp
          check_table.cpp
          closeness.cpp
          diagnosis.cpp
          drift.cpp
          finite_differences.cpp
          overflow_injection.cpp
          survey.cpp
          values.cpp
  USES amp)
