// Trains T5 or mT5 in fp16 with Adafactor to translate or simplify, and scores what it then writes.
// The model and the report replace those of the last run in out/translate.

#include <mezzo/mezzo.h>

#include <format>
#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() < 3 || args.size() > 8 || args.size() == 6) {
    std::cerr << "usage: translate MODEL TRAIN_FILE VALIDATION_FILE [EPOCHS [LEARNING_RATE "
                 "[SOURCE_FIELD TARGET_FIELD [SOURCE_PREFIX]]]]\n";
    return 2;
  }
  mezzo::TaskOptions task{.task = "seq2seq",
                          .model_name_or_path = args[0],
                          .train_file = args[1],
                          .validation_file = args[2],
                          .max_source_length = 128};
  if (args.size() > 6) task.columns = {.text = args[5], .label = args[6]};
  if (args.size() > 7) task.source_prefix = args[7];

  mezzo::Trainer trainer(
      task, {.output_dir = "out/translate",
             .overwrite_output_dir = true,
             .precision = mezzo::Precision::fp16,
             .optimizer = mezzo::Adafactor{.lr = args.size() > 4 ? std::stod(args[4]) : 1e-3},
             .max_grad_norm = 0,
             .num_train_epochs = args.size() > 3 ? std::stod(args[3]) : 3,
             .per_device_train_batch_size = 16,
             .logging_steps = 10});
  const mezzo::Metrics scores = trainer.fit().evaluation.value_or(mezzo::Evaluation()).metrics;
  std::cout << std::format("BLEU: {:.2f}\nSARI: {:.2f}\n", scores.at("bleu"), scores.at("sari"));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
