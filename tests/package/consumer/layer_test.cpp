// A separate project's test, with mezzo::testing.

#include <ATen/ops/ones.h>

#include "mezzo/nn/linear.h"
#include "mezzo/testing.h"

TEST(Layer, AgreesWithFp32) {
  mezzo::Linear layer(3, 64);
  EXPECT_TRUE(mezzo::test::agrees_with_fp32(*layer, [&] { return layer(at::ones({4, 3})); }));
}
