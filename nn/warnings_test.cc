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

template <class L>
void expect_noticed(L layer, Tensor L::* member, const Tensor& input,
                    const std::string& words) {
  const auto run = [&] { layer(input); };
  const auto list = [&] { layer.parameters(); };
  layer.to(DType::kFloat64);
  layer.to(DType::kFloat32);
  EXPECT_EQ(warnings_of(run) + warnings_of(list), "") << words;
  layer.*member = (layer.*member).detach().clone();
  expect_warning(words + " was assigned but not registered", run);
  EXPECT_THAT(warnings_of(list), HasSubstr(words));
}

TEST(Warnings, AMemberThatWasAssignedButNotRegistered) {
  const Tensor x = ones({2, 2, 2, 2});
  expect_noticed(Embedding(3, 2), &Embedding::weight, arange(2),
                 "Embedding: its weight");
  expect_noticed(Linear(2, 2), &Linear::bias, x, "Linear: its bias");
  expect_noticed(Conv2d(2, 2, 1), &Conv2d::weight, x, "Conv2d: its weight");
  expect_noticed(ConvTranspose2d(2, 2, 1), &ConvTranspose2d::bias, x,
                 "ConvTranspose2d: its bias");
  expect_noticed(PReLU(), &PReLU::weight, x, "PReLU: its weight");
  expect_noticed(LayerNorm(2), &LayerNorm::weight, x, "LayerNorm: its weight");
  expect_noticed(GroupNorm(1, 2), &GroupNorm::bias, x, "GroupNorm: its bias");
  expect_noticed(InstanceNorm2d(2, {.affine = true}), &InstanceNorm2d::weight,
                 x, "InstanceNorm2d: its weight");
  expect_noticed<BatchNorm2d>(BatchNorm2d(2), &BatchNorm2d::running_mean, x,
                              "BatchNorm2d: its running_mean");
  expect_noticed<SpectralNorm<Linear>>(SpectralNorm(Linear(2, 2)),
                                       &Linear::weight, x,
                                       "SpectralNorm<Linear>: its weight");

  Linear layer(2, 2);
  layer.bias = Tensor();
  EXPECT_THAT(warnings_of([&] { Sequential(std::move(layer)).state_dict(); }),
              HasSubstr("its bias"));
  struct OwnBias : Linear {
    OwnBias() : Linear(2, 2, {.bias = false}) {}
    Tensor own = add_parameter("bias", zeros({2}));
  };
  EXPECT_EQ(warnings_of([&] { OwnBias()(x); }), "");
  const Embedding table(3, 2);
  EXPECT_EQ(warnings_of([&] { Linear{table.weight}(x); }), "");
}

}  // namespace
}  // namespace tandem::nn
