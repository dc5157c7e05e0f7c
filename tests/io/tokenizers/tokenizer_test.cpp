#include "mezzo/io/tokenizer.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <format>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "mezzo/core/errors.h"
#include "support/files.h"
#include "support/log_capture.h"

namespace mezzo {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using Ids = std::vector<int32_t>;

// Ids 0 to 4 are the special tokens, "a" is 5 and "##a" is 6.
constexpr std::string_view kTinyVocabulary = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\n##a\n";

std::vector<json> read_lines(const fs::path& path) {
  std::ifstream file(path);
  std::vector<json> records;
  for (std::string line; std::getline(file, line);) records.push_back(json::parse(line));
  EXPECT_THAT(records, testing::Not(IsEmpty())) << path;
  return records;
}

// `form` is a folder that scripts/make_tokenizer_fixtures.py wrote, such as "unigram/mt5".
void expect_transformers_ids(const Tokenizer& tokenizer, const fs::path& form) {
  const std::string name = form.filename();
  for (const json& expected :
       read_lines(test::fixture(form.parent_path().string()) / "cases.jsonl")) {
    const std::string text = expected.at("text");
    SCOPED_TRACE(expected.at("text").dump(-1, ' ', true));
    const auto encode = [&](int64_t max_length) {
      return expected.contains("text_pair")
                 ? tokenizer.encode(text, expected["text_pair"].get<std::string>(), max_length)
                 : tokenizer.encode(text, max_length);
    };
    const Encoding encoding = encode(expected.value("max_length", 0));
    EXPECT_EQ(encoding.ids, expected.at("ids").at(name).get<Ids>());
    EXPECT_EQ(encoding.type_ids, expected.at("type_ids").value(name, Ids()));
    EXPECT_EQ(encoding.truncated, encoding.ids.size() < encode(0).ids.size());
  }
}

json summary_of(const fs::path& form) {
  for (const json& summary :
       read_lines(test::fixture(form.parent_path().string()) / "forms.jsonl")) {
    if (summary.value("form", "") == form.filename()) return summary;
  }
  return json::object();
}

// As the fixtures spell them.
std::string describe_offsets(const Tokens& tokens) {
  std::string text;
  for (size_t i = 0; i < tokens.ids.size(); ++i) {
    text += std::format("{}{}-{}:{}", i == 0 ? "" : " ", tokens.spans.at(i).begin,
                        tokens.spans.at(i).end, tokens.words.at(i));
  }
  return text;
}

json read_json(const fs::path& path) {
  return json::parse(test::read_file(path));
}

// The form's tokenizer.json, with a JSON merge patch.
std::string patched(std::string_view form, const std::string& patch) {
  json whole = read_json(test::fixture(form) / "tokenizer.json");
  whole.merge_patch(json::parse(patch));
  return whole.dump();
}

Tokenizer load(std::string_view form) {
  return Tokenizer::from_pretrained(test::fixture(form));
}

void copy_file_of(std::string_view form, std::string_view name, const test::TempDir& dir) {
  dir.write(name, test::read_file(test::fixture(form) / name));
}

std::string load_error(const fs::path& folder) {
  try {
    Tokenizer::from_pretrained(folder);
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

class TokenizerForm : public testing::TestWithParam<std::string> {
  test::LogCapture quiet_;
};

TEST_P(TokenizerForm, GivesTransformersIds) {
  expect_transformers_ids(load(GetParam()), GetParam());
}

TEST_P(TokenizerForm, DecodesAndListsSpecialTokensAsTransformers) {
  const json expected = summary_of(GetParam());
  const Tokenizer tokenizer = load(GetParam());
  const SpecialTokens& special = tokenizer.special_tokens();
  EXPECT_EQ(tokenizer.decode(expected.at("generated").get<Ids>()), expected.value("decoded", ""));
  EXPECT_EQ(tokenizer.vocab_size(), expected.value("size", 0));
  EXPECT_EQ(special.all, expected.at("special").get<Ids>());
  EXPECT_EQ(special.mask ? json(*special.mask) : json(), expected.at("mask"));
  EXPECT_EQ(special.unknown, expected.at("unknown").get<int32_t>());
}

TEST_P(TokenizerForm, GivesTransformersOffsets) {
  const fs::path folder = test::fixture(GetParam());
  const Tokenizer tokenizer = load(GetParam());
  for (const json& expected : read_lines(folder.parent_path() / "cases.jsonl")) {
    if (!expected.contains("offsets")) continue;
    const std::string text = expected["text"];
    SCOPED_TRACE(expected["text"].dump(-1, ' ', true));
    const Tokens tokens = tokenizer.tokenize_with_offsets(text);
    EXPECT_EQ(tokens.ids, tokenizer.tokenize(text));
    EXPECT_EQ(describe_offsets(tokens),
              expected["offsets"].value(folder.filename().string(), "none"));
  }
}

TEST_P(TokenizerForm, GivesWordsTransformersIdsAndSavesThat) {
  const test::TempDir dir;
  const Tokenizer for_words = load(GetParam()).for_words();
  for_words.save_pretrained(dir.path());
  for (const Tokenizer& tokenizer : {for_words, Tokenizer::from_pretrained(dir.path())}) {
    Ids ids;
    for (const std::string_view word : {"The", "", "café's", "東京🙂", "dog"}) {
      for (const int32_t id : tokenizer.tokenize(word)) ids.push_back(id);
    }
    EXPECT_EQ(tokenizer.wrap(ids).ids, summary_of(GetParam()).at("words").get<Ids>());
  }
}

TEST_P(TokenizerForm, WrapsIdsAsItEncodesTheirText) {
  const Tokenizer tokenizer = load(GetParam());
  const SpecialTokens& special = tokenizer.special_tokens();
  const Ids first = tokenizer.tokenize("The café's");
  const Ids second = tokenizer.tokenize("dog");

  const Encoding single = tokenizer.encode("The café's");
  EXPECT_EQ(tokenizer.wrap(first).ids, single.ids);
  EXPECT_EQ(tokenizer.wrap(first).type_ids, single.type_ids);
  EXPECT_EQ(first, Ids(single.ids.begin() + special.before, single.ids.end() - special.after));

  const Encoding pair = tokenizer.encode("The café's", "dog");
  EXPECT_EQ(tokenizer.wrap(first, second).ids, pair.ids);
  EXPECT_EQ(tokenizer.wrap(first, second).type_ids, pair.type_ids);
  const int64_t second_start = special.before + std::ssize(first) + special.between;
  EXPECT_EQ(second, Ids(pair.ids.begin() + second_start, pair.ids.end() - special.after));
}

TEST_P(TokenizerForm, SavesOverOtherTokenizersAndOverItself) {
  const test::TempDir dir;
  load("wordpiece/added_in_older_files").save_pretrained(dir.path());
  copy_file_of("wordpiece/json", "tokenizer.json", dir);
  copy_file_of("unigram/mt5", "spiece.model", dir);
  copy_file_of("unigram/camembert_spiece", "sentencepiece.bpe.model", dir);
  copy_file_of("bpe/roberta_files", "vocab.json", dir);
  copy_file_of("bpe/roberta_files", "merges.txt", dir);

  load(GetParam()).save_pretrained(dir.path());
  Tokenizer::from_pretrained(dir.path()).save_pretrained(dir.path());

  // The folder that Transformers was run on, byte for byte, but for Funnel's input names.
  for (const fs::path& saved : fs::directory_iterator(dir.path())) {
    if (GetParam() == "wordpiece/funnel" && saved.filename() == "tokenizer_config.json") continue;
    EXPECT_EQ(test::read_file(saved),
              test::read_file(test::fixture(GetParam()) / saved.filename()));
  }
  expect_transformers_ids(Tokenizer::from_pretrained(dir.path()), GetParam());
}

INSTANTIATE_TEST_SUITE_P(
    All, TokenizerForm,
    testing::Values("wordpiece/uncased", "wordpiece/cased", "wordpiece/accents_kept",
                    "wordpiece/added_in_config", "wordpiece/added_in_older_files", "wordpiece/json",
                    "wordpiece/json_overruled", "wordpiece/funnel", "unigram/t5", "unigram/json",
                    "unigram/older_json", "unigram/mt5", "unigram/mt5_unlisted", "wordpiece/mpnet",
                    "wordpiece/mpnet_vocab", "unigram/xlm_roberta", "unigram/xlm_roberta_spiece",
                    "unigram/camembert", "unigram/camembert_spiece", "unigram/plain", "bpe/roberta",
                    "bpe/roberta_files", "bpe/roberta_prefixed", "bpe/roberta_untrimmed",
                    "bpe/modernbert", "pipelines/characters", "pipelines/first_marked",
                    "pipelines/own_pattern", "pipelines/unaccented", "pipelines/uncleaned"),
    [](const auto& form) {
      std::string name = form.param;
      std::ranges::replace(name, '/', '_');
      return name;
    });

TEST(Tokenizer, FindsItsClassWithoutBeingTold) {
  struct Case {
    std::string form;
    std::string vocabulary;
    std::string tokenizer_config;
    std::string config;
  };
  const std::vector<Case> cases = {
      {"wordpiece/funnel", "vocab.txt", "", R"({"model_type": "funnel"})"},
      {"wordpiece/uncased", "vocab.txt", "", R"({"model_type": "mobilebert"})"},
      {"unigram/t5", "spiece.model", R"({"extra_ids": 3})", R"({"model_type": "t5"})"},
      {"unigram/t5", "spiece.model", R"({"extra_ids": 3})", ""},
      {"unigram/t5", "spiece.model", R"({"extra_ids": 3, "tokenizer_class": "MT5Tokenizer"})", ""},
      {"unigram/older_json", "tokenizer.json", R"({"extra_ids": 3})", ""},
      {"unigram/mt5_unlisted", "spiece.model", R"({"extra_ids": 0})", R"({"model_type": "mt5"})"},
      {"wordpiece/mpnet", "tokenizer.json", "", R"({"model_type": "mpnet"})"},
      {"bpe/roberta", "tokenizer.json", "", R"({"model_type": "roberta"})"},
      {"bpe/roberta", "tokenizer.json", "", ""},
      {"bpe/modernbert", "tokenizer.json", R"({"tokenizer_class": "RobertaTokenizer"})",
       R"({"model_type": "modernbert"})"},
      {"unigram/xlm_roberta_spiece", "sentencepiece.bpe.model", "", ""},
      {"unigram/camembert_spiece", "sentencepiece.bpe.model", "", R"({"model_type": "camembert"})"},
  };
  for (const auto& [form, vocabulary, tokenizer_config, config] : cases) {
    SCOPED_TRACE(testing::Message() << form << tokenizer_config << config);
    const test::TempDir dir;
    copy_file_of(form, vocabulary, dir);
    if (!tokenizer_config.empty()) dir.write("tokenizer_config.json", tokenizer_config);
    if (!config.empty()) dir.write("config.json", config);
    Tokenizer::from_pretrained(dir.path()).save_pretrained(dir.path() / "copy");
    expect_transformers_ids(Tokenizer::from_pretrained(dir.path() / "copy"), form);
  }
}

TEST(Tokenizer, RunsThePipelineOfAnUnknownModelType) {
  const test::LogCapture log;
  const test::TempDir dir;
  copy_file_of("wordpiece/json", "tokenizer.json", dir);
  dir.write("config.json", R"({"model_type": "unheard_of"})");
  const Tokenizer tokenizer = Tokenizer::from_pretrained(dir.path());
  expect_transformers_ids(tokenizer, "wordpiece/json");
  EXPECT_EQ(tokenizer.special_tokens().mask, 4);
  EXPECT_EQ(tokenizer.special_tokens().unknown, 1);
  EXPECT_THAT(log.text(), IsEmpty());

  tokenizer.save_pretrained(dir.path() / "copy");
  const json config = read_json(dir.path() / "copy/tokenizer_config.json");
  EXPECT_EQ(config.value("tokenizer_class", ""), "PreTrainedTokenizerFast");
  EXPECT_EQ(config.value("pad_token", ""), "[PAD]");
  expect_transformers_ids(Tokenizer::from_pretrained(dir.path() / "copy"), "wordpiece/json");
}

TEST(Tokenizer, KeepsStepsThatItsClassWouldDropAndSaysSoOnce) {
  for (const std::string name : {"BertTokenizer", "UnheardOfTokenizer"}) {
    const test::LogCapture log;
    const test::TempDir dir;
    copy_file_of("pipelines/unaccented", "tokenizer.json", dir);
    json config = read_json(test::fixture("pipelines/unaccented/tokenizer_config.json"));
    config["tokenizer_class"] = name;
    dir.write("tokenizer_config.json", config.dump());
    Tokenizer::from_pretrained(dir.path()).save_pretrained(dir.path());
    const size_t logged = log.text().size();
    EXPECT_THAT(log.text(), AllOf(HasSubstr("is run as it stands"), HasSubstr(name)));

    expect_transformers_ids(Tokenizer::from_pretrained(dir.path()), "pipelines/unaccented");
    EXPECT_EQ(log.text().size(), logged);
  }
}

TEST(Tokenizer, ReadsABareVocabularyWithWindowsLineEnds) {
  const test::TempDir dir;
  dir.write("vocab.txt", "[UNK]\r\n[CLS]\r\n[SEP]\r\ncafe\r\n");
  const Tokenizer tokenizer = Tokenizer::from_pretrained(dir.path());
  EXPECT_THAT(tokenizer.encode("Café x").ids, ElementsAre(1, 3, 0, 2));
  EXPECT_EQ(tokenizer.vocab_size(), 6);  // [PAD] and [MASK] are added.

  tokenizer.save_pretrained(dir.path() / "new/copy");
  EXPECT_THAT(test::read_file(dir.path() / "new/copy/tokenizer_config.json"),
              HasSubstr(R"("tokenizer_class": "BertTokenizer")"));
}

TEST(Tokenizer, GivesTypeIdsOnlyToAModelThatTakesThem) {
  const test::TempDir dir;
  load("wordpiece/funnel").save_pretrained(dir.path());
  EXPECT_THAT(test::read_file(dir.path() / "tokenizer_config.json"), HasSubstr("token_type_ids"));

  dir.write("vocab.txt", kTinyVocabulary);
  const auto types = [&](std::string_view config) {
    dir.write("tokenizer_config.json", config);
    return Tokenizer::from_pretrained(dir.path()).encode("a", "a").type_ids;
  };
  EXPECT_THAT(types("{}"), ElementsAre(0, 0, 0, 1, 1));
  EXPECT_THAT(types(R"({"model_input_names": ["input_ids", "attention_mask"]})"), IsEmpty());
  EXPECT_THAT(types(R"({"tokenizer_class": "DistilBertTokenizerFast"})"), IsEmpty());

  dir.write("mezzo.json", R"({"format_version": 1, "task": "classification"})");  // Of 0.1.
  EXPECT_THAT(types(R"({"model_input_names": ["input_ids"]})"), ElementsAre(0, 0, 0, 1, 1));
}

TEST(Tokenizer, ReadsAndSavesTheModelsLength) {
  const test::TempDir dir;
  dir.write("vocab.txt", kTinyVocabulary);
  const auto with = [&](std::string_view config) {
    dir.write("tokenizer_config.json", config);
    return Tokenizer::from_pretrained(dir.path());
  };
  EXPECT_EQ(with(R"({"max_len": 7})").model_max_length(), 7);
  const Tokenizer unlimited = with(R"({"model_max_length": 1000000000000000019884624838656})");
  EXPECT_EQ(unlimited.model_max_length(), std::nullopt);
  unlimited.save_pretrained(dir.path(), 9);
  EXPECT_EQ(Tokenizer::from_pretrained(dir.path()).model_max_length(), 9);
}

TEST(Tokenizer, LowersAllButItsSpecialTokensOnRequest) {
  const Tokenizer cased = load("wordpiece/cased");
  EXPECT_NE(cased.tokenize("The CAFÉ"), cased.tokenize("the café"));
  EXPECT_EQ(cased.lowering().tokenize("The CAFÉ [MASK]"), cased.tokenize("the café [MASK]"));
}

TEST(Tokenizer, LowersBytesAndKeepsTheirOffsets) {
  const Tokenizer cased = load("bpe/modernbert");
  const Tokens lowered = cased.lowering().for_words().tokenize_with_offsets("THE İ [MASK]");
  EXPECT_EQ(lowered.ids, cased.tokenize(" the i\u0307 [MASK]"));
  EXPECT_EQ(lowered.spans.back(), (TextSpan{6, 13}));
}

TEST(Tokenizer, CountsAPromptAsSentenceTransformers) {
  for (const char* form : {"bpe/roberta", "unigram/xlm_roberta", "wordpiece/mpnet"}) {
    const Tokenizer tokenizer = load(form);
    EXPECT_EQ(tokenizer.prefix_length("query: "), std::ssize(tokenizer.encode("query: ").ids) - 1);
    EXPECT_EQ(tokenizer.prefix_length(""), 0);
  }
}

TEST(Tokenizer, HandlesTheLimitsOfItsInput) {
  const test::TempDir dir;
  dir.write("vocab.txt", kTinyVocabulary);
  const Tokenizer tokenizer = Tokenizer::from_pretrained(dir.path());
  EXPECT_EQ(tokenizer.encode(std::string(100, 'a')).ids.size(), 102U);
  EXPECT_THAT(tokenizer.encode(std::string(101, 'a')).ids, ElementsAre(2, 1, 3));
  EXPECT_THAT(tokenizer
                  .encode("a\xFF"
                          "a \xE2\x82")
                  .ids,
              ElementsAre(2, 5, 6, 3));
  EXPECT_THAT(tokenizer.encode("a", "").ids, ElementsAre(2, 5, 3, 3));
  EXPECT_THAT([&] { tokenizer.encode("a", "a", 2); },
              ThrowsMessage<InputError>(HasSubstr("3 special tokens")));
  EXPECT_THROW(tokenizer.encode("a", -1), InputError);
}

TEST(Tokenizer, HandlesTheLimitsOfUnigramsInput) {
  const Tokenizer tokenizer = load("unigram/t5");
  EXPECT_EQ(tokenizer.tokenize("a\xFFz \xE2"), tokenizer.tokenize("a\uFFFDz \uFFFD"));
  EXPECT_THAT(tokenizer.encode("the dog", 1).ids, ElementsAre(1));
  EXPECT_EQ(tokenizer.decode(Ids{-1, 1, 32127}), "");

  // One word, and one grapheme, of a size that quadratic time would not finish.
  std::string word;
  std::string marks = "z";
  for (int i = 0; i < 300'000; ++i) {
    word += "dog";
    marks += "\u0301";
  }
  EXPECT_TRUE(tokenizer.decode(tokenizer.tokenize(word)) == word);
  EXPECT_EQ(tokenizer.tokenize(marks), tokenizer.tokenize("z\u0301"));
}

TEST(Tokenizer, HandlesTheLimitsOfBpesInput) {
  const Tokenizer tokenizer = load("bpe/roberta");
  const Tokens bad_byte = tokenizer.tokenize_with_offsets("a\xFF z");
  EXPECT_EQ(bad_byte.ids, tokenizer.tokenize("a\uFFFD z"));
  EXPECT_EQ(bad_byte.spans.at(1), (TextSpan{1, 2}));
  EXPECT_EQ(bad_byte.spans.back(), (TextSpan{3, 4}));

  // One word, one run of spaces, many words and one grapheme, too long for quadratic time.
  const Tokenizer composing = load("bpe/modernbert");
  for (const std::string_view unit : {"the", " ", "a, ", "\u0316\u0305"}) {
    std::string text;
    for (int i = 0; i < 100'000; ++i) text += unit;
    EXPECT_TRUE(tokenizer.decode(tokenizer.tokenize_with_offsets(text).ids) == text);
    EXPECT_EQ(composing.decode(composing.tokenize_with_offsets(text).ids).size(), text.size());
  }
}

TEST(Tokenizer, WarnsOnlyWhenItsFilesDisagree) {
  const test::LogCapture log;
  load("wordpiece/json");
  EXPECT_THAT(log.text(), IsEmpty());
  load("wordpiece/json_overruled");
  EXPECT_THAT(log.text(), HasSubstr("disagrees with tokenizer.json"));
}

TEST(Tokenizer, RefusesWhatIsDamagedOrNotImplemented) {
  struct Case {
    std::string file;
    std::string content;
    std::string cause;
  };
  const std::vector<Case> cases = {
      {"tokenizer.json", "{}", "damaged"},
      {"tokenizer.json", R"({"model": {"vocab": {"a": -1}}})", "not a token id"},
      {"tokenizer.json", R"({"model": {"vocab": 3}})", "damaged"},
      {"tokenizer.json", R"({"model": )", "JSON"},
      {"tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})", "Japanese"},
      {"tokenizer_config.json", R"({"truncation_side": "left"})", "truncation_side"},
      {"tokenizer_config.json", R"({"split_special_tokens": true})", "split_special_tokens"},
      {"tokenizer_config.json", R"({"do_lower_case": "no"})", "damaged"},
      {"tokenizer_config.json", R"({"cls_token": null})", "cls_token"},
      {"tokenizer_config.json", R"({"model_max_length": "long"})", "model_max_length"},
      {"tokenizer_config.json", R"({"model_input_names": "all"})", "model_input_names"},
      {"added_tokens.json", R"({"far": 99})", "has id 99"},
      {"vocab.txt", "a\nb\n", "[UNK]"},
      {"vocab.txt", "[UNK]\n\xE9\n", ":2: not UTF-8"},
  };
  for (const auto& [file, content, cause] : cases) {
    const test::TempDir dir;
    dir.write("vocab.txt", kTinyVocabulary);
    dir.write(file, content);
    EXPECT_THAT(load_error(dir.path()), AllOf(HasSubstr(file), HasSubstr(cause))) << content;
  }
}

TEST(Tokenizer, RefusesUnigramThatIsDamagedOrNotImplemented) {
  const std::string model = test::read_file(test::fixture("unigram/t5/spiece.model"));
  const auto pipeline = [](const char* patch) { return patched("unigram/json", patch); };
  struct Case {
    std::string file;
    std::string content;
    std::string cause;
  };
  const std::vector<Case> cases = {
      {"spiece.model", "", "damaged"},
      {"spiece.model", model.substr(0, model.size() / 2), "damaged"},
      {"spiece.model", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {"spiece.model", model + "\x12\x02\x18\x02", "BPE"},  // trainer_spec { model_type: BPE }
      {"tokenizer.json", pipeline(R"({"added_tokens": [], "model": {"vocab": []}})"),
       "only 0 pieces"},
      {"tokenizer.json", pipeline(R"({"model": {"vocab": [["a"]]}})"), "damaged"},
      {"tokenizer.json", pipeline(R"({"normalizer": {"precompiled_charsmap": "?"}})"), "Base64"},
      {"tokenizer.json", pipeline(R"({"normalizer": {"precompiled_charsmap": "ALQCAACE"}})"),
       "cut short"},
      {"tokenizer_config.json", R"({"tokenizer_class": "T5Tokenizer", "extra_ids": -1})", "-1"},
      {"tokenizer_config.json", R"({"tokenizer_class": "T5Tokenizer", "eos_token": null})", "eos"},
  };
  for (const auto& [file, content, cause] : cases) {
    const test::TempDir dir;
    load("unigram/t5").save_pretrained(dir.path());
    dir.write(file, content);
    EXPECT_THAT(load_error(dir.path()), AllOf(HasSubstr(file), HasSubstr(cause)));
  }

  const test::TempDir dir;
  copy_file_of("unigram/mt5", "spiece.model", dir);
  EXPECT_THAT(load_error(dir.path()), HasSubstr("extra_ids is 100, but the tokenizer has 3"));
}

TEST(Tokenizer, RefusesAStepByItsName) {
  const auto split_by = [](const char* pattern) {
    const json step = {{"type", "Split"},
                       {"pattern", {{"Regex", pattern}}},
                       {"behavior", "Isolated"},
                       {"invert", false}};
    return json{{"pre_tokenizer", step}}.dump();
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"normalizer": {"type": "Nmt"}})", R"(the normalizer "Nmt" is not implemented)"},
      {R"({"pre_tokenizer": {"type": "UnicodeScripts"}})", R"(pre-tokenizer "UnicodeScripts")"},
      {R"({"model": {"type": "WordLevel"}})", R"(the model "WordLevel")"},
      {R"({"post_processor": {"type": "Other"}})", R"(the post-processor "Other")"},
      {R"({"decoder": {"type": "Sequence", "decoders": [{"type": "Fuse"}]}})", R"(decoder "Fuse")"},
      {R"({"model": {"byte_fallback": true}})", "byte_fallback = true is not implemented"},
      {R"({"model": {"dropout": 0.1}})", "dropout"},
      {R"({"model": {"end_of_word_suffix": "</w>"}})", "end_of_word_suffix"},
      {R"({"model": {"unk_token": "none"}})", R"(has no "none")"},
      {R"({"model": {"merges": ["a"]}})", "not two pieces"},
      {R"({"model": {"merges": [["q", "q"]]}})", R"(a merge with "qq")"},
      {R"({"post_processor": {"single": []}})", "single"},
      {R"({"post_processor": {"special_tokens": {"[CLS]": {"ids": [999]}}}})", "the id 999"},
      {json{{"post_processor", {{"special_tokens", {{"[CLS]", {{"ids", Ids(65)}}}}}}}}.dump(),
       "64 special tokens"},
      {split_by("(a"), "cannot be compiled"},
      {split_by(R"(\h+)"), R"(\h in the pattern)"},
      {split_by("[a-z&&[^q]]"), "&& in the pattern"},
      {split_by("(?m:.)"), "(?m in the pattern"},
      {split_by("a{2}+"), "{2}+ in the pattern"},
  };
  for (const auto& [patch, cause] : cases) {
    const test::TempDir dir;
    dir.write("tokenizer.json", patched("bpe/modernbert", patch));
    EXPECT_THAT(load_error(dir.path()), AllOf(HasSubstr("tokenizer.json"), HasSubstr(cause)));
  }
}

TEST(Tokenizer, RefusesOnlyPairsIfTheirTemplateIsOdd) {
  const test::TempDir dir;
  dir.write("tokenizer.json", patched("bpe/modernbert", R"({"post_processor": {"pair": [
      {"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}]}})"));
  const Tokenizer tokenizer = Tokenizer::from_pretrained(dir.path());
  EXPECT_EQ(tokenizer.encode("a").ids, load("bpe/modernbert").encode("a").ids);
  EXPECT_THAT([&] { tokenizer.encode("a", "b"); },
              ThrowsMessage<InputError>(HasSubstr("pair template")));
}

TEST(Tokenizer, RefusesAMangledSpieceModelOrStaysWithinItsVocabulary) {
  const test::LogCapture quiet;
  const test::TempDir dir;
  const std::string model = test::read_file(test::fixture("unigram/t5/spiece.model"));
  int loaded = 0;
  for (int trial = 0; trial < 100; ++trial) {
    std::mt19937 random(trial);
    std::string mangled = model;
    for (int i = 0; i < 3; ++i) mangled[random() % model.size()] = static_cast<char>(random());
    dir.write("spiece.model", mangled);
    if (load_error(dir.path()) != "no error") continue;
    ++loaded;
    const Tokenizer tokenizer = Tokenizer::from_pretrained(dir.path());
    const Ids ids = tokenizer.encode("The cafe\u0301 ﬁn\tｅ 東京🙂").ids;
    EXPECT_THAT(ids, testing::Each(AllOf(testing::Ge(0), testing::Lt(tokenizer.vocab_size()))));
    EXPECT_NO_THROW(json(tokenizer.decode(ids)).dump());  // It throws unless that is UTF-8.
  }
  EXPECT_GT(loaded, 0);
}

TEST(Tokenizer, NamesAFolderWithoutAVocabulary) {
  const test::TempDir dir;
  EXPECT_THAT(load_error(dir.path()), HasSubstr((dir.path() / "vocab.txt").string()));
  dir.write("vocab.txt", kTinyVocabulary);
  dir.write("config.json", R"({"model_type": "t5"})");
  EXPECT_THAT(load_error(dir.path()), HasSubstr((dir.path() / "spiece.model").string()));
  dir.write("config.json", R"({"model_type": "unheard_of"})");
  EXPECT_THAT(load_error(dir.path()),
              HasSubstr(R"("unheard_of" is read only from a tokenizer.json)"));
  dir.write("config.json", R"({"model_type": "roberta"})");
  copy_file_of("bpe/roberta_files", "vocab.json", dir);
  EXPECT_THAT(load_error(dir.path()), HasSubstr((dir.path() / "merges.txt").string()));
}

TEST(Tokenizer, GivesTransformersIdsWithBertsOwnVocabularies) {
  const auto uncased = test::real_data("tokenizers/bert-base-uncased");
  const auto cased = test::real_data("tokenizers/bert-base-cased");
  if (!uncased || !cased) GTEST_SKIP() << "BERT's vocabularies are not among the real data";
  constexpr std::string_view kText = "Hello, Café tokenizers!";

  const Tokenizer tokenizer = Tokenizer::from_pretrained(*uncased);
  EXPECT_EQ(tokenizer.vocab_size(), 30522);
  EXPECT_THAT(tokenizer.encode(kText).ids,
              ElementsAre(101, 7592, 1010, 7668, 19204, 17629, 2015, 999, 102));

  const test::LogCapture log;
  const test::TempDir dir;
  Tokenizer::from_pretrained(*cased).save_pretrained(dir.path());
  EXPECT_THAT(log.text(), HasSubstr("do_lower_case"));
  dir.write("tokenizer_config.json", R"({"do_lower_case": false})");
  EXPECT_THAT(Tokenizer::from_pretrained(dir.path()).encode(kText).ids,
              ElementsAre(101, 8667, 117, 21036, 22559, 17260, 1116, 106, 102));
}

TEST(Tokenizer, GivesTransformersIdsFromEitherOfT5sOwnFiles) {
  const auto folder = test::real_data("tokenizers/t5");
  if (!folder) GTEST_SKIP() << "T5's tokenizer is not among the real data";
  for (const char* name : {"tokenizer.json", "spiece.model"}) {
    SCOPED_TRACE(name);
    const test::TempDir dir;
    dir.write(name, test::read_file(*folder / name));
    const Tokenizer tokenizer = Tokenizer::from_pretrained(dir.path());
    const Ids ids = tokenizer.encode("Café ﬁnds 東京 <extra_id_0> සිංහල 🙂\ttokenizers!").ids;
    EXPECT_THAT(ids, ElementsAre(18131, 12902, 3, 2, 32099, 3, 2, 3, 2, 14145, 8585, 7, 55, 1));
    EXPECT_EQ(tokenizer.decode(ids), "Café finds    tokenizers!");
    EXPECT_EQ(tokenizer.vocab_size(), 32100);
  }
}

}  // namespace
}  // namespace mezzo
