#include "io/files/safetensors.h"

#include <array>
#include <format>
#include <random>
#include <stdexcept>

#include "io/files/helpers.h"
#include "support/files.h"

namespace mezzo::io {
namespace {

using test::fails_with;
using testing::ElementsAre;
using testing::IsEmpty;

std::string file_of(std::string_view header, std::string_view data) {
  std::string length(8, '\0');
  length[0] = static_cast<char>(header.size() % 256);
  length[1] = static_cast<char>(header.size() / 256);
  return std::format("{}{}{}", length, header, data);
}

std::string tensor(std::string_view name, std::string_view dtype, std::string_view shape,
                   std::string_view offsets) {
  return std::format(R"("{}":{{"data_offsets":{},"dtype":"{}","shape":{}}})", name, offsets, dtype,
                     shape);
}

std::string two_tensors() {
  return file_of("{" + tensor("a", "BF16", "[2,1]", "[4,8]") + "," +
                     tensor("empty", "I64", "[0,3]", "[4,4]") + "," +
                     tensor("z", "F32", "[]", "[0,4]") + R"(,"__metadata__":{"k":"v"}}  )",
                 "zzzzaaaa");
}

std::string bytes_of(const SafetensorsReader& reader, const std::string& name) {
  const TensorEntry& entry = reader.entries().at(name);
  std::string bytes(entry.bytes, '\0');
  reader.read(entry, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::span<const std::byte> view(std::string_view text) {
  return std::as_bytes(std::span(text));
}

class Safetensors : public testing::Test {
 public:
  auto opening(std::string_view content) const {
    return [file = dir.write("model.safetensors", content)] { return SafetensorsReader(file); };
  }

  test::TempDir dir;
  std::filesystem::path path = dir.path() / "model.safetensors";
};

TEST_F(Safetensors, ReadsTensorsByName) {
  const SafetensorsReader reader = opening(two_tensors())();
  ASSERT_EQ(reader.entries().size(), 3);
  EXPECT_EQ(reader.entries().at("a").dtype, Dtype::bf16);
  EXPECT_THAT(reader.entries().at("a").shape, ElementsAre(2, 1));
  EXPECT_THAT(reader.entries().at("z").shape, IsEmpty());
  EXPECT_EQ(bytes_of(reader, "a"), "aaaa");
  EXPECT_EQ(bytes_of(reader, "z"), "zzzz");
  EXPECT_EQ(bytes_of(reader, "empty"), "");
  std::array<std::byte, 3> too_small{};
  EXPECT_THROW(reader.read(reader.entries().at("a"), too_small), std::invalid_argument);
}

TEST_F(Safetensors, WritesAlignedTensorsAndMetadata) {
  write_safetensors(path, std::to_array<TensorView>({{"a", Dtype::u8, {3}, view("aaa")},
                                                     {"b", Dtype::f32, {1, 2}, view("bbbbbbbb")}}));
  std::string header = R"({"__metadata__":{"format":"pt"},)" + tensor("a", "U8", "[3]", "[8,11]") +
                       "," + tensor("b", "F32", "[1,2]", "[0,8]") + "}";
  ASSERT_NE(header.size() % 8, 0);
  header.append(8 - header.size() % 8, ' ');
  EXPECT_EQ(test::read_file(path), file_of(header, "bbbbbbbbaaa"));
}

TEST_F(Safetensors, WritesNothingForInconsistentTensors) {
  const TensorView good{"a", Dtype::u8, {1}, view("a")};
  const TensorView wrong_size{"b", Dtype::f16, {2}, view("bb")};
  EXPECT_THROW(write_safetensors(path, std::array{good, good}), std::invalid_argument);
  EXPECT_THROW(write_safetensors(path, std::array{good, wrong_size}), std::invalid_argument);
  EXPECT_THAT(test::files_below(dir.path()), IsEmpty());
}

TEST_F(Safetensors, NamesTheDamagedTensor) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {tensor("w", "F31", "[1]", "[0,4]"), "F31"},
      {tensor("w", "F32", "[2]", "[0,4]"), "shape [2]"},
      {tensor("w", "F32", "[-1]", "[0,4]"), "shape"},
      {tensor("w", "F32", "[1.0]", "[0,4]"), "shape"},
      {tensor("w", "F32", "1", "[0,4]"), "shape"},
      {tensor("w", "F32", "[4611686018427387905]", "[0,4]"), "shape"},  // 4 bytes modulo 2^64
      {tensor("w", "F32", "[0,4294967296,4294967296]", "[0,0]"), "shape"},
      {tensor("w", "F32", "[1]", "[4,0]"), "data_offsets"},
      {tensor("w", "F32", "[1]", "[4]"), "data_offsets"},
      {tensor("w", "F32", "[1]", "[18446744073709551611,18446744073709551615]"), "data_offsets"},
      {tensor("w", "F16", "[1]", "[2,4]"), "gap"},
      {tensor("w", "F32", "[2]", "[0,8]"), "cut short"},
      {tensor("v", "F32", "[1]", "[0,4]") + "," + tensor("w", "F16", "[1]", "[2,4]"), "overlaps"},
      {R"("w":7)", "dtype"},
  };
  for (const auto& [entries, complaint] : cases) {
    EXPECT_THAT(opening(file_of("{" + entries + "}", "1234")),
                fails_with(path.string(), "tensor w", complaint))
        << entries;
  }
}

TEST_F(Safetensors, ExplainsFilesOfAnotherKind) {
  EXPECT_THAT(opening("version https://git-lfs.github.com/spec/v1\noid sha256:68d4\nsize 440\n"),
              fails_with(path.string(), "git lfs pull"));
  EXPECT_THAT(opening("<!DOCTYPE html><html>"), fails_with(path.string(), "not a safetensors"));
  EXPECT_THAT(opening(file_of("{oops", "")), fails_with(path.string(), "JSON"));
  EXPECT_THAT(opening(file_of("[]", "")), fails_with(path.string(), "object"));
  EXPECT_THAT(opening(two_tensors() + "??"), fails_with(path.string(), "2 bytes after"));
}

TEST_F(Safetensors, RejectsEveryTruncation) {
  const std::string whole = two_tensors();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(opening(whole.substr(0, size)), fails_with(path.string(), "download it again"))
        << size;
  }
}

TEST_F(Safetensors, AChangedByteIsRejectedOrLeavesTheDataCovered) {
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  for (int trial = 0; trial < 500; ++trial) {
    std::string content = two_tensors();
    content[random() % content.size()] = static_cast<char>(random() % 128);
    try {
      const SafetensorsReader reader = opening(content)();
      std::size_t total = 0;
      for (const auto& [name, entry] : reader.entries()) total += bytes_of(reader, name).size();
      EXPECT_EQ(total, 8) << content;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr(path.string()));
    }
  }
}

}  // namespace
}  // namespace mezzo::io
