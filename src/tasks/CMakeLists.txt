# What jobs share, and needs no LibTorch.
mezzo_add_component(
  task_support
  SOURCES job_flags.cpp labels.cpp mlm_input.cpp settings_file.cpp tags.cpp text_input.cpp
  USES files text tokenizers)
target_compile_options(mezzo_task_support PRIVATE ${MEZZO_GLUE_OPTIONS})

mezzo_add_component(
  tasks TORCH
  SOURCES registry.cpp
          classification.cpp
          mlm.cpp
          multi_label.cpp
          ner.cpp
          regression.cpp
          retrieval.cpp
          seq2seq.cpp
          sequence_task.cpp
  USES task_support heads amp metrics)
