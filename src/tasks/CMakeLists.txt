# What tasks share, and needs no LibTorch.
mezzo_add_component(
  task_support GLUE
  SOURCES classes.cpp
          input_notes.cpp
          job_flags.cpp
          labels.cpp
          mlm_input.cpp
          model_fit.cpp
          record_files.cpp
          settings_file.cpp
          tags.cpp
          text_input.cpp
  USES files text tokenizers)

mezzo_add_component(
  tasks TORCH
  SOURCES registry.cpp
          checkpoint_head.cpp
          classification.cpp
          mlm.cpp
          multi_label.cpp
          ner.cpp
          regression.cpp
          retrieval.cpp
          retrieval_input.cpp
          seq2seq.cpp
          sequence_task.cpp
  USES task_support heads amp metrics)
