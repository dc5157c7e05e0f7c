#include "cli/task_flags.h"

#include <optional>
#include <sstream>
#include <string>
#include <type_traits>

namespace mezzo::cli {
namespace {

constexpr Range kBeams{1, 1024, "a whole number from 1 to 1024"};
constexpr Range kProbability{kTiny, 1, "a number above 0, up to 1"};

template <class Number>
void declare_number(FlagSet& flags, const ValueFlag& flag, std::optional<Number>& target,
                    const Range& range = std::is_integral_v<Number> ? kCount : kPositive) {
  flags.value(flag, [name = flag.name, &target, range](const std::string& word) {
    target = parse_number<Number>(name, word, range);
  });
}

void declare_settings(FlagSet& flags, TaskOptions& task) {
  // One with no default may be given as empty.
  const auto text = [&](const char* name, std::optional<std::string>& target, const char* help,
                        const std::string& initial = "") {
    flags.text({name, "TEXT", help, initial, false, initial.empty()}, target);
  };
  flags.boolean("--hierarchical", "A text is a list of paragraphs",
                [&task](bool on) { task.hierarchical = on; });
  declare_number(flags, {"--max_segments", "N", "hierarchical: paragraphs in a document", "64"},
                 task.max_segments);
  declare_number(flags, {"--max_seg_length", "N", "hierarchical: tokens in a paragraph", "128"},
                 task.max_seg_length);
  flags.boolean("--label_all_tokens", "ner: train on every piece of a word",
                [&task](bool on) { task.label_all_tokens = on; });
  declare_number(flags,
                 {"--doc_stride", "N", "question_answering: tokens that two windows share", "128"},
                 task.doc_stride);
  declare_number(flags,
                 {"--max_answer_length", "N", "question_answering: tokens in an answer", "30"},
                 task.max_answer_length);
  flags.boolean("--version_2_with_negative", "question_answering: there may be no answer",
                [&task](bool on) { task.version_2_with_negative = on; });
  text("--pooling", task.pooling, "retrieval: cls or mean; a model's own comes first", "cls");
  flags.boolean("--normalize", "retrieval: give embeddings length 1",
                [&task](bool on) { task.normalize = on; });
  declare_number(flags,
                 {"--temperature", "X", "retrieval: divides the scores; 0.05 for cosines", "1"},
                 task.temperature);
  text("--similarity_fn_name", task.similarity_fn_name, "retrieval: dot or cosine");
  text("--query_prefix", task.query_prefix, "retrieval: goes before every query");
  text("--passage_prefix", task.passage_prefix, "retrieval: goes before every passage");
  declare_number(flags, {"--train_group_size", "N", "retrieval: passages for each query", "8"},
                 task.train_group_size);
  declare_number(flags, {"--query_max_len", "N", "retrieval: tokens in a query", "32"},
                 task.query_max_len);
  declare_number(flags, {"--passage_max_len", "N", "retrieval: tokens in a passage", "128"},
                 task.passage_max_len);
  flags.boolean("--grad_cache", "retrieval: backpropagate a batch in chunks",
                [&task](bool on) { task.grad_cache = on; });
  declare_number(flags, {"--gc_q_chunk_size", "N", "retrieval: queries in such a chunk", "4"},
                 task.gc_q_chunk_size);
  declare_number(flags, {"--gc_p_chunk_size", "N", "retrieval: passages in such a chunk", "32"},
                 task.gc_p_chunk_size);
  text("--source_lang", task.source_lang, "seq2seq: the source's field, if not source");
  text("--target_lang", task.target_lang, "seq2seq: the target's field, if not target");
  text("--source_prefix", task.source_prefix, "seq2seq: goes before every source");
  declare_number(flags, {"--max_source_length", "N", "seq2seq: tokens in a source", "1024"},
                 task.max_source_length);
  declare_number(flags, {"--max_target_length", "N", "seq2seq: tokens in a target", "128"},
                 task.max_target_length);
  declare_number(
      flags, {"--val_max_target_length", "N", "seq2seq: the same outside training, if it differs"},
      task.val_max_target_length);
  declare_number(
      flags,
      {"--generation_max_length", "N", "seq2seq: tokens in a written text, with the start token"},
      task.generation_max_length);
  declare_number(flags, {"--num_beams", "N", "seq2seq: 1 is greedy", "1"}, task.num_beams, kBeams);
  text("--generation_config", task.generation_config,
       "seq2seq: a file to use for the model's generation_config.json");
  declare_number(flags, {"--mlm_probability", "X", "mlm: the share of tokens to predict", "0.15"},
                 task.mlm_probability, kProbability);
  flags.boolean("--line_by_line", "mlm: each line is a sequence of its own",
                [&task](bool on) { task.line_by_line = on; });
}

void declare_lora(FlagSet& flags, TaskOptions& task) {
  flags.begin_group("LoRA (any of these turns it on)");
  for (const char* name : {"--lora", "--use_peft"}) {
    flags.boolean(name, "Train an adapter and the head alone",
                  [&task](bool on) { task.lora = task.lora || on; });
  }
  declare_number(flags, {"--lora_r", "N", "The adapter's rank", "8"}, task.lora_r);
  declare_number(flags, {"--lora_alpha", "X", "Over the rank, the adapter's scale", "8"},
                 task.lora_alpha);
  declare_number(flags, {"--lora_dropout", "X", "Of the adapter's input", "0"}, task.lora_dropout,
                 kBeta);
  flags.value(
      {"--lora_target_modules", "A,B", "Layers, or all-linear. Default: queries and values"},
      [&task](const std::string& names) {
        task.lora_target_modules.clear();
        std::istringstream list(names);
        for (std::string name; std::getline(list >> std::ws, name, ',');)
          task.lora_target_modules.push_back(name);
      });
}

}  // namespace

void declare_task_flags(FlagSet& flags, Command& command) {
  flags.begin_group("Data, as far as the task reads it (a trained folder remembers)");
  TaskOptions& task = command.task;
  flags.number<int64_t>("--max_seq_length", task.max_seq_length, kCount,
                        "Default: the tokenizer's model_max_length, or 512");
  flags.text({"--text_column_name", "COLUMN", "A name, or a position from 1"}, task.columns.text);
  flags.text({"--text_pair_column_name", "COLUMN", "The second text of a pair, or none"},
             task.columns.text_pair);
  flags.text({"--label_column_name", "COLUMN", "The label"}, task.columns.label);
  flags.text({"--class_names", "A,B,C", "The classes, in the order of their numbers"},
             task.class_names);
  flags.text({"--unlabelled", "VALUE", "The label of records to leave out; -100 always is", "",
              false, true},
             task.unlabelled);
  declare_settings(flags, task);
  flags.text({"--corpus_file", "FILE", "retrieval: the passages to search; not remembered"},
             task.corpus_file);
  flags.text({"--corpus_name", "NAME", "retrieval: a data set, in place of that file"},
             task.corpus_name);
  flags.text({"--corpus_config", "NAME", "retrieval: its config"}, task.corpus_config);
  flags.text({"--corpus_split", "NAME", "retrieval: its split", task.corpus_split},
             task.corpus_split);
  flags.boolean("--do_lower_case", "Refuse a tokenizer that does otherwise",
                [&task](bool on) { task.do_lower_case = on; });
  if (!command.takes_training_flags()) return;
  flags.boolean("--new_head", task.new_head,
                "Start the head fresh, even if the checkpoint has one that suits");
  flags.text({"--config_name", "MODEL", "mlm: train this architecture from scratch"},
             task.config_name);
  flags.text({"--tokenizer_name", "MODEL", "mlm: take the tokenizer from here"},
             task.tokenizer_name);
  flags.number<double>("--label_smoothing_factor", task.label_smoothing_factor, kBeta,
                       "classification, ner: the share of a label that all classes get");
  flags.text({"--class_weights", "A=X,B=Y", "classification, ner: or balanced"},
             task.class_weights);
  declare_lora(flags, task);
}

}  // namespace mezzo::cli
