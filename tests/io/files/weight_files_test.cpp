#include "io/files/weight_files.h"

#include <format>
#include <random>
#include <stdexcept>
#include <tuple>

#include "io/files/helpers.h"
#include "io/files/safetensors.h"
#include "support/files.h"
#include "support/log_capture.h"

namespace mezzo::io {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using test::fails_with;
using testing::HasSubstr;

constexpr std::string_view kBin = "pytorch_model.bin";
constexpr std::string_view kIndex = "model.safetensors.index.json";

// By name: dtype, shape and bytes.
using Contents = std::map<std::string, std::tuple<Dtype, std::vector<std::int64_t>, std::string>>;

fs::path fixture(const std::string& name) {
  return test::fixture("weights/" + name);
}

Contents read_folder(const fs::path& folder) {
  WeightFiles opened{ModelSource(folder)};
  const WeightFiles files = std::move(opened);
  Contents contents;
  for (const auto& [name, tensor] : files.tensors()) {
    std::string bytes(byte_count(tensor.dtype, tensor.shape).value_or(0), '\0');
    files.read(name, std::as_writable_bytes(std::span(bytes)));
    contents[name] = {tensor.dtype, tensor.shape, bytes};
  }
  return contents;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

// The older form around a state dict's pickle.
std::string older_form(const std::string& pickle) {
  return "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.M\xe9\x03.}." + pickle;
}

// One tensor "w" on a storage of the four bytes "abcd". `view` is its offset, shape and strides.
std::string with_view(const std::string& view) {
  return older_form(
      "}U\x01wctorch._utils\n_rebuild_tensor\n((U\x07storagectorch\nByteStorage\nU\x01kU\x03"
      "cpuK\x04NtQ" +
      view +
      "tRs.]U\x01ka.\x04\0\0\0\0\0\0\0"
      "abcd"s);
}

class Weights : public testing::Test {
 public:
  Contents read_bin(std::string_view bytes) const {
    folder.write(kBin, bytes);
    return read_folder(folder.path());
  }

  static Contents expected() {
    const test::TempDir other;
    fs::copy(fixture("expected.safetensors"), other.path() / "model.safetensors");
    return read_folder(other.path());
  }

  auto reading(const std::string& bytes) const {
    return [this, bytes] { read_bin(bytes); };
  }
  auto opening() const {
    return [this] { read_folder(folder.path()); };
  }

  test::TempDir folder;
  test::LogCapture log;
};

TEST_F(Weights, EveryFormOfTorchSaveHoldsTheSameTensors) {
  const Contents wanted = expected();
  ASSERT_EQ(wanted.size(), 16);
  const std::set<std::string> forms = test::files_below(fixture("forms"));
  ASSERT_EQ(forms.size(), 10);
  for (const std::string& form : forms) {
    EXPECT_EQ(read_bin(test::read_file(fixture("forms/" + form))), wanted) << form;
  }
  EXPECT_THAT(log.text(), HasSubstr("the weights under \"model\""));
  EXPECT_THAT(log.text(), HasSubstr("left out: step, rate, name, size, none"));
}

TEST_F(Weights, ADtypeMayComeApartFromItsStorage) {
  // 1 and -2 have the exponents 7 and 8.
  const Contents wanted = {{"w", {Dtype::f8_e4m3, {2}, "\x38\xc0"}}};
  EXPECT_EQ(read_bin(test::read_file(fixture("odd/float8.bin"))), wanted);
}

TEST_F(Weights, ShardsHoldWhatOneFileDoes) {
  const Contents wanted = read_folder(fixture("unsharded"));
  for (const std::string form : {"sharded_safetensors", "sharded_bin"}) {
    EXPECT_EQ(read_folder(fixture(form)), wanted);
    const WeightFiles files{ModelSource(fixture(form))};
    EXPECT_THAT(files.path().string(), testing::EndsWith(".index.json"));
    EXPECT_THAT(files.tensors().at("pooler.dense.weight").file.string(),
                HasSubstr("00002-of-00002"));
  }
}

TEST_F(Weights, FilesArePreferredInTransformersOrder) {
  const auto chosen = [&] { return WeightFiles(ModelSource(folder.path())).path().filename(); };
  fs::copy(fixture("sharded_bin"), folder.path());
  EXPECT_EQ(chosen(), "pytorch_model.bin.index.json");
  fs::copy(fixture("forms/zip.bin"), folder.path() / kBin);
  EXPECT_EQ(chosen(), kBin);
  fs::copy(fixture("sharded_safetensors"), folder.path());
  EXPECT_EQ(chosen(), kIndex);
  fs::copy(fixture("unsharded"), folder.path());
  EXPECT_EQ(chosen(), "model.safetensors");
}

TEST_F(Weights, ShardsMustAgreeWithTheirIndex) {
  fs::copy(fixture("sharded_safetensors"), folder.path());
  const std::string index = test::read_file(folder.path() / kIndex);
  const std::string shard = "model-00001-of-00002.safetensors";

  folder.write(kIndex, replaced(index, "pooler.dense.weight", "renamed"));
  EXPECT_THAT(opening(), fails_with("00002.safetensors lacks tensor renamed", kIndex));
  folder.write(kIndex, replaced(index, "pooler.dense.bias", "pooler.dense.weight"));
  EXPECT_THAT(opening(), fails_with("holds tensor pooler.dense.bias", kIndex));
  for (const char* empty : {"{}", R"({"weight_map": {}})", R"({"weight_map": ["a"]})"}) {
    folder.write(kIndex, empty);
    EXPECT_THAT(opening(), fails_with(kIndex, "needs a weight_map"));
  }
  folder.write(kIndex, index);
  fs::remove(folder.path() / shard);
  EXPECT_THAT(opening(), fails_with(kIndex, shard, "is missing"));
}

TEST_F(Weights, AShardsNameCannotLeaveTheFolder) {
  const fs::path outside = folder.write("w.bin", with_view("I0\n))"));
  folder.write("model/sub/w.bin", with_view("I1\n))"));
  for (const char* index : {"pytorch_model.bin.index.json", "model.safetensors.index.json"}) {
    const auto opening_shard = [&](const std::string& name) {
      folder.write("model/"s + index, R"({"weight_map": {"w": ")" + name + "\"}}");
      return [&] { return read_folder(folder.path() / "model"); };
    };
    EXPECT_EQ(opening_shard("sub/w.bin")(), (Contents{{"w", {Dtype::u8, {}, "b"}}}));
    for (const std::string& name :
         {"../w.bin"s, "sub/../../w.bin"s, outside.string(), R"(\u002e\u002e\/w.bin)"s,
          R"(..\u0000/w.bin)"s, R"(..\\w.bin)"s, "~/w.bin"s, "%2e%2e/w.bin"s, "sub//w.bin"s, ".."s,
          ""s, std::string(201, 'w'), std::string(150, 'w') + '/' + std::string(50, 'w')}) {
      EXPECT_THAT(opening_shard(name), fails_with(index, "tensor w", "inside the model's folder"))
          << name;
    }
  }
}

TEST_F(Weights, AFolderWithoutThemSaysWhatItHolds) {
  EXPECT_THAT(opening(), fails_with(folder.path().string(), "has no model.safetensors or"));
  for (const auto& [file, advice] : {std::pair("tf_model.h5", "TensorFlow weights"),
                                     {"flax_model.msgpack", "Flax weights"},
                                     {"model.onnx", "ONNX export"},
                                     {"adapter_model.safetensors", "adapter_config.json"},
                                     {"model-00001-of-00002.safetensors", "if it is a shard"}}) {
    const fs::path path = folder.write(file, "");
    EXPECT_THAT(opening(), fails_with(file, advice));
    fs::remove(path);
  }
}

TEST_F(Weights, WhatIsNoPlainStateDictIsRefused) {
  for (const auto& [file, reason] : {std::pair("whole_model", "torch.nn.modules.linear.Linear"),
                                     {"command", "posix.system, but"},
                                     {"one_tensor", "holds no dict of tensors"},
                                     {"unknown_keys", "its keys (student, teacher)"},
                                     {"two_dicts", R"(both "model" and "state_dict")"},
                                     {"negated", "tensor w is a negated"},
                                     {"expanded", "tensor w is expanded"}}) {
    EXPECT_THAT(reading(test::read_file(fixture(std::format("odd/{}.bin", file)))),
                fails_with(kBin, reason));
  }
  EXPECT_THAT(reading("version https://git-lfs"), fails_with(kBin, "git lfs pull"));
  EXPECT_THAT(reading("<html>"), fails_with(kBin, "does not begin as"));
  EXPECT_THAT(reading(""), fails_with(kBin, "0 bytes"));
}

TEST_F(Weights, AFlippedBitInAZipIsFound) {
  // This storage is only ever read in parts.
  const std::string part = std::get<std::string>(expected().at("scalar"));
  std::string flipped = part;
  flipped[0] ^= 1;
  EXPECT_THAT(reading(replaced(test::read_file(fixture("forms/zip.bin")), part, flipped)),
              fails_with(kBin, "data/2", "CRC"));
}

TEST_F(Weights, AViewStaysInsideItsStorage) {
  const Contents wanted = {{"w", {Dtype::u8, {2}, "bd"}}};
  EXPECT_EQ(read_bin(with_view("I1\nI2\n\x85I2\n\x85")), wanted);
  for (const char* view : {"I2\nI2\n\x85I2\n\x85", "I4\n))", "I9223372036854775807\n))",
                           "I0\nI3\n\x85I9223372036854775807\n\x85"}) {
    EXPECT_THAT(reading(with_view(view)), fails_with(kBin, "tensor w lies outside"));
  }
  EXPECT_THAT(reading(with_view("I3\nI2\n\x85I-1\n\x85")), fails_with("negative"));
  EXPECT_THAT(reading(with_view("I0\nI2\n\x85)")), fails_with("malformed"));
  EXPECT_THAT(reading(with_view("I0\nI4294967296\nI4294967296\n\x86I0\nI0\n\x86")),
              fails_with("impossibly large"));
}

TEST_F(Weights, APicklesDepthAndCyclesDoNoHarm) {
  EXPECT_THAT(reading(older_form("N" + std::string(200'000, '\x85') + ".")), fails_with("no dict"));
  // A dict that holds itself, under a huge memo key.
  EXPECT_THAT(reading(older_form("}r\xff\xff\xff\xffU\x05modelj\xff\xff\xff\xffs.")),
              fails_with("no tensor among"));
}

TEST_F(Weights, ADestinationMustHaveTheTensorsSize) {
  const WeightFiles files{ModelSource(fixture("sharded_bin"))};
  std::vector<std::byte> bytes(7);
  EXPECT_THROW(files.read("pooler.dense.bias", bytes), std::invalid_argument);
}

TEST_F(Weights, DamagedFilesAreReadOrRefusedByName) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  for (const std::string form :
       {"zip", "zip64_deflated", "older", "older_protocol4", "older_python2_cuda"}) {
    const std::string whole = test::read_file(fixture("forms/" + form + ".bin"));
    for (int trial = 0; trial < 200; ++trial) {
      if (trial % 5 == 0) {
        EXPECT_THAT(reading(whole.substr(0, random() % whole.size())), fails_with(kBin)) << form;
      }
      std::string bytes = whole;
      for (int i = 0; i <= trial % 3; ++i) {
        bytes[random() % bytes.size()] = static_cast<char>(random());
      }
      try {
        read_bin(bytes);
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), HasSubstr(kBin));
      }
    }
  }
}

}  // namespace
}  // namespace mezzo::io
