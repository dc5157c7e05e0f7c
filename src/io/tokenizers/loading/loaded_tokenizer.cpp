#include "io/tokenizers/loading/loaded_tokenizer.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/fail.h"
#include "io/files/first_release.h"
#include "io/files/json_file.h"
#include "io/files/model_source.h"
#include "io/tokenizers/loading/stages.h"
#include "io/tokenizers/loading/step_readers.h"
#include "io/tokenizers/loading/token_meter.h"
#include "io/tokenizers/loading/tokenizer_class.h"
#include "io/tokenizers/model_inputs.h"

namespace mezzo::tokenizers {
namespace {

using nlohmann::json;

void refuse_unbuilt_settings(const FormSources& sources) {
  sources.config.expect("/truncation_side", "right");
  sources.config.expect("/split_special_tokens", false);
  sources.config.expect("/fast_tokenizer_files", nullptr);
  sources.config.expect("/clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output",
                        false);
  sources.pipeline.expect("/truncation/direction", "Right");
}

void build_steps(const JsonDocument& steps, const JsonDocument& config,
                 const Vocabulary& vocabulary, LoadedTokenizer& loaded) {
  Pipeline& pipeline = loaded.pipeline;
  pipeline.origin = steps.origin();
  pipeline.normalizers = read_normalizers(steps);
  read_pre_tokenizers(steps, pipeline);
  pipeline.model = read_model(steps, vocabulary);
  PostProcessor processor = read_post_processor(steps);
  pipeline.trims = std::move(processor.trims);
  loaded.single = std::move(processor.single);
  loaded.pair = std::move(processor.pair);
  loaded.decoder = read_decoder(steps);

  steps.read([&](const json& object) {
    // Transformers 5 leaves BPE's spaces alone, since they are the text's own.
    loaded.closes_up_spaces =
        config.flag("clean_up_tokenization_spaces", false) && model_type_of(object) != "BPE";
    // After another step, it would put a space before each of that step's words.
    const auto splitters = steps_of(object, kPreTokenizer, steps.origin());
    loaded.lacks_prefix_space = !splitters.empty() &&
                                splitters.front()->at("type") == "ByteLevel" &&
                                !splitters.front()->at("add_prefix_space").get<bool>();
  });
}

void enter_tokens(std::vector<Piece> pieces, const NumberedTokens& tokens,
                  LoadedTokenizer& loaded) {
  for (Piece& piece : pieces) {
    loaded.texts[piece.id] = std::move(piece.text);
    loaded.vocab_size = std::max(loaded.vocab_size, int64_t{piece.id} + 1);
  }
  Pipeline& pipeline = loaded.pipeline;
  TokenMeter meter("the added tokens of " + loaded.files.source_name());
  for (const AddedToken& token : tokens.added) {
    limits::kTokenBytes.check(token.content.size(), meter.origin());
    const std::string pattern =
        token.normalized ? pipeline.normalize(token.content) : token.content;
    meter.add(pattern);
    (token.normalized ? pipeline.normalized_tokens : pipeline.raw_tokens).insert(pattern, token);
    if (token.special) {
      loaded.texts.erase(token.id);
    } else {
      loaded.texts[token.id] = token.content;
    }
    loaded.vocab_size = std::max(loaded.vocab_size, int64_t{token.id} + 1);
  }
}

SpecialTokens list_special_tokens(const NumberedTokens& tokens, const LoadedTokenizer& loaded) {
  const Frame& pair = loaded.pair ? *loaded.pair : loaded.single;
  std::set<int32_t> all(tokens.special.begin(), tokens.special.end());
  for (const Frame* frame : {&loaded.single, &pair}) {
    for (const Frame::Special special : frame->specials()) {
      if (special.id >= loaded.vocab_size) {
        fail("{} is damaged: its post-processor adds the id {}, which no token has",
             loaded.pipeline.origin, special.id);
      }
      all.insert(special.id);
    }
  }
  return {.before = std::ssize(pair.before),
          .between = std::ssize(pair.between),
          .after = std::ssize(pair.after),
          .mask = tokens.find("mask_token"),
          .unknown = tokens.find("unk_token"),
          .all = {all.begin(), all.end()}};
}

// The first release trained with type ids whatever `model_input_names` said.
void settle_type_ids(TypeIds by_default, bool first_release, const JsonDocument& config,
                     LoadedTokenizer& loaded) {
  const std::optional<bool> listed =
      config.read([&](const json& settings) { return takes_type_ids(settings, config.origin()); });
  loaded.gives_type_ids = listed.value_or(by_default == TypeIds::given);
  const bool wanted = first_release || (!listed && by_default == TypeIds::given_if_listed);
  const bool exist = loaded.single.has_type_ids() || (loaded.pair && loaded.pair->has_type_ids());
  if (wanted && exist && !loaded.gives_type_ids) {
    loaded.gives_type_ids = true;
    loaded.files.set("model_input_names",
                     json::array({"input_ids", "token_type_ids", "attention_mask"}));
  }
}

json with_prefix_space(json pipeline, const std::string& origin) {
  for (const Stage stage : {kPreTokenizer, kPostProcessor}) {
    for (json* step : steps_of(pipeline, stage, origin)) {
      const json& type = step->at("type");
      if (type == "ByteLevel" || type == "RobertaProcessing") (*step)["add_prefix_space"] = true;
    }
  }
  return pipeline;
}

LoadedTokenizer load_files(TokenizerFiles given_files, const ModelHints& hints,
                           bool first_release) {
  LoadedTokenizer loaded{.files = std::move(given_files)};
  TokenizerFiles& files = loaded.files;
  const JsonDocument pipeline(files, kTokenizerJson);
  const auto [form, type_ids] = settle_class(files, pipeline, hints);
  const JsonDocument config(files, kTokenizerConfig);
  const FormSources sources{config, pipeline};
  refuse_unbuilt_settings(sources);

  Vocabulary vocabulary = form && !files.has(kTokenizerJson)
                              ? read_vocabulary(files, form->vocabulary_file)
                              : read_vocabulary(pipeline);
  DeclaredTokens declared =
      read_declared_tokens(files, config, pipeline, form ? &form->tokens : nullptr);
  if (form && form->arrange) form->arrange(sources, vocabulary, declared);
  const NumberedTokens tokens = number_tokens(declared, vocabulary.pieces);

  if (form) {
    const JsonDocument steps(vocabulary.origin, form->describe(sources, vocabulary, tokens));
    build_steps(steps, config, vocabulary, loaded);
  } else {
    build_steps(pipeline, config, vocabulary, loaded);
  }
  enter_tokens(std::move(vocabulary.pieces), tokens, loaded);
  loaded.special = list_special_tokens(tokens, loaded);
  settle_type_ids(type_ids, first_release, config, loaded);
  loaded.max_length = config.read(
      [&](const json& settings) { return read_model_max_length(settings, config.origin()); });
  return loaded;
}

}  // namespace

LoadedTokenizer load_tokenizer(const std::string& name_or_path) {
  const io::ModelSource source(name_or_path);
  TokenizerFiles files(source, name_or_path);
  const auto path = source.find("config.json");
  const json config = path ? io::read_json_object(*path) : json::object();
  const ModelHints hints{string_or_empty(config, "tokenizer_class"),
                         string_or_empty(config, "model_type")};
  return load_files(std::move(files), hints, io::is_from_first_release(source));
}

// A standard form heeds only tokenizer_config.json, and the plain class only tokenizer.json.
LoadedTokenizer reload_with_prefix_space(TokenizerFiles files) {
  files.set("add_prefix_space", true);
  if (files.has(kTokenizerJson)) {
    const JsonDocument pipeline(files, kTokenizerJson);
    files.replace_pipeline(pipeline.read(
        [&](const json& object) { return with_prefix_space(object, pipeline.origin()); }));
  }
  return load_files(std::move(files), {}, /*first_release=*/false);
}

}  // namespace mezzo::tokenizers
