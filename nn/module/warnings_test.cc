// The warnings that losses, layers and initialisers raise.
#include <gmock/gmock.h>

#include "nn/io/test_warnings.h"
#include "tests/ops/expect.h"

namespace tandem::nn {
namespace {

using test::warnings_of;
using testing::HasSubstr;

// In both modes, and on every call.
void expect_warning(const std::string& words, const std::function<void()>& f) {
  auto compiled = compile(f);
  for (int call = 0; call < 2; ++call) {
    EXPECT_THAT(warnings_of(f), HasSubstr(words));
    EXPECT_THAT(warnings_of([&] { compiled(); }), HasSubstr(words));
  }
}

TEST(Warnings, LossesWhoseShapesBroadcast) {
  const Tensor column = ones({3, 1}), row = ones({3});
  expect_warning(
      "mse_loss: the target's shape [3] differs from the input's [3, 1]",
      [&] { mse_loss(column, row); });
  expect_warning("l1_loss: the target's", [&] { l1_loss(row, ones({})); });
  expect_warning("huber_loss: the target's", [&] { huber_loss(row, column); });
  EXPECT_EQ(warnings_of([&] { mse_loss(row, row); }), "");
}

TEST(Warnings, LayersAndInitialisers) {
  expect_warning("dropout2d: input [2, 3, 4]",
                 [] { dropout2d(ones({2, 3, 4})); });
  expect_warning("the layer's 5 channels",
                 [] { InstanceNorm2d(5)(ones({1, 2, 2, 2})); });
  expect_warning("has no elements",
                 [] { init::kaiming_normal_(zeros({0, 2})); });
}

}  // namespace
}  // namespace tandem::nn
