// A steady loop takes nothing from the heap for an op, in either mode.
#include "gtest/gtest.h"
#include "tandem.h"

namespace {

thread_local int64_t allocations = 0;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the
// linker's names for operator new.
extern "C" {
void* __real__Znwm(size_t bytes);
void* __wrap__Znwm(size_t bytes) {
  ++allocations;
  return __real__Znwm(bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace tandem {
namespace {

// In one step, after the first few, of a network with this many layers.
int64_t allocations_with(int layers, bool compiled) {
  Tensors weights;
  for (int i = 0; i < layers; ++i) {
    weights.push_back(randn({8, 8}, {.requires_grad = true}));
  }
  optim::Adam optimizer(weights);
  const Tensor input = randn({4, 8});
  auto step = compile(
      [&] {
        optimizer.zero_grad();
        Tensor x = input;
        for (const Tensor& weight : weights) {
          x = nn::leaky_relu(nn::linear(x, weight, weight[0]), 0.1).tanh();
          x = (x - x.mean(1, true)).softmax(1);
          x = nn::gelu(nn::layer_norm(x, {8}, {}, {})) - x.max(1, true).values;
        }
        x.square().mean().backward();
        optimizer.step();
      },
      {.enabled = compiled});
  for (int i = 0; i < 4; ++i) {
    step();
  }
  const int64_t before = allocations;
  step();
  return allocations - before;
}

// A layer is over 40 ops. Lists of a whole step's size do come from the heap.
TEST(ASteadyLoop, AllocatesNothingForAnOp) {
  for (const bool compiled : {false, true}) {
    const int64_t shallow = allocations_with(40, compiled);
    EXPECT_LT(allocations_with(140, compiled) - shallow, 25) << compiled;
  }
  const int64_t before = allocations;
  EXPECT_EQ(ones({3}).to_vector<float>().size(), 3);
  EXPECT_GT(allocations, before) << "allocations are not being counted";
}

}  // namespace
}  // namespace tandem
