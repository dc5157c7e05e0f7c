// Past each limit comes a refusal, within capped memory, and large real use stays below it.

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>
#include <thread>

#include "io/files/helpers.h"
#include "io/files/weight_files.h"
#include "io/memory_cap.h"
#include "io/text/streams/shards.h"
#include "mezzo/io/records.h"
#include "mezzo/io/tokenizer.h"
#include "support/files.h"
#include "support/log_capture.h"

namespace mezzo::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

std::string repeated(std::string_view text, size_t count) {
  std::string result(text);
  const size_t size = text.size() * count;
  result.reserve(size);
  while (result.size() < size) result.append(result, 0, size - result.size());
  return result;
}

// `count` copies of `pattern`, each with its number in place of the '#'.
std::string numbered(std::string_view pattern, int count) {
  const std::string_view before = pattern.substr(0, pattern.find('#'));
  const std::string_view after = pattern.substr(before.size() + 1);
  std::string result;
  for (int i = 0; i < count; ++i) result.append(before).append(std::to_string(i)).append(after);
  return result;
}

std::string little_endian(uint64_t value, int bytes) {
  std::string result;
  for (int i = 0; i < bytes; ++i) result += static_cast<char>(value >> 8 * i);
  return result;
}

class Limits : public testing::Test {
 public:
  // Zeros fill the file up to twice the cap on memory. They take no room on disk.
  fs::path write_huge(std::string_view name, std::string_view start) const {
    fs::path path = folder.write(name, start);
    fs::resize_file(path, 2 * kMemory);
    return path;
  }

  static constexpr size_t kMemory = 512 << 20;
  TempDir folder;
  LogCapture log;
  MemoryCap cap{kMemory};
};

class DataLimits : public Limits {
 public:
  fs::path file(std::string_view content) const { return folder.write("data", content); }

  template <class Read>
  static std::function<void()> reading(Read read, const fs::path& path) {
    return [read, path] { read(path, {}, Labels::required, {}); };
  }
  static auto texts(const fs::path& path) { return reading(read_labelled_texts, path); }
  static auto sentences(const fs::path& path) { return reading(read_tagged_sentences, path); }
  static auto documents(const fs::path& path) { return reading(read_labelled_documents, path); }

  const std::string record = "{\"text\": \"a\", \"label\": 1}\n";
};

TEST_F(DataLimits, ReadingStopsInsideARecordThatIsTooLong) {
  const auto too_long = fails_with("data:3: over the limit of 64,000,000 bytes in a record; split");
  EXPECT_THAT(texts(write_huge("data", "text,label\na,1\n")), too_long);
  EXPECT_THAT(sentences(write_huge("data", "a O\nb O\n")), too_long);
  EXPECT_THAT(texts(write_huge("data", record + record + R"({"text": ")")), too_long);
  EXPECT_THAT(texts(write_huge("data", "[\n" + record + R"(, {"text": ")")), too_long);
  EXPECT_THAT([&] { read_plain_texts(write_huge("data", "Some prose.\n"), {}, {}); },
              fails_with("data:2: over the limit of 256,000,000 bytes in a line; add line"));
}

TEST_F(DataLimits, TheLinesOfAQuotedCellCountTogether) {
  const std::string line = std::string(999'999, 'a') + '\n';
  const fs::path path = file("text,label\na,1\n\"" + repeated(line, 64) + "\",0\n");
  EXPECT_THAT(texts(path), fails_with("data:3: over the limit of 64,000,000 bytes in a record"));
}

TEST_F(DataLimits, ValuesInARecord) {
  constexpr size_t kCount = 2'000'001;
  const auto too_many = fails_with("data:2: over the limit of 2,000,000 values in a record; split");
  EXPECT_THAT(texts(file(record + R"({"text": [)" + repeated("0,", kCount))), too_many);
  const auto table = [&](const std::string& cell) {
    return file("text\tlabel\n" + cell + "\tO\n");
  };
  EXPECT_THAT(documents(table("[" + repeated("'' ", kCount) + "]")), too_many);
  EXPECT_THAT(sentences(table(repeated("a ", kCount))), too_many);
  EXPECT_THAT(sentences(file("\n" + repeated("a O\n", kCount))), too_many);
}

TEST_F(DataLimits, Nesting) {
  const auto nested = [&](size_t depth) {
    return file(record + R"({"text": "b", "label": 0, "more": )" + std::string(depth - 1, '[') +
                std::string(depth - 1, ']') + "}");
  };
  EXPECT_NO_THROW(texts(nested(64))());
  EXPECT_THAT(texts(nested(65)), fails_with("data:2: over the limit of 64 levels", "flatten"));
}

TEST_F(DataLimits, Columns) {
  const auto table = [&](int columns) {
    return file("text,label" + numbered(",c#", columns - 2) + "\na,1" +
                repeated(",0", columns - 2));
  };
  EXPECT_NO_THROW(texts(table(20'000))());
  const auto too_many = fails_with("data:1: over the limit of 20,000 columns; remove those");
  EXPECT_THAT(texts(table(20'001)), too_many);
  EXPECT_THAT(texts(file("text,label" + repeated(",", 20'000'000) + "\na,1\n")), too_many);
  EXPECT_THAT(texts(file("{" + numbered(R"("c#": 0,)", 20'000) + R"("text": "a"})")), too_many);
  EXPECT_THAT(texts(file("[[" + repeated("0,", 20'000) + "0]]")), too_many);
  EXPECT_THAT(sentences(file(repeated("a\t", 20'000) + "O\nb\tO\nc\tO\n")), too_many);
}

// As a table, these 800 kB would take 38 GB.
TEST_F(DataLimits, RecordsThatShareFewOfTheirKeys) {
  const auto with_own_keys = [&](int records) {
    return file(numbered("{\"text\": \"a\", \"label\": 1, \"k#\": 0}\n", records));
  };
  EXPECT_NO_THROW(texts(with_own_keys(200))());
  EXPECT_THAT(texts(with_own_keys(19'998)),
              fails_with("data: over the limit of 32 different keys"));
}

TEST_F(DataLimits, ADocumentOfThousandsOfPagesIsRead) {
  const std::string paragraph = repeated("The parties [each a party] agree. ", 30) + "So be it.";
  const auto expect_whole = [&](const std::string& content) {
    const auto rows = read_labelled_documents(file(content), {}, Labels::required).rows;
    ASSERT_EQ(rows.size(), 1);
    EXPECT_TRUE(rows[0].paragraphs == std::vector(10'000, paragraph));
  };
  expect_whole("text,label\n\"" + repeated(paragraph + '\n', 10'000) + "\",1\n");
  expect_whole(R"({"label": 1, "text": ")" + repeated(paragraph + "\\n", 10'000) + "\"}");
}

TEST_F(DataLimits, AFileMayHoldMoreThanAnyRecord) {
  // 65,000 of these are over the limits on bytes and on values.
  const std::string item =
      R"({"text": ")" + std::string(900, 'a') + R"(", "label": [)" + repeated("0,", 40) + "0]}";
  const auto expect_whole = [&](std::string_view start, const std::string& each,
                                const std::string& end) {
    const fs::path path = file(repeated(each, 65'000).insert(0, start).append(end));
    EXPECT_EQ(Shards(path).text()->take_all().size(), fs::file_size(path)) << start;
  };
  expect_whole("", item + '\n', "");
  expect_whole("[", item + ',', item + "]\n");
  expect_whole(R"({"data": [)", item + ',', item + "]}\n");
  expect_whole("text\n", item + '\n', "");
}

// Read as CSV, each line with quotes starts a row that runs to the end of the file.
TEST_F(DataLimits, StrayQuotesTakeLinearTime) {
  const fs::path path =
      file("text\tlabel\n" + repeated("a\tb\n", 1'000) + repeated("a\"\t\"b\n", 100'000));
  EXPECT_EQ(read_labelled_texts(path, {}, Labels::required).rows.size(), 101'000);
}

class WeightLimits : public Limits {
 public:
  // The number of tensors.
  std::function<size_t()> opening(const fs::path& path) const {
    return
        [this, path] { return io::WeightFiles(io::ModelSource(folder.path())).tensors().size(); };
  }
  auto safetensors(const std::string& entries) const {
    const std::string header = "{" + entries + R"("__metadata__": {}})";
    return opening(folder.write("model.safetensors", little_endian(header.size(), 8) + header));
  }
  auto bin(const std::string& bytes) const {
    return opening(folder.write("pytorch_model.bin", bytes));
  }

  static std::string empty_tensor(const std::string& name, size_t rank = 2) {
    return '"' + name + R"(": {"dtype": "F32", "data_offsets": [0, 0], "shape": [0)" +
           repeated(",1", rank - 1) + "]},";
  }

  // The form before PyTorch 1.6, up to the state dict's pickle.
  const std::string older = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.M\xe9\x03.}.";

  // A ZIP64 whose members all claim the same `packed` deflated bytes.
  static std::string zip(int members, uint64_t packed, uint64_t unpacked) {
    const std::string data = "PK\x03\x04" + std::string(26 + packed, '\0');
    const std::string entry = "PK\x01\x02\x2d\0\x2d\0\0\0\x08\0"s + little_endian(0, 8) +
                              little_endian(packed, 4) + little_endian(unpacked, 4) +
                              little_endian(1, 2) + std::string(16, '\0') + "m";
    const std::string directory = repeated(entry, members);
    return data + directory + "PK\x06\x06" + little_endian(44, 8) + "\x2d\0\x2d\0"s +
           little_endian(0, 8) + repeated(little_endian(members, 8), 2) +
           little_endian(directory.size(), 8) + little_endian(data.size(), 8) + "PK\x06\x07" +
           little_endian(0, 4) + little_endian(data.size() + directory.size(), 8) +
           little_endian(1, 4) + "PK\x05\x06" + little_endian(0, 4) + std::string(12, '\xff') +
           little_endian(0, 2);
  }
};

TEST_F(WeightLimits, ASafetensorsHeader) {
  EXPECT_THAT(opening(write_huge("model.safetensors", little_endian(100'000'001, 8))),
              fails_with("model.safetensors: over the limit of 100,000,000 bytes", "copy it"));
  EXPECT_THAT(safetensors(R"("w": [)" + repeated("{},", 4'000'000)),
              fails_with("model.safetensors: over the limit of 4,000,000 JSON values"));
}

TEST_F(WeightLimits, TensorsInSafetensors) {
  EXPECT_EQ(safetensors(numbered(empty_tensor("w#"), 50'000))(), 50'000);
  EXPECT_THAT(safetensors(numbered(R"("w#": 0,)", 50'001)),
              fails_with("model.safetensors: over the limit of 50,000 tensors; real models"));
  EXPECT_EQ(safetensors(empty_tensor(std::string(512, 'w'), 16))(), 1);
  EXPECT_THAT(safetensors(empty_tensor("w", 17)),
              fails_with("model.safetensors: tensor w: over the limit of 16 dimensions"));
  EXPECT_THAT(safetensors(empty_tensor(std::string(513, 'w'))),
              fails_with("model.safetensors: tensor www", "512 bytes in a tensor's name"));
}

TEST_F(WeightLimits, AShardIndex) {
  constexpr const char* kIndex = "model.safetensors.index.json";
  EXPECT_THAT(opening(write_huge(kIndex, "{")),
              fails_with("index.json: over the limit of 128,000,000 bytes", "copy it again"));
  const std::string index =
      R"({"weight_map": {)" + numbered(R"("w#": "s",)", 50'000) + R"("": 0}})";
  EXPECT_THAT(opening(folder.write(kIndex, index)),
              fails_with("index.json: over the limit of 50,000 tensors"));
}

TEST_F(WeightLimits, APickle) {
  EXPECT_THAT(bin(older + "X\xff\xff\xff\xff"),
              fails_with("model.bin: over the limit of 32,000,000 bytes in a pickle"));
  const auto too_many_steps = fails_with("model.bin: over the limit of 2,000,000 steps");
  EXPECT_THAT(bin(older + std::string(2'000'001, 'N')), too_many_steps);
  // Each call copies the same list of 2,000 pairs.
  EXPECT_THAT(bin(older + "ccollections\nOrderedDict\nq\x01](" + repeated("NN\x86", 2'000) +
                  "e\x85q\x02" + repeated("h\x01h\x02R", 100'000)),
              too_many_steps);
}

TEST_F(WeightLimits, TensorsInAPickle) {
  EXPECT_THAT(bin(older + "}(" + repeated("U\x01wN", 50'001) + "u."),
              fails_with("model.bin: over the limit of 50,000 tensors"));
  EXPECT_THAT(bin(older + "}X" + little_endian(513, 4) + std::string(513, 'w') + "Ns."),
              fails_with("model.bin: over the limit of 512 bytes in a tensor's name"));
  const std::string sizes = "(" + repeated("K\x01", 17) + "t";
  EXPECT_THAT(bin(older +
                  "}U\x01wctorch._utils\n_rebuild_tensor\n((U\x07storagectorch\nByteStorage\n"
                  "U\x01kNK\x04tQK\x01" +
                  sizes + sizes + "tRs."),
              fails_with("model.bin: tensor w: over the limit of 16 dimensions"));
}

TEST_F(WeightLimits, AZip) {
  const auto within_limits = fails_with("a zip with no data.pkl");
  EXPECT_THAT(bin(zip(100'001, 0, 0)), fails_with("model.bin: over the limit of 100,000 members"));
  EXPECT_THAT(bin(zip(1, 20'000, 16'000'000)), within_limits);
  EXPECT_THAT(bin(zip(1, 1'000'000, 32'000'000)), within_limits);
  const auto explodes = fails_with("model.bin: over the limit of 32 unpacked bytes", "in Python");
  EXPECT_THAT(bin(zip(1, 1'000'000, 1'000'000'000)), explodes);
  EXPECT_THAT(bin(zip(40, 1'000'000, 1'000'000)), explodes);
}

class TokenizerLimits : public Limits {
 public:
  Tokenizer load() const { return Tokenizer::from_pretrained(folder.path()); }

  std::function<void()> loading(std::string_view name, const std::string& content) const {
    folder.write(name, content);
    return [this] { load(); };
  }

  void make_it_t5(const std::string& settings = "") const {
    folder.write("tokenizer_config.json", "{" + settings + R"("tokenizer_class": "T5Tokenizer"})");
  }

  // Ids 0 to 2 are the special tokens.
  static std::string unigram(const std::string& pieces, const std::string& normalizer = "null") {
    return R"({"normalizer": )" + normalizer +
           R"(, "model": {"unk_id": 2, "vocab": [["<pad>", 0], ["</s>", 0], ["<unk>", 0])" +
           pieces + "]}}";
  }

  // Ids 0 to 4.
  const std::string special = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n";
};

TEST_F(TokenizerLimits, Files) {
  for (const auto& [name, limit] : {std::pair("vocab.txt", "128,000,000 bytes"),
                                    {"tokenizer.json", "128,000,000 bytes"},
                                    {"vocab.json", "128,000,000 bytes"},
                                    {"merges.txt", "128,000,000 bytes"},
                                    {"sentencepiece.bpe.model", "32,000,000 bytes"},
                                    {"spiece.model", "32,000,000 bytes"}}) {
    const fs::path path = write_huge(name, "");
    EXPECT_THAT([&] { load(); }, fails_with(path.string(), limit, "copy it again"));
    fs::remove(path);
  }
}

TEST_F(TokenizerLimits, APipeIsMeasuredAsItIsRead) {
  const fs::path path = folder.path() / "vocab.txt";
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const std::string megabyte(1'000'000, ' ');
  const std::jthread writer([&] {
    std::ofstream pipe(path);
    for (int i = 0; i < 128; ++i) pipe << megabyte;
    pipe << ' ';
  });
  EXPECT_THAT([&] { load(); }, fails_with("vocab.txt: over the limit of 128,000,000 bytes"));
}

TEST_F(TokenizerLimits, Vocabulary) {
  const std::string longest = std::string(1024, 'a') + '\n';
  EXPECT_NO_THROW(loading("vocab.txt", special + longest)());
  EXPECT_THAT(loading("vocab.txt", special + 'a' + longest),
              fails_with("vocab.txt: over the limit of 1,024 bytes in a token"));
  EXPECT_THAT(loading("vocab.txt", special + repeated(longest, 15'625)),
              fails_with("vocab.txt: over the limit of 16,000,000 bytes in all tokens"));
  const auto too_many = fails_with("over the limit of 2,000,000 tokens", folder.path().string());
  EXPECT_THAT(loading("vocab.txt", special + repeated("a\n", 1'999'996)), too_many);
  EXPECT_THAT(loading("tokenizer.json", R"({"model": {"vocab": {"a": 2000000}}})"), too_many);
}

TEST_F(TokenizerLimits, AddedTokens) {
  folder.write("vocab.txt", special);
  EXPECT_THAT(loading("added_tokens.json", "{\"" + std::string(1025, 'a') + "\": 5}"),
              fails_with(folder.path().string(), "1,024 bytes in a token"));
  EXPECT_THAT(loading("tokenizer_config.json",
                      "{" + numbered(R"("a#_token": "a",)", 1'000) + R"("do_lower_case": true})"),
              fails_with("tokenizer_config.json: over the limit of 1,000 special tokens"));
}

TEST_F(TokenizerLimits, Unigram) {
  make_it_t5();
  EXPECT_THAT(loading("tokenizer.json", unigram(",[\"" + std::string(1025, 'a') + "\", 0]")),
              fails_with("tokenizer.json: over the limit of 1,024 bytes in a token"));
  // In Base64: a trie of 4 bytes, then 132 times "a" and a zero.
  const std::string map = "BAAAAAAAAABh" + repeated("YWFh", 43) + "YWEA";
  EXPECT_THAT(
      loading("tokenizer.json",
              unigram("", R"({"type": "Precompiled", "precompiled_charsmap": ")" + map + "\"}")),
      fails_with("tokenizer.json: over the limit of 128 bytes in a character's"));
  make_it_t5(R"("extra_ids": 10001,)");
  EXPECT_THAT(loading("tokenizer.json", unigram("")),
              fails_with("tokenizer_config.json: over the limit of 10,000 sentinels"));
}

TEST_F(TokenizerLimits, Merges) {
  folder.write("vocab.json", R"({"a": 0, "aa": 1})");
  EXPECT_THAT(loading("merges.txt", repeated("a a\n", 2'000'001)),
              fails_with("merges.txt: over the limit of 2,000,000 merges"));
}

TEST_F(TokenizerLimits, Steps) {
  const auto replacing = [&](const std::string& pattern, const std::string& content, size_t times) {
    const std::string step = R"({"type": "Replace", "pattern": {"Regex": ")" + pattern +
                             R"("}, "content": ")" + content + "\"}";
    const std::string steps = repeated(step + ",", times) + R"({"type": "NFC"})";
    return loading("tokenizer.json",
                   unigram("", R"({"type": "Sequence", "normalizers": [)" + steps + "]}"));
  };
  EXPECT_THAT(replacing("a", "b", 16), fails_with("tokenizer.json: over the limit of 16 steps"));
  EXPECT_THAT(replacing(std::string(16'385, 'a'), "b", 1), fails_with("16,384 bytes in a pattern"));
  EXPECT_THAT(replacing("a", std::string(129, 'a'), 1), fails_with("over the limit of 128 bytes"));

  replacing("a", "aa", 15)();
  EXPECT_THAT([&] { load().encode("a"); }, fails_with("over the limit of 256 normalized bytes"));
  replacing("(a+)+$", "b", 1)();
  EXPECT_THAT([&] { load().encode(std::string(64, 'a') + "!"); },
              fails_with("tokenizer.json: a pattern cannot search the text"));
}

TEST_F(TokenizerLimits, AVocabularyAsLargeAsMt5sLoads) {
  make_it_t5();
  folder.write("tokenizer.json", unigram(numbered(R"(,["▁piece#", -12.5])", 250'100)));
  EXPECT_THAT(load().encode("piece250099").ids, testing::ElementsAre(3 + 250'099, 1));
}

}  // namespace
}  // namespace mezzo::test
