// On large tensors, eager mode fuses each norm, activation and loss.
#include <functional>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tandem.h"
#include "tensor/runtime/timeline.h"

namespace tandem::test {
namespace {

using T = const Tensor&;

struct Function {
  std::string name;
  std::function<Tensor(T)> call;  // On [N, 32, 16, 16].
  int passes = 1;                 // Over the input, in each direction.
};

Tensor ramp(T x, int64_t size) {
  return linspace(0.5, 1.5, size, {widened(x.dtype())});
}

Tensor target(T x) { return (x.detach() * 7).sin().abs(); }

std::vector<Function> functions() {
  return {
      {"relu", [](T x) { return x.relu(); }},
      {"sigmoid", [](T x) { return x.sigmoid(); }},
      {"tanh", [](T x) { return x.tanh(); }},
      {"leaky_relu", [](T x) { return nn::leaky_relu(x, 0.2); }},
      {"relu6", nn::relu6},
      {"silu", nn::silu},
      {"mish", nn::mish},
      {"selu", nn::selu},
      {"hardswish", nn::hardswish},
      {"softplus", [](T x) { return nn::softplus(x); }},
      {"gelu", [](T x) { return nn::gelu(x); }},
      {"tanh_gelu", [](T x) { return nn::gelu(x, {nn::Approximate::kTanh}); }},
      {"softmax", [](T x) { return x.softmax(-1); }},
      {"layer_norm",
       [](T x) { return nn::layer_norm(x, {16}, ramp(x, 16), ramp(x, 16)); }},
      {"rms_norm", [](T x) { return nn::rms_norm(x, {16}, ramp(x, 16)); }},
      {"group_norm",
       [](T x) { return nn::group_norm(x, 8, ramp(x, 32), ramp(x, 32)); }},
      {"instance_norm", [](T x) { return nn::instance_norm(x); }}};
}

// Counts the launches that touch as much memory as `x` has.
int count_passes(T x, const std::function<void()>& work) {
  const internal::Timeline timeline;
  work();
  int64_t passes = 0;
  for (const auto& [name, total] : timeline.totals()) {
    passes +=
        total.bytes >= 2.0 * x.numel() * total.launches ? total.launches : 0;
  }
  return static_cast<int>(passes);
}

class OnePass : public testing::Test {
 protected:
  OnePass() { manual_seed(0); }

  static void expect_passes(const Function& f, T x) {
    Tensor y;
    EXPECT_EQ(count_passes(x, [&] { y = f.call(x); }), f.passes) << f.name;
    const Tensor g = randn_like(y);
    EXPECT_EQ(count_passes(x, [&] { grad({y}, {x}, {.grad_outputs = {g}}); }),
              f.passes)
        << "the gradient of " << f.name;
  }

  static Tensor images(DType dtype) {
    return randn({16, 32, 16, 16}, {dtype}).requires_grad_();
  }
};

TEST_F(OnePass, IsOneLaunchInEachDirection) {
  for (const DType dtype : {DType::kFloat32, DType::kBFloat16}) {
    SCOPED_TRACE(dtype);
    const Tensor x = images(dtype), y = target(x);
    for (const Function& f : functions()) {
      expect_passes(f, x);
    }
    expect_passes({"dropout", [](T v) { return nn::dropout(v, 0.1); }}, x);
    expect_passes({"mse_loss", [&](T v) { return nn::mse_loss(v, y); }}, x);
    expect_passes({"huber_loss", [&](T v) { return nn::huber_loss(v, y); }}, x);
    expect_passes(
        {"with logits",
         [&](T v) { return nn::binary_cross_entropy_with_logits(v, y); }},
        x);
    // The moments are of the whole batch, so they come first.
    expect_passes(
        {"batch_norm",
         [](T v) { return nn::batch_norm(v, {}, {}, {.training = true}); }, 2},
        x);
  }
}

// One image is too small to be fused.
TEST_F(OnePass, GivesTheBitsAndDerivativesOfTheSeparateOps) {
  const auto derivatives = [](const Function& f, T given) {
    const Tensor x = given.detach().requires_grad_();
    const Tensor y = f.call(x), g = target(x);
    const Tensor first =
        grad({y}, {x}, {.grad_outputs = {g}, .retain_graph = true})[0];
    const Tensor again =
        grad({y}, {x}, {.grad_outputs = {g}, .create_graph = true})[0];
    const Tensor second = grad({(again * x).sum()}, {x})[0];
    return Tensors{y, first, second};
  };
  for (const DType dtype : {DType::kFloat32, DType::kBFloat16}) {
    const Tensor x = images(dtype);
    for (const Function& f : functions()) {
      const Tensors all = derivatives(f, x),
                    one = derivatives(f, x.narrow(0, 5, 1));
      for (size_t order = 0; order < all.size(); ++order) {
        EXPECT_EQ((all[order][5] != one[order][0]).sum().item<int64_t>(), 0)
            << f.name << " in " << dtype << ", derivative " << order;
      }
    }
  }
}

TEST_F(OnePass, ANormLetsItsCallerWriteToTheInputAndTheResult) {
  const Tensor leaf = images(DType::kFloat32), g = randn_like(leaf);
  const auto gradient = [&](bool writes) {
    const Tensor x = leaf * 2, y = nn::group_norm(x, 8);
    if (writes) {
      x.add_(1).mul_(3);
      y.add_(1);
    }
    return grad({y}, {leaf}, {.grad_outputs = {g}})[0];
  };
  EXPECT_EQ((gradient(true) != gradient(false)).sum().item<int64_t>(), 0);
}

TEST_F(OnePass, ABadLabelThrowsFromTheLoss) {
  const Tensor logits = randn({512, 100});
  EXPECT_THROW(nn::cross_entropy(logits, full({512}, 100, {DType::kInt64})),
               DataError);
}

}  // namespace
}  // namespace tandem::test
