// Recurrent, attention and reparametrised layers. The numbers are PyTorch's,
// for the same weights and inputs.
#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "tests/ops/expect.h"

namespace tandem::nn {
namespace {

using test::fails_with;
using test::holds;

// sin(0), sin(k + 1), sin(2 (k + 1)) and so on.
Tensor wave(const Shape& shape, int k) {
  return (arange(zeros(shape).numel()).to(DType::kFloat64) * (k + 1))
      .sin()
      .reshape(shape);
}

// Weighted sums of the output, of the input's gradient and of the parameters'.
template <class M, class F>
testing::AssertionResult gives(M module, const Shape& shape, F call,
                               const std::vector<double>& expected) {
  module.to(DType::kFloat64);
  int k = 0;
  for (const Tensor& parameter : module.parameters()) {
    parameter.detach().copy_(0.5 * wave(parameter.shape(), ++k));
  }
  for (const bool enabled : {false, true}) {
    const M copy = clone(module);
    const Tensor x = wave(shape, 0).requires_grad_();
    const std::function<Tensor()> forward = [&] { return call(copy, x); };
    const Tensor y = compile(forward, {.enabled = enabled})();
    const Tensor loss = (y * wave(y.shape(), 3)).sum();
    loss.backward();
    Tensor sum = zeros({}, {DType::kFloat64});
    for (const Tensor& parameter : copy.parameters()) {
      sum = sum + (parameter.grad() * wave(parameter.shape(), 5)).sum();
    }
    if (auto result =
            holds(stack({loss, (x.grad() * wave(shape, 4)).sum(), sum}),
                  expected, 1e-8);
        !result) {
      return result << (enabled ? " when compiled" : "");
    }
  }
  return testing::AssertionSuccess();
}

const auto kOutput = [](const auto& module, const Tensor& x) {
  return module(x).output;
};
const auto kResult = [](const auto& module, const Tensor& x) {
  return module(x);
};

TEST(Recurrent, GivesPyTorchsValuesAndGradients) {
  EXPECT_TRUE(gives(
      LSTM(3, 4, {.num_layers = 2, .batch_first = true, .bidirectional = true}),
      {2, 70, 3}, kOutput, {-0.2453823041, 1.542612314, -1.807663862}));
  EXPECT_TRUE(gives(LSTM(3, 4, {.proj_size = 2}), {5, 3}, kOutput,
                    {0.0616330363, -0.1433480061, -0.3051873165}));
  EXPECT_TRUE(gives(GRU(3, 4, {.num_layers = 2}), {5, 2, 3}, kOutput,
                    {-2.232731758, -0.4535887262, -6.46328307}));
  EXPECT_TRUE(gives(RNN(3, 4, {.nonlinearity = RNNNonlinearity::kReLU}),
                    {5, 2, 3}, kOutput,
                    {0.510947496, 0.8570534802, -6.721228346}));
  EXPECT_TRUE(gives(
      LSTMCell(3, 4), {2, 3},
      [](const LSTMCell& cell, const Tensor& x) { return cell(x, cell(x)).c; },
      {0.1721342308, -0.02464086845, -0.4192176967}));
}

Tensors states_of(const RNNOutput& result) { return {result.h}; }
Tensors states_of(const LSTMOutput& result) { return {result.h, result.c}; }

// Compares a padded batch with each of its sequences alone.
template <class M>
void expect_own_lengths(M layer) {
  layer.to(DType::kFloat64);
  const std::vector<int64_t> lengths{33, 1, 45, 8};
  const Tensor x = wave({45, 4, 3}, 0);
  for (int64_t n = 0; n < 4; ++n) {
    x.select(1, n).slice(0, lengths[n], {}).fill_(NAN);
  }
  Tensors leaves = layer.parameters();
  leaves.push_back(x.requires_grad_());
  const auto with_gradients = [&](const Tensors& results) {
    Tensors all;
    for (const Tensor& result : results) {
      all.push_back(result.flatten());
    }
    const Tensor flat = cat(all);
    for (const Tensor& g :
         grad({(flat * wave(flat.shape(), 3)).sum()}, leaves)) {
      all.push_back(g.flatten());
    }
    return cat(all);
  };
  Tensors alone;
  for (int64_t n = 0; n < 4; ++n) {
    const auto result = layer(x.select(1, n).narrow(0, 0, lengths[n]));
    alone.push_back(cat({result.output, x.new_zeros({45 - lengths[n],
                                                     result.output.size(1)})}));
    std::ranges::copy(states_of(result), std::back_inserter(alone));
  }
  const std::vector<double> expected =
      with_gradients(alone).template to_vector<double>();
  const std::function<Tensors()> together = [&] {
    const auto result = layer(x, {}, {.lengths = tensor(lengths)});
    Tensors all;
    for (int64_t n = 0; n < 4; ++n) {
      all.push_back(result.output.select(1, n));
      for (const Tensor& state : states_of(result)) {
        all.push_back(state.select(1, n));
      }
    }
    return all;
  };
  for (const bool enabled : {false, true}) {
    EXPECT_TRUE(holds(with_gradients(compile(together, {.enabled = enabled})()),
                      expected, 1e-9));
  }
}

TEST(Recurrent, StopsEachSequenceAtItsOwnLength) {
  expect_own_lengths(LSTM(3, 4, {.bidirectional = true, .proj_size = 2}));
  expect_own_lengths(GRU(3, 4, {.num_layers = 2, .bidirectional = true}));
  expect_own_lengths(RNN(3, 4, {.bias = false}));
}

TEST(Recurrent, HasASecondDerivative) {
  GRU gru(2, 3);
  gru.to(DType::kFloat64);
  const Tensor x = wave({4, 1, 2}, 0), direction = wave({4, 1, 2}, 1);
  const auto penalty = [&](const Tensor& at) {
    return grad({gru(at.requires_grad_()).output.sum()}, {at},
                {.create_graph = true})[0]
        .square()
        .sum();
  };
  const Tensor slope =
      (penalty(x + 1e-5 * direction) - penalty(x - 1e-5 * direction)) / 2e-5;
  const Tensor at = x.clone();
  EXPECT_TRUE(holds((grad({penalty(at)}, {at})[0] * direction).sum(),
                    {slope.item<double>()}, 1e-7));
}

TEST(Recurrent, NamesWhatDoesNotFit) {
  const LSTM lstm(3, 4, {.batch_first = true});
  EXPECT_TRUE(
      fails_with("lstm: input has 4 features but weight_ih [16, 3] expects 3",
                 [&] { lstm(ones({2, 5, 4})); }));
  EXPECT_TRUE(fails_with("but is [2, 0, 3]", [&] { lstm(ones({2, 0, 3})); }));
  EXPECT_TRUE(fails_with(
      "c must be float32 [1, 2, 4], but is float32 [2, 1, 4]",
      [&] { lstm(ones({2, 5, 3}), {ones({1, 2, 4}), ones({2, 1, 4})}); }));
  EXPECT_TRUE(fails_with("num_layers 0", [] { GRU(3, 4, {.num_layers = 0}); }));
  EXPECT_TRUE(fails_with("gru_cell: input must be [N, in]",
                         [] { GRUCell(3, 4)(ones({2, 2, 3})); }));
  const auto with_lengths = [&](const Tensor& lengths) {
    return [&, lengths] { lstm(ones({2, 5, 3}), {}, {.lengths = lengths}); };
  };
  EXPECT_TRUE(
      fails_with("length 6 at position 1 is out of range; expected 1 to 5",
                 with_lengths(arange(5, 7))));
  EXPECT_TRUE(fails_with("length 0 at position 0", with_lengths(arange(2))));
  EXPECT_TRUE(fails_with("lengths must be [N]", with_lengths(arange(1, 4))));
  EXPECT_TRUE(fails_with("but is float32 [2]", with_lengths(ones({2}))));
  EXPECT_TRUE(fails_with("params has 4 tensors, but each of the 2 layers", [&] {
    nn::lstm(ones({5, 3}), {}, lstm.parameters(), true, 2, 0, false, false,
             false);
  }));
}

TEST(Transformer, GivesPyTorchsValuesAndGradients) {
  const auto attended = [](const MultiheadAttention& attention,
                           const Tensor& x) {
    return attention(x, x.slice(0, 0, 3), x.slice(0, 2)).output;
  };
  EXPECT_TRUE(gives(MultiheadAttention(4, 2), {5, 2, 4}, attended,
                    {-0.8311406042, 0.1032865912, 0.1450271036}));
  const auto decoded = [](const Transformer& model, const Tensor& x) {
    return model(x, x.slice(0, 0, 3), {.tgt_is_causal = true});
  };
  EXPECT_TRUE(gives(Transformer({4, 2, 1, 2, 8, 0}), {5, 2, 4}, decoded,
                    {-1.05419098, -0.0606781827, -0.9926488467}));
}

TEST(Recurrent, TakesAnotherWeightIfThatFits) {
  GRU gru(3, 4, {.bias = false});
  const optim::SGD holder(gru.parameters());
  gru.set_parameter("weight_ih_l0", zeros({12, 3}));
  EXPECT_TRUE(holds(gru(ones({1, 3})).output, {0, 0, 0, 0}));
  gru.set_parameter("weight_hh_l0", zeros({2, 4}));
  EXPECT_TRUE(fails_with("weight_hh must be [12, 4], but is [2, 4]",
                         [&] { gru(ones({1, 3})); }));
}

TEST(Transformer, NamesWhatDoesNotFit) {
  MultiheadAttention attention(4, 1, {.bias = false});
  const Tensor x = ones({3, 4});
  EXPECT_TRUE(fails_with("bool or floating-point, not int64", [&] {
    attention(x, x, x, {.key_padding_mask = arange(3)});
  }));
  attention.set_parameter("in_proj_weight", zeros({2, 4}));
  EXPECT_TRUE(fails_with("need 12 rows", [&] { attention(x, x, x); }));
  const TransformerEncoder encoder(TransformerEncoderLayer(4, 2, {8}), 2);
  EXPECT_TRUE(fails_with(
      "attn_mask must be [5, 5] or [6, 5, 5], but is [3, 3] (in layer "
      "layers.0.self_attn)",
      [&] { encoder(ones({5, 3, 4}), {.mask = ones({3, 3})}); }));
  EXPECT_TRUE(fails_with("key_padding_mask must be [3, 5]", [&] {
    encoder(ones({5, 3, 4}), {.src_key_padding_mask = ones({5, 3})});
  }));
  EXPECT_TRUE(
      fails_with("expected [L, N, 4]", [&] { encoder(ones({5, 3, 6})); }));
  EXPECT_TRUE(
      fails_with("multiple of num_heads 3", [] { MultiheadAttention(4, 3); }));
}

TEST(Convolutions, InOneAndThreeDimensionsArePyTorchs) {
  EXPECT_TRUE(gives(WeightNorm(ConvTranspose1d(3, 2, 4, {2, 1})), {2, 3, 5},
                    kResult, {0.3471303445, 0.1179159204, -1.280710774}));
  EXPECT_TRUE(gives(
      Conv3d(2, 3, 2,
             {.padding = kSamePadding, .padding_mode = PadMode::kReflect}),
      {1, 2, 3, 4, 3}, kResult, {-4.112555528, 5.962836406, 0.8970040395}));
  EXPECT_TRUE(
      fails_with("conv1d: input has 4 channels but weight [2, 3, 5] expects 3",
                 [] { Conv1d(3, 2, 5)(ones({1, 4, 9})); }));
}

TEST(WeightNorm, LoadsTheOlderKeysAndCanBeRemoved) {
  WeightNorm layer(Linear(2, 1, {.bias = false}));
  layer.load_state_dict({{"weight_g", tensor({10}, {1, 1})},
                         {"weight_v", tensor({3, 4}, {1, 2})}});
  EXPECT_TRUE(holds(layer(eye(2)), {6, 8}));
  EXPECT_TRUE(layer.state_dict().contains("parametrizations.weight.original1"));
  const Tensor direction = layer.weight;
  layer.remove();
  EXPECT_TRUE(holds(direction, {3, 4}));
  EXPECT_EQ(layer.state_dict().size(), 1);
  EXPECT_TRUE(holds(layer.get_parameter("weight"), {6, 8}));
  EXPECT_TRUE(holds(clone(layer)(eye(2)), {6, 8}));
}

}  // namespace
}  // namespace tandem::nn
