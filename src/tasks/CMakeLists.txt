# What tasks share, and needs no LibTorch.
mezzo_add_component(
  task_support GLUE
  SOURCES input/encoded_file.cpp
          input/find_data.cpp
          input/mlm_input.cpp
          input/record_file.cpp
          input/row_progress.cpp
          input/tally.cpp
          input/text_input.cpp
          labels/classes.cpp
          labels/labels.cpp
          labels/tags.cpp
          settings/choices.cpp
          settings/model_fit.cpp
          settings/options.cpp
          settings/settings_file.cpp
  USES datasets files questions rows text tokenizers)

mezzo_add_component(
  tasks TORCH
  SOURCES file_task.cpp
          registry.cpp
          task.cpp
          input/corpus.cpp
          input/ner_input.cpp
          input/query_set.cpp
          input/retrieval_input.cpp
          kinds/classification.cpp
          kinds/mlm.cpp
          kinds/multi_label.cpp
          kinds/ner.cpp
          kinds/question_answering.cpp
          kinds/regression.cpp
          kinds/reranking.cpp
          kinds/retrieval.cpp
          kinds/seq2seq.cpp
          kinds/sequence_task.cpp
          labels/checkpoint_head.cpp
          labels/loss_options.cpp
          labels/tagged_text.cpp
          settings/adapter_choice.cpp
  USES task_support heads amp metrics)
