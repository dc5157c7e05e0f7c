#include <vector>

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
  const at::Tensor x = torch::ones({2, 2});
  {
    const Autocast autocast(Precision::bf16);
    EXPECT_EQ(x.mm(x).scalar_type(), at::kBFloat16);
    const Autocast island(Precision::fp32);
    EXPECT_EQ(x.mm(x).scalar_type(), at::kFloat);
  }
  EXPECT_EQ(x.mm(x).scalar_type(), at::kFloat);
}

TEST(BufferPool, ReusesFreedBlocksOnly) {
  const void* freed = pooled_empty({100'000}, at::kFloat).data_ptr();
  const at::Tensor similar = pooled_empty({99'000}, at::kFloat);
  EXPECT_EQ(similar.data_ptr(), freed);
  EXPECT_NE(pooled_empty({99'000}, at::kFloat).data_ptr(), freed);
}

TEST(BufferPool, HoldsLittleMoreThanItsPeak) {
  release_pooled_buffers();
  constexpr int64_t kLargest = 1 << 24;
  for (int64_t bytes = kLargest / 64; bytes <= kLargest; bytes += kLargest / 64)
    pooled_empty({bytes}, at::kByte);
  EXPECT_LE(pooled_bytes(), kLargest + kLargest / 4);
  release_pooled_buffers();
  EXPECT_EQ(pooled_bytes(), 0);
}

}  // namespace
}  // namespace mezzo::test
