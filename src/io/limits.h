#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/fail.h"

// Every bound on what Mezzo reads. Each lies well above real use. docs/limits.md lists them.
namespace mezzo::limits {

struct Limit {
  std::int64_t most;
  std::string_view counted;
  std::string_view advice;

  constexpr bool allows(auto count) const { return std::cmp_less_equal(count, most); }

  // `place` is a file, perhaps with a key or a tensor. A `line` of 0 is left out.
  void check(auto count, std::string_view place, std::int64_t line = 0) const {
    if (!allows(count)) refuse(place, line);
  }

  [[noreturn]] void refuse(std::string_view place, std::int64_t line = 0) const {
    std::string digits = std::to_string(most);
    for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
    fail("{}{}: over the limit of {} {}; {}", place, line > 0 ? ":" + std::to_string(line) : "",
         digits, counted, advice);
  }
};

inline constexpr std::string_view kCheckTheFile =
    "real models stay far below it, so check the file and copy it again";
inline constexpr std::string_view kSplitTheRecord =
    "split the record, or close the quote or bracket that it leaves open";

// Any JSON. Copying or printing a value recurses.
inline constexpr Limit kJsonDepth{64, "levels of JSON nesting",
                                  "flatten it, or close the brackets that it leaves open"};

// Data files.
inline constexpr Limit kRecordBytes{64'000'000, "bytes in a record", kSplitTheRecord};
inline constexpr Limit kRecordValues{2'000'000, "values in a record", kSplitTheRecord};
inline constexpr Limit kProseLineBytes{256'000'000, "bytes in a line", "add line breaks"};
inline constexpr Limit kColumns{20'000, "columns", "remove those that the task does not read"};
// A table has a cell for every key in every record. Small tables are exempt.
inline constexpr Limit kKeysPerValue{32, "different keys for each key of an average record",
                                     "remove those that the task does not read"};
inline constexpr std::int64_t kSmallTableCells = 1'000'000;
// Text packs to a third or a tenth. The first bytes are exempt.
inline constexpr Limit kDataExpansion{1'000, "unpacked bytes for each byte of the file",
                                      "if you trust the file, unpack it, or save it as JSON Lines"};
inline constexpr std::int64_t kSmallUnpackedBytes = 32'000'000;
inline constexpr Limit kParquetBytes{512'000'000, "bytes to decode a few rows",
                                     "write the file with smaller pages, or split its records"};

// A data set's description.
inline constexpr std::string_view kNameTheFiles = "download the files, and pass them by name";
inline constexpr Limit kCardBytes{8'000'000, "bytes in a card", kNameTheFiles};
inline constexpr Limit kCardEntries{1'000'000, "entries in a card", kNameTheFiles};
inline constexpr Limit kReplyBytes{64'000'000, "bytes in a reply", kNameTheFiles};
inline constexpr Limit kDatasetFiles{200'000, "files", kNameTheFiles};

// A model's files other than its weights.
inline constexpr Limit kModelFileBytes{128'000'000, "bytes in a model's JSON or vocabulary file",
                                       kCheckTheFile};
inline constexpr Limit kJsonValues{4'000'000, "JSON values", kCheckTheFile};
// From a shard index or the Hub. File systems allow 255, and the cache appends to a name.
inline constexpr std::size_t kMaxFileNameBytes = 200;

// Tokenizers. The tries take up to 64 bytes for each byte of a token.
inline constexpr Limit kSpieceModelBytes{32'000'000, "bytes in a SentencePiece model",
                                         kCheckTheFile};
inline constexpr Limit kTokens{2'000'000, "tokens", kCheckTheFile};
inline constexpr Limit kTokenBytes{1'024, "bytes in a token", kCheckTheFile};
inline constexpr Limit kVocabularyBytes{16'000'000, "bytes in all tokens", kCheckTheFile};
inline constexpr Limit kTokenRoles{1'000, "special tokens with a role", kCheckTheFile};
inline constexpr Limit kSentinels{10'000, "sentinels in extra_ids", kCheckTheFile};
inline constexpr Limit kReplacementBytes{128, "bytes in a character's replacement", kCheckTheFile};
inline constexpr Limit kMerges{2'000'000, "merges", kCheckTheFile};
inline constexpr Limit kStageSteps{16, "steps in a stage of a tokenizer", kCheckTheFile};
inline constexpr Limit kPatternBytes{16'384, "bytes in a pattern", kCheckTheFile};
inline constexpr Limit kFrameTokens{64, "special tokens around a text", kCheckTheFile};
// Replacements that feed one another could grow a text exponentially.
inline constexpr Limit kTextGrowth{256, "normalized bytes for each byte of a text", kCheckTheFile};
// Offsets are 32-bit.
inline constexpr Limit kAlignedTextBytes{2'000'000'000, "bytes in a text with offsets", "split it"};

// Weight files. The header's limit is that of the format's own library.
inline constexpr Limit kSafetensorsHeaderBytes{
    100'000'000, "bytes in a header", "it is not a safetensors file, or is damaged; copy it again"};
inline constexpr Limit kTensors{50'000, "tensors", kCheckTheFile};
inline constexpr Limit kTensorRank{16, "dimensions", kCheckTheFile};
inline constexpr Limit kTensorNameBytes{512, "bytes in a tensor's name", kCheckTheFile};
// A tensor takes about 150 bytes and 40 steps.
inline constexpr Limit kPickleBytes{32'000'000, "bytes in a pickle", kCheckTheFile};
inline constexpr Limit kPickleSteps{2'000'000, "steps in a pickle", kCheckTheFile};
inline constexpr Limit kZipMembers{100'000, "members in a zip", kCheckTheFile};
// Weights hardly compress. Small archives are exempt.
inline constexpr Limit kZipExpansion{32, "unpacked bytes for each byte of a zip",
                                     "if you trust the file, load it in Python and save it again"};
inline constexpr std::int64_t kSmallZipBytes = 16'000'000;
// A stride of 0 lets a tensor be larger than its storage, as the position_ids buffer may be.
inline constexpr std::uint64_t kMaxExpandedBytes = 1 << 20;

// config.json.
inline constexpr std::string_view kCheckTheSizes = "check the sizes against the model's weights";
inline constexpr std::int64_t kMaxDimension = 1 << 24;
inline constexpr std::int64_t kMaxHeads = 1'024;
inline constexpr Limit kLayers{1'024, "layers in a stack", kCheckTheSizes};
inline constexpr Limit kHeadRows{1'000'000, "classes or segments", kCheckTheSizes};
inline constexpr Limit kMatrixValues{4'000'000'000, "values in a matrix", kCheckTheSizes};
inline constexpr Limit kParameters{50'000'000'000, "parameters", kCheckTheSizes};
// Kernels take these as fp32, and divide by a norm's epsilon and by one less a dropout rate.
inline constexpr double kMaxDropout = 0.999;
inline constexpr double kMinNormEpsilon = 1e-30;
inline constexpr double kMaxInitializerScale = 1'000;

}  // namespace mezzo::limits
