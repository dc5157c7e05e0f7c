// Trains hierarchical BERT in fp16 to give any number of labels to a list of paragraphs. The model
// and the report replace those of the last run in out/long_documents.

#include <mezzo/mezzo.h>

#include <format>
#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() < 3 || args.size() > 5) {
    std::cerr << "usage: long_documents MODEL TRAIN_FILE VALIDATION_FILE [EPOCHS [RATE]]\n";
    return 2;
  }
  const auto show = [](int64_t step, const mezzo::Metrics& scores) {
    std::cerr << std::format("micro F1 {:.4f} after {} steps\n", scores.at("micro_f1"), step);
  };
  mezzo::Trainer trainer(
      {.task = "multi_label",
       .model_name_or_path = args[0],
       .train_file = args[1],
       .validation_file = args[2],
       .hierarchical = true},
      {.output_dir = "out/long_documents",
       .overwrite_output_dir = true,
       .precision = mezzo::Precision::fp16,
       .optimizer = mezzo::AdamW{.lr = args.size() > 4 ? std::stod(args[4]) : 5e-5},
       .num_train_epochs = args.size() > 3 ? std::stod(args[3]) : 3,
       .gradient_checkpointing = true,
       .eval_strategy = mezzo::Strategy::steps,
       .eval_steps = 0.25},
      {.on_evaluation = show});
  const mezzo::Metrics scores = trainer.fit().evaluation.value_or(mezzo::Evaluation()).metrics;
  std::cout << std::format("micro F1: {:.4f}\nmacro F1: {:.4f}\n", scores.at("micro_f1"),
                           scores.at("macro_f1"));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
