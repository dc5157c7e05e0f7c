#include "mezzo/models/adapter.h"

#include <algorithm>
#include <optional>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/join.h"
#include "base/module_path.h"
#include "io/files/model_folder.h"
#include "mezzo/io/tokenizer.h"
#include "mezzo/models/answer_finder.h"
#include "mezzo/models/hierarchical_classifier.h"
#include "mezzo/models/masked_language_model.h"
#include "mezzo/models/retriever.h"
#include "mezzo/models/seq2seq.h"
#include "mezzo/models/sequence_classifier.h"
#include "mezzo/models/token_classifier.h"
#include "models/heads/classifiers/classifier_head.h"
#include "models/heads/head_modules.h"
#include "models/heads/retrieval/sentence_modules.h"
#include "models/loading/stored_model.h"

namespace mezzo {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> modules_to_train(const torch::nn::Module& model, StoredModel& base) {
  std::vector<std::string> modules;
  if (dynamic_cast<const Encoder*>(&model) == nullptr &&
      dynamic_cast<const Seq2Seq*>(&model) == nullptr) {
    modules = head_modules(model, base.family());
  }
  if (dynamic_cast<const MaskedLanguageModel*>(&model) != nullptr) {
    std::erase_if(modules, [&](const std::string& name) { return base.has_module(name); });
  }
  const auto is_pooler = [](const std::string& name) { return lies_in(name, "pooler"); };
  if (!base.has_module("pooler") &&
      std::ranges::any_of(model.named_parameters().keys(), is_pooler)) {
    modules.emplace_back("pooler");
  }
  return modules;
}

ClassifierOptions stored_head(const Config& config) {
  const std::string stated =
      config.text("problem_type", outputs_in_config(config) == 1 ? "regression" : "");
  ClassifierOptions head{.require_head = true};
  if (stated == "regression") head.problem_type = ProblemType::regression;
  if (stated == "multi_label_classification") head.problem_type = ProblemType::multi_label;
  return head;
}

// Calls `use` with the kind of model that the folder holds.
void with_model(const std::string& name, const auto& use) {
  StoredModel stored(name);
  const Config& config = stored.config();
  const std::string kind = config.architecture();
  const std::string& output = stored.family().text_head.output;
  if (stored.has_module(kDocumentEncoder)) {
    use(HierarchicalClassifier::from_pretrained(name, {.head = stored_head(config)}));
  } else if (kind.ends_with("ForTokenClassification")) {
    use(TokenClassifier::from_pretrained(name, {.require_head = true}));
  } else if (kind.ends_with("ForQuestionAnswering")) {
    use(AnswerFinder::from_pretrained(name, {.require_head = true}));
  } else if (kind.ends_with("ForMaskedLM")) {
    use(MaskedLanguageModel::from_pretrained(name, {.require_head = true}));
  } else if (kind.ends_with("ForConditionalGeneration")) {
    use(Seq2Seq::from_pretrained(name));
  } else if (kind.ends_with(stored.family().classifier_suffix) &&
             stored.has_module(output.substr(0, output.find('.')))) {
    use(SequenceClassifier::from_pretrained(name, stored_head(config)));
  } else if (is_sentence_model(stored.source())) {
    use(Retriever::from_pretrained(name));
  } else {
    use(Encoder::from_pretrained(name));
  }
}

}  // namespace

void add_lora(torch::nn::Module& model, const std::string& base, LoraOptions options) {
  // A retriever's other layers have files of their own, so they are trained and saved as ever.
  auto* retriever = dynamic_cast<Retriever*>(&model);
  torch::nn::Module& adapted = retriever != nullptr ? retriever->encoder() : model;
  StoredModel stored(base);
  if (options.target_modules.empty()) options.target_modules = stored.family().lora_targets;
  for (std::string& name : modules_to_train(adapted, stored))
    options.modules_to_save.push_back(std::move(name));
  std::error_code is_hub_id;
  const fs::path folder = fs::canonical(base, is_hub_id);
  options.base_model_name_or_path = is_hub_id ? base : folder.string();
  // The cache keeps a Hub model's files in a folder that is named after their commit.
  if (is_hub_id) options.revision = stored.source().require("config.json").parent_path().filename();
  add_lora(adapted, std::move(options));
}

void merge_adapter(const std::string& adapter, const fs::path& folder, bool overwrite) {
  const io::ModelSource source(adapter);
  if (!source.is_adapter())
    fail("{} is not a folder with an {}, so there is nothing to merge", adapter,
         io::kAdapterConfig);
  if (const auto files = io::files_in(folder, io::Part::both); !files.empty() && !overwrite) {
    fail("{} already holds {}. Choose another @output_dir, or pass @overwrite_output_dir",
         folder.string(), join(files, 6));
  }
  const Tokenizer tokenizer = Tokenizer::from_pretrained(adapter);
  with_model(adapter, [&](const auto& model) {
    merge_lora(*model);
    io::save_files(folder, io::Part::both, [&](const fs::path& staging) {
      model->save_pretrained(staging);
      tokenizer.save_pretrained(staging);
      if (const auto settings = source.find("mezzo.json"))
        fs::copy_file(*settings, staging / "mezzo.json");
    });
  });
}

}  // namespace mezzo
