#include <algorithm>
#include <iterator>
#include <map>
#include <random>
#include <vector>

#include "core/arena.h"
#include "core/buffer_pool.h"
#include "core/compute_scope.h"
#include "mezzo/core/batch.h"
#include "support/tensors.h"

namespace mezzo::test {
namespace {

using testing::ElementsAre;

TEST(Batch, PacksSequencesEndToEnd) {
  const Batch batch = Batch::pack(std::vector<Encoding>{{{5, 6}}, {{7, 8, 9}, {0, 1, 1}}});
  EXPECT_TRUE(batch.input_ids.equal(torch::tensor({5, 6, 7, 8, 9})));
  EXPECT_TRUE(batch.token_type_ids.equal(torch::tensor({0, 0, 0, 1, 1})));
  EXPECT_THAT(batch.packing.offsets(), ElementsAre(0, 2, 5));
  EXPECT_EQ(batch.packing.max_length(), 3);
}

TEST(Batch, DropsPaddingOnEitherSide) {
  const at::Tensor ids = torch::tensor({{5, 6, 0}, {0, 0, 7}});
  const Batch batch = Batch::from_padded(ids, ids.ne(0));
  EXPECT_TRUE(batch.input_ids.equal(torch::tensor({5, 6, 7})));
  EXPECT_THAT(batch.packing.offsets(), ElementsAre(0, 2, 3));
  EXPECT_THAT([&] { Batch::from_padded(ids, ids.eq(0) * -1e4); }, rejects("additive"));
  EXPECT_THAT([&] { Batch::from_padded(ids, torch::ones({2, 2})); }, rejects("[2, 2]"));
}

TEST(Autocast, ConvertsAMasterOncePerScope) {
  const at::Tensor master = torch::ones({2});
  int conversions = 0;
  const auto convert = [&] {
    ++conversions;
    return Scaled{master.to(at::kHalf)};
  };
  for (const int scopes : {1, 2}) {
    const Autocast autocast(Precision::fp16);
    compute_copy(master, convert);
    compute_copy(master, convert);
    EXPECT_EQ(conversions, scopes);
  }
}

TEST(Autocast, CoversStockOpsUntilItEnds) {
  const at::Tensor x = torch::full({2, 2}, 1 + 0x1p-10);  // bf16 rounds it to 1.
  const auto product = [&] { return x.mm(torch::ones({2, 2}))[0][0].item<double>(); };
  {
    const Autocast autocast(Precision::bf16);
    EXPECT_EQ(product(), 2);
    EXPECT_EQ(Autocast::current(), (Autocast::Settings{Precision::bf16, true}));
    const Autocast island(Precision::fp32);
    EXPECT_EQ(product(), 2 + 0x1p-9);
  }
  EXPECT_EQ(product(), 2 + 0x1p-9);
  EXPECT_EQ(Autocast::current(), std::nullopt);
}

TEST(BufferPool, ReusesFreedBlocksOnly) {
  const void* freed = pooled_empty({100'000}, at::kFloat).data_ptr();
  const at::Tensor similar = pooled_empty({99'000}, at::kFloat);
  EXPECT_EQ(similar.data_ptr(), freed);
  EXPECT_NE(pooled_empty({99'000}, at::kFloat).data_ptr(), freed);
}

TEST(BufferPool, CountsTheTensorsThatAreAlive) {
  const size_t before = pooled_bytes();
  at::Tensor tensor = pooled_empty({1 << 20}, at::kHalf);
  EXPECT_EQ(pooled_bytes() - before, 2 << 20);
  tensor.reset();
  EXPECT_EQ(pooled_bytes(), before);
}

constexpr size_t kMegabyte = size_t{1} << 20U;

// As a step's gradients take the place of its activations.
TEST(Arena, FreedPagesServeAnySize) {
  Arena arena;
  for (const size_t megabytes : {1, 3, 12, 2, 24}) {
    std::vector<void*> runs(24 / megabytes);
    for (void*& run : runs) run = arena.allocate(megabytes * kMegabyte);
    std::ranges::rotate(runs, runs.begin() + std::ssize(runs) / 2);
    for (void* run : runs) arena.free(run);
    EXPECT_EQ(arena.bytes_touched(), 24 * kMegabyte);
  }
  arena.trim();
  EXPECT_EQ(arena.bytes_touched(), 0);
}

TEST(Arena, ASecondStepOverSeveralMappingsTouchesNothingNew) {
  Arena arena;
  for (int step = 0; step < 3; ++step) {
    std::vector<void*> runs(20);
    for (void*& run : runs) run = arena.allocate(64 * kMegabyte);
    for (void* run : runs) arena.free(run);
    EXPECT_EQ(arena.bytes_touched(), runs.size() * 64 * kMegabyte);
  }
}

// The largest sizes take further mappings. Only the ends of a run are written.
TEST(Arena, RunsNeverOverlapAndSurviveATrim) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests must repeat.
  Arena arena;
  std::map<char*, size_t> lent;
  for (int turn = 0; turn < 400; ++turn) {
    if (lent.size() > random() % 24) {
      const auto [start, bytes] = *std::next(lent.begin(), std::ssize(lent) / 2);
      EXPECT_EQ(start[0] + start[bytes - 1], 2);
      lent.erase(start);
      arena.free(start);
    } else {
      const size_t bytes = 1 + random() % (turn % 16 == 0 ? 1500 * kMegabyte : kMegabyte);
      auto* start = static_cast<char*>(arena.allocate(bytes));
      start[0] = start[bytes - 1] = 1;
      const auto added = lent.emplace(start, bytes).first;
      EXPECT_TRUE(std::next(added) == lent.end() || start + bytes <= std::next(added)->first);
      EXPECT_TRUE(added == lent.begin() ||
                  std::prev(added)->first + std::prev(added)->second <= start);
    }
    if (turn % 50 == 0) arena.trim();
  }
  for (const auto& [start, bytes] : lent) arena.free(start);
  EXPECT_EQ(arena.bytes_in_use(), 0);
}

}  // namespace
}  // namespace mezzo::test
