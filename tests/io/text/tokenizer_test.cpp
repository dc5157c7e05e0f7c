#include "mezzo/io/tokenizer.h"

#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>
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

fs::path form_folder(const std::string& form) {
  return test::fixture("wordpiece") / form;
}

void expect_transformers_ids(const Tokenizer& tokenizer, const std::string& form) {
  std::ifstream cases(test::fixture("wordpiece/cases.jsonl"));
  int count = 0;
  for (std::string line; std::getline(cases, line); ++count) {
    const json expected = json::parse(line);
    SCOPED_TRACE("cases.jsonl, line " + std::to_string(count + 1));
    const auto encode = [&](int64_t max_length) {
      const std::string text = expected.at("text");
      return expected.contains("text_pair")
                 ? tokenizer.encode(text, expected["text_pair"].get<std::string>(), max_length)
                 : tokenizer.encode(text, max_length);
    };
    const Encoding encoding = encode(expected.value("max_length", 0));
    EXPECT_EQ(encoding.ids, expected.at("ids").at(form).get<Ids>());
    EXPECT_EQ(encoding.type_ids, expected.value("type_ids", Ids()));
    EXPECT_EQ(encoding.truncated, encoding.ids.size() < encode(0).ids.size());
  }
  EXPECT_GT(count, 0);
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
  expect_transformers_ids(Tokenizer::from_pretrained(form_folder(GetParam())), GetParam());
}

TEST_P(TokenizerForm, SavesOverOtherTokenizersAndOverItself) {
  const test::TempDir dir;
  Tokenizer::from_pretrained(form_folder("added_in_older_files")).save_pretrained(dir.path());
  fs::copy_file(form_folder("json") / "tokenizer.json", dir.path() / "tokenizer.json");

  Tokenizer::from_pretrained(form_folder(GetParam())).save_pretrained(dir.path());
  Tokenizer::from_pretrained(dir.path()).save_pretrained(dir.path());

  // The folder that Transformers was run on, byte for byte.
  for (const fs::path& saved : fs::directory_iterator(dir.path())) {
    EXPECT_EQ(test::read_file(saved), test::read_file(form_folder(GetParam()) / saved.filename()));
  }
  expect_transformers_ids(Tokenizer::from_pretrained(dir.path()), GetParam());
}

INSTANTIATE_TEST_SUITE_P(All, TokenizerForm,
                         testing::Values("uncased", "cased", "accents_kept", "added_in_config",
                                         "added_in_older_files", "json", "json_overruled"),
                         [](const auto& form) { return form.param; });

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

TEST(Tokenizer, WarnsOnlyWhenItsFilesDisagree) {
  const test::LogCapture log;
  Tokenizer::from_pretrained(form_folder("json"));
  EXPECT_THAT(log.text(), IsEmpty());
  Tokenizer::from_pretrained(form_folder("json_overruled"));
  EXPECT_THAT(log.text(), HasSubstr("disagrees with tokenizer.json"));
}

TEST(Tokenizer, RefusesWhatIsDamagedOrNotImplemented) {
  struct Case {
    std::string file;
    std::string content;
    std::string cause;
  };
  const std::vector<Case> cases = {
      {"tokenizer.json", R"({"model": {"type": "BPE"}})", "BPE"},
      {"tokenizer.json", R"({"normalizer": {"type": "NFKC"}})", "NFKC"},
      {"tokenizer.json", R"({"model": {"continuing_subword_prefix": "@@"}})", "@@"},
      {"tokenizer.json", R"({"model": {"vocab": {"a": -1}}})", "not a token id"},
      {"tokenizer.json", R"({"model": {"vocab": 3}})", "damaged"},
      {"tokenizer.json", R"({"model": )", "JSON"},
      {"tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})", "Japanese"},
      {"tokenizer_config.json", R"({"truncation_side": "left"})", "truncation_side"},
      {"tokenizer_config.json", R"({"split_special_tokens": true})", "split_special_tokens"},
      {"tokenizer_config.json", R"({"do_lower_case": "no"})", "damaged"},
      {"tokenizer_config.json", R"({"cls_token": null})", "cls_token"},
      {"tokenizer_config.json", R"({"mask_token": {"content": "m", "single_word": true}})",
       "single_word"},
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

TEST(Tokenizer, NamesAFolderWithoutWordPiece) {
  const test::TempDir dir;
  EXPECT_THAT(load_error(dir.path()), HasSubstr((dir.path() / "vocab.txt").string()));
  dir.write("vocab.txt", kTinyVocabulary);
  dir.write("config.json", R"({"model_type": "mpnet"})");
  EXPECT_THAT(load_error(dir.path()), HasSubstr("mpnet"));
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

}  // namespace
}  // namespace mezzo
