#include "mezzo/io/records.h"

#include <gmock/gmock.h>

#include <string>

#include "mezzo/core/errors.h"
#include "support/files.h"

namespace mezzo {
namespace {

using testing::HasSubstr;

std::string translations(std::string_view content, const TranslationFields& fields = {},
                         Labels labels = Labels::required) {
  const test::TempDir dir;
  std::string shown;
  try {
    for (const Translation& row : read_translations(dir.write("data", content), fields, labels)) {
      shown += "[" + row.source;
      for (const std::string& target : row.targets) shown += ">" + target;
      shown += "]";
    }
  } catch (const InputError& error) {
    return error.what();
  }
  return shown;
}

TEST(Translations, FindsTheFields) {
  const std::string nested = R"({"id": 1, "translation": {"de": "c d", "en": "a b"}})";
  EXPECT_EQ(translations(nested, {"en", "de"}), "[a b>c d]");
  EXPECT_THAT(translations(nested), HasSubstr(R"(1 "de", 2 "en")"));
  EXPECT_EQ(translations(R"({"com": "a", "sim": ["b", "c"]})"), "[a>b>c]");
  EXPECT_EQ(translations(R"({"data": [{"source": "a", "target": "b"}]})"), "[a>b]");
  EXPECT_EQ(translations("a b\tc d\n"), "[a b>c d]");
  EXPECT_EQ(translations("de,en\na b,c d\n", {"2", "1"}), "[c d>a b]");
  EXPECT_EQ(translations("a, b\nc\n", {"en", "de"}, Labels::ignored), "[a, b][c]");
}

TEST(Translations, ReadsAsset) {
  const auto train = test::real_data("asset/train.json");
  const auto dev = test::real_data("asset/dev.jsonl");
  if (!train || !dev) GTEST_SKIP() << "asset is not among the real data";
  EXPECT_EQ(read_translations(*train).size(), 2000);
  EXPECT_EQ(read_translations(*dev).back().targets.size(), 10);
}

}  // namespace
}  // namespace mezzo
