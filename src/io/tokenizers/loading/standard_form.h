#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "io/tokenizers/loading/declared_tokens.h"
#include "io/tokenizers/loading/json_document.h"
#include "io/tokenizers/loading/vocabulary.h"

// Most of Transformers 5's tokenizer classes take only the vocabulary from the files. They put
// steps of their own around it, with the settings of tokenizer_config.json. A standard form writes
// those steps out as a tokenizer.json would, so that they are built and run like any others.
namespace mezzo::tokenizers {

inline constexpr std::string_view kSentinelStart = "<extra_id_";  // Of T5's.

struct FormSources {
  const JsonDocument& config;    // tokenizer_config.json.
  const JsonDocument& pipeline;  // tokenizer.json, which is empty if there is none.

  bool has_pipeline() const { return pipeline.contains("model"); }
};

struct StandardForm {
  std::string_view vocabulary_file;  // What is read where there is no tokenizer.json.
  // The normalizers, pre-tokenizers and model settings that the form can stand in for, in JSON. A
  // step is like one of them unless it gives one of its keys another value.
  std::string_view usual_steps;
  DefaultTokens tokens;

  // Adds the pieces and tokens that the class adds. May be null.
  void (*arrange)(const FormSources&, Vocabulary&, DeclaredTokens&);
  // A tokenizer.json, less its vocabulary and added tokens.
  nlohmann::json (*describe)(const FormSources&, const Vocabulary&, const NumberedTokens&);
};

const StandardForm& bert_form();
const StandardForm& funnel_form();
const StandardForm& mpnet_form();
const StandardForm& roberta_form();
const StandardForm& t5_form();
const StandardForm& xlm_roberta_form();
const StandardForm& camembert_form();

// For the forms. In `single` and `pair`, words are the texts A and B or roles less their "_token",
// each perhaps with a type id: "cls A sep B:1 sep:1".
nlohmann::json describe_template(std::string_view single, std::string_view pair,
                                 const NumberedTokens& tokens, const JsonDocument& config);

// Makes the mask take in the white space before it, unless a file says how it is matched.
void let_mask_take_space(DeclaredTokens& declared);

// Those of RoBERTa and of the other models that were trained with fairseq.
DefaultTokens fairseq_tokens(std::string_view unknown = "<unk>");

}  // namespace mezzo::tokenizers
