// What holds for any input, tried on seeded random ones.

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <format>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "fuzz/targets.h"
#include "io/files/json_file.h"
#include "io/files/safetensors.h"
#include "io/text/streams/shards.h"
#include "mezzo/io/records.h"

namespace mezzo::fuzz {
namespace {

class Parsers : public testing::Test {
 public:
  size_t below(size_t bound) { return generator_() % bound; }
  const auto& one_of(const auto& choices) { return choices[below(std::size(choices))]; }

  // One to four edits.
  std::string mutated(std::string input, const std::string& other) {
    constexpr auto kWords = std::to_array<std::string_view>(
        {"\"", "\n", ",", "\t", "[", "{}", "null", "-1", "9223372036854775807", "../", "\xFF"});
    for (size_t edits = 1 + below(4); edits > 0 && !input.empty(); --edits) {
      const size_t at = below(input.size());
      switch (below(6)) {
        case 0:
          input.erase(at, 1 + below(8));
          break;
        case 1:
          input.insert(at, one_of(kWords));
          break;
        case 2:
          input.insert(at, other, below(other.size()), below(64));
          break;
        case 3:
          input.resize(at);
          break;
        default:
          input[at] = static_cast<char>(input[at] ^ (1 << below(8)));
      }
    }
    return input;
  }

  test::TempDir folder;

 private:
  std::mt19937 generator_{1};  // NOLINT(bugprone-random-generator-seed): tests must repeat.
};

TEST_F(Parsers, AMutatedFileIsReadOrRefusedByName) {
  constexpr int kTrials = 600;
  for (const Target& target : targets()) {
    const std::vector<std::string> seeds = target.seeds();
    int read = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      const std::string& seed = one_of(seeds);
      const std::string input = mutated(seed, one_of(seeds));
      ASSERT_NO_THROW(read += is_read(target, input, folder) ? 1 : 0)
          << target.name << ": " << testing::PrintToString(input);
    }
    EXPECT_THAT(read, testing::AllOf(testing::Gt(0), testing::Lt(kTrials))) << target.name;
  }
}

// Inputs that once broke a promise of is_read.
TEST_F(Parsers, PastFaultsAreRefusedByName) {
  using namespace std::string_literals;
  const std::string digits(10'000, '9');
  const std::vector<std::pair<std::string_view, std::string>> faults = {
      // The message quoted the whole number.
      {"shards", digits},
      {"json", "\1\0{\"text\": "s + digits + "}"},
      {"wordpiece",
       R"({"added_tokens_decoder": {")" + digits + "\": {}}}\n<NEXT>\n\n<NEXT>\n\n<NEXT>\n[UNK]"},
      // The message quoted the whole path.
      {"shards", R"({"weight_map": {"w": ")" + digits + "\"}}"}};
  for (const auto& [name, input] : faults) {
    EXPECT_FALSE(is_read(*std::ranges::find(targets(), name, &Target::name), input, folder));
  }
}

TEST_F(Parsers, SafetensorsGivesBackWhatWasWritten) {
  constexpr auto kWidths = std::to_array<std::pair<io::Dtype, size_t>>(
      {{io::Dtype::u8, 1}, {io::Dtype::bf16, 2}, {io::Dtype::f32, 4}, {io::Dtype::i64, 8}});
  const auto path = folder.path() / "model.safetensors";
  for (int trial = 0; trial < 20; ++trial) {
    std::vector<std::vector<std::byte>> contents(1 + below(12));
    std::vector<io::TensorView> tensors;
    for (std::vector<std::byte>& bytes : contents) {
      auto [dtype, size] = one_of(kWidths);
      std::vector<int64_t> shape(below(5));
      for (int64_t& length : shape) size *= length = static_cast<int64_t>(below(5));
      while (bytes.size() < size) bytes.push_back(static_cast<std::byte>(below(256)));
      tensors.push_back({std::format("{}\"[é.{}", below(9), tensors.size()), dtype, shape, bytes});
    }
    io::write_safetensors(path, tensors);
    const io::SafetensorsReader reader(path);
    ASSERT_EQ(reader.entries().size(), tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      const io::TensorEntry& entry = reader.entries().at(tensors[i].name);
      std::vector<std::byte> bytes(entry.bytes);
      reader.read(entry, bytes);
      EXPECT_TRUE(entry.dtype == tensors[i].dtype && entry.shape == tensors[i].shape);
      EXPECT_TRUE(bytes == contents[i]);
    }
  }
}

TEST_F(Parsers, ConllGivesBackWhatWasWritten) {
  constexpr std::array kWords{"EU", "é", ",", ";", "|", "\"", "'s", "#", "[", "3.5", "O", "東京"};
  constexpr std::array kTags{"O", "B-X", "I-X"};
  for (int trial = 0; trial < 200; ++trial) {
    const std::string separator = one_of(std::array{" ", "\t", " NN "});
    const std::string line_end = one_of(std::array{"\n", "\r\n"});
    std::vector<TaggedSentence> written(2 + below(4));
    std::string content;
    for (TaggedSentence& sentence : written) {
      for (size_t length = 1 + below(6); length > 0; --length) {
        content += sentence.words.emplace_back(content.empty() ? "A" : one_of(kWords)) + separator;
        content += sentence.tags.emplace_back(one_of(kTags)) + line_end;
      }
      content += one_of(std::array{"", " ", "\n"}) + line_end;
    }
    const auto read =
        read_tagged_sentences(folder.write("data", content), {}, Labels::required).rows;
    ASSERT_TRUE(std::ranges::equal(read, written, [](const auto& a, const auto& b) {
      return a.words == b.words && a.tags == b.tags;
    })) << content;
  }
}

TEST_F(Parsers, BracketsInAJsonStringAreOnlyText) {
  constexpr auto kSpellings = std::to_array<std::pair<char, const char*>>(
      {{'[', "["}, {'{', "{"}, {',', ","}, {'"', R"(\")"}, {'\\', R"(\\)"}, {'\n', R"(\n)"}});
  for (int trial = 0; trial < 50; ++trial) {
    std::string text = "a";
    std::string spelled = "a";
    for (size_t length = 500 + below(100); length > 0; --length) {
      const auto& [character, spelling] = one_of(kSpellings);
      text += character;
      spelled += spelling;
    }
    const std::string record =
        std::format(R"({{"id": "{0}", "text": "{0}", "label": 1}})", spelled);
    EXPECT_EQ(io::parse_json(record, "text").at("text").get<std::string>(), text);
    const auto path = folder.write("data", std::format("{0}\n{0}", record));
    EXPECT_EQ(read_labelled_texts(path, {}, Labels::required).rows.at(1).text, text);
  }
}

// A file is read in chunks of 64 KiB, which may end inside a pair of surrogates.
TEST_F(Parsers, Utf16IsTheSameTextWhereverAChunkEnds) {
  constexpr auto kCharacters = std::to_array<std::pair<const char*, std::u16string_view>>(
      {{"é", u"é"}, {"🙂", u"🙂"}, {"🙂🙂🙂", u"🙂🙂🙂"}, {"東\n", u"東\n"}});
  for (int trial = 0; trial < 4; ++trial) {
    std::string text;
    std::string bytes = "\xFE\xFF";
    while (bytes.size() < 200'000) {
      const auto& [utf8, utf16] = one_of(kCharacters);
      text += utf8;
      for (const char16_t unit : utf16)
        bytes += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
    }
    if (!text.ends_with('\n')) text += '\n';
    EXPECT_TRUE(Shards(folder.write("data", bytes)).text()->take_all() == text);
  }
}

}  // namespace
}  // namespace mezzo::fuzz
