// What the layers for larger models add to their rows in tests/ops: state,
// randomness, edges and errors.
#include <cmath>

#include "tests/ops/expect.h"

namespace tandem::nn {
namespace {

using test::fails_with;
using test::holds;

std::string keys_of(const Module& module) {
  std::string keys;
  for (const auto& [name, tensor] : module.state_dict()) {
    keys += name + ' ';
  }
  return keys;
}

struct Tied : Module {
  Embedding& tokens = add_module("tokens", Embedding(5, 2));
  ModuleList<>& blocks = add_module("blocks", ModuleList<>());
  Linear& head = add_module("head", Linear(tokens.weight));
};

TEST(ModuleList, NumbersAndRunsItsElements) {
  Tied net;
  net.blocks.append(PReLU());
  net.blocks.append(LayerNorm(2, {.eps = 0, .bias = false}));
  EXPECT_EQ(keys_of(net),
            "blocks.0.weight blocks.1.weight head.weight tokens.weight ");
  Tensor x = tensor({-4, 3}, {2});
  EXPECT_TRUE(holds(net.blocks[0](x), {-1, 3}));
  for (const Layer& block : net.blocks) {
    x = block(x);
  }
  EXPECT_TRUE(holds(x, {-1, 1}));
  EXPECT_TRUE(fails_with("ModuleList: index 2", [&] { net.blocks[2]; }));
  int visits = 0;
  net.apply([&](Module&) { ++visits; });
  EXPECT_EQ(visits, 6);
}

TEST(LoadStateDict, TakesEitherNameOfATiedWeight) {
  Tied net;
  EXPECT_EQ(net.parameters().size(), 1);
  net.load_state_dict({{"head.weight", full({5, 2}, 3.0, {DType::kFloat16})}});
  EXPECT_TRUE(holds(net.tokens.weight[4], {3, 3}));
  EXPECT_EQ(net.tokens.weight.dtype(), DType::kFloat32);
  EXPECT_TRUE(
      fails_with("missing: tokens.weight", [&] { net.load_state_dict({}); }));
  // PyTorch copies in the model's order, in which the head comes last.
  net.load_state_dict(
      {{"head.weight", ones({5, 2})}, {"tokens.weight", zeros({5, 2})}});
  EXPECT_TRUE(holds(net.tokens.weight[4], {1, 1}));
}

TEST(LoadStateDict, WhenNotStrictLoadsWhatFits) {
  Sequential net(Linear(1, 1), Linear(1, 1, {.bias = false}));
  const StateDict state{{"0.weight", full({1, 1}, 7.0)},
                        {"0.bias", ones({2})},
                        {"spare", ones({})}};
  EXPECT_TRUE(fails_with("wrong shape: 0.bias is [2]", [&] {
    net.load_state_dict(state, {.strict = false});
  }));
  EXPECT_LT(net.state_dict().at("0.weight").item<double>(), 7);
  EXPECT_TRUE(fails_with("missing: 1.weight", [&] {
    net.load_state_dict(state, {.ignore_mismatched_sizes = true});
  }));
  const IncompatibleKeys keys = net.load_state_dict(
      state, {.strict = false, .ignore_mismatched_sizes = true});
  using Names = std::vector<std::string>;
  EXPECT_EQ(keys.missing_keys, Names{"1.weight"});
  EXPECT_EQ(keys.unexpected_keys, Names{"spare"});
  EXPECT_EQ(keys.mismatched_keys, Names{"0.bias"});
  EXPECT_TRUE(holds(net.state_dict().at("0.weight"), {7}));
}

TEST(LoadStateDict, ReadsEverythingBeforeItWrites) {
  GroupNorm norm(1, 1);
  norm.load_state_dict({{"weight", norm.bias}, {"bias", norm.weight}});
  EXPECT_TRUE(holds(cat({norm.weight, norm.bias}), {0, 1}));
}

TEST(Embedding, ThePaddingRowStaysZero) {
  const Embedding table(3, 1, {.padding_idx = -1});
  table(tensor(std::vector{2, 0, 0}, {3})).sum().backward();
  EXPECT_TRUE(holds(table.weight[2], {0}));
  EXPECT_TRUE(holds(table.weight.grad(), {2, 0, 0}));
  EXPECT_TRUE(fails_with("embedding: index 3", [&] { table(full({}, 3)); }));
}

TEST(InstanceNorm2d, HasStateOnlyIfAsked) {
  EXPECT_EQ(keys_of(InstanceNorm2d(3)), "");
  InstanceNorm2d norm(1,
                      {.eps = 0, .momentum = 1, .track_running_stats = true});
  norm(tensor({0, 2, 1, 5}, {2, 1, 1, 2}));
  EXPECT_TRUE(holds(cat({norm.running_mean, norm.running_var}), {2, 5}));
  norm.eval();
  EXPECT_TRUE(holds(norm(full({1, 1, 1}, 7.0)), {std::sqrt(5)}, 1e-6));
  EXPECT_TRUE(fails_with("more than one pixel",
                         [] { InstanceNorm2d(1)(ones({2, 1, 1, 1})); }));
}

TEST(SpectralNorm, ConvergesOnTheLargestSingularValue) {
  SpectralNorm layer(Linear(tensor({3, 0, 0, 4, 5, 0}, {2, 3})),
                     {.n_power_iterations = 20});
  EXPECT_EQ(keys_of(layer), "weight_orig weight_u weight_v ");
  const Tensor first = layer(tensor({1, 0, 0}, {3}));
  EXPECT_TRUE(holds(first, {3 / std::sqrt(45), 4 / std::sqrt(45)}, 1e-6));
  (first + layer(ones({3}))).sum().backward();
  // Scaling the weight changes nothing, so the gradient is normal to it.
  EXPECT_TRUE(holds((layer.weight * layer.weight.grad()).sum(), {0}, 1e-5));

  layer.eval();
  const Tensor u = layer.state_dict().at("weight_u").fill_(1);
  layer(ones({3}));
  EXPECT_TRUE(holds(u, {1, 1}));
  EXPECT_EQ(SpectralNorm(ConvTranspose2d(2, 5, 3))
                .state_dict()
                .at("weight_u")
                .shape(),
            Shape{5});
}

TEST(SpectralNorm, HasPyTorchsOrderAndLoadsItsNewerKeys) {
  SpectralNorm layer(Linear(2, 2));
  EXPECT_EQ(layer.named_parameters()[0].first, "bias");
  layer.load_state_dict(
      {{"bias", ones({2})},
       {"parametrizations.weight.original", tensor({4, 0, 0, 2}, {2, 2})},
       {"parametrizations.weight.0._u", tensor({1, 0}, {2})},
       {"parametrizations.weight.0._v", tensor({1, 0}, {2})}});
  layer.eval();
  EXPECT_TRUE(holds(layer(ones({2})), {2, 1.5}));
}

TEST(Conv2d, PadsInItsMode) {
  const Conv2d conv(
      1, 1, {1, 3},
      {.padding = {0, 1}, .bias = false, .padding_mode = PadMode::kReflect});
  init::ones_(conv.weight);
  EXPECT_TRUE(holds(conv(tensor({1, 2, 4}, {1, 1, 3})), {5, 7, 8}));
}

TEST(Dropout2d, DropsWholeChannels) {
  manual_seed(0);
  const Tensor y = Dropout2d(0.75)(ones({40, 50, 2, 3}));
  EXPECT_TRUE(holds((y.amax({2, 3}) - y.amin({2, 3})).amax(), {0}));
  EXPECT_TRUE(holds(y.amax(), {4}));
  EXPECT_NEAR(y.mean().item<double>(), 1, 0.15);
}

TEST(Multinomial, DrawsInProportion) {
  manual_seed(0);
  const Tensor draws =
      multinomial(tensor({1, 0, 3}, {3}), 10'000, {.replacement = true});
  EXPECT_TRUE(holds(one_hot(draws, 3).sum(0) / 1e4, {0.25, 0, 0.75}, 0.02));
  EXPECT_TRUE(
      fails_with("multinomial: the share", [] { multinomial(zeros({2}), 1); }));
}

TEST(BinaryCrossEntropy, ClampsItsLogarithmAndChecksItsRange) {
  const Tensor p = tensor({0, 1}, {2}, {.requires_grad = true});
  const Tensor losses =
      binary_cross_entropy(p, ones({2}), {.reduction = Reduction::kNone});
  EXPECT_TRUE(holds(losses, {100, 0}));
  losses.sum().backward();
  EXPECT_TRUE(holds(p.grad(), {-1e12, 0}, 1e-6));
  const auto beyond = [&] { return binary_cross_entropy(p * 1.5, ones({2})); };
  EXPECT_TRUE(fails_with("input 1.5 at position 1 is out of range", beyond));
  EXPECT_TRUE(
      fails_with("input 1.5 at position 1", [&] { compile(beyond)(); }));
  EXPECT_TRUE(fails_with("target nan",
                         [&] { binary_cross_entropy(p, full({2}, NAN)); }));
  EXPECT_TRUE(
      fails_with("must equal", [&] { binary_cross_entropy(p, ones({2, 1})); }));
}

TEST(Indexing, MasksAreReadAndIndicesChecked) {
  const Tensor x =
      arange(6, {DType::kFloat32}).reshape({2, 3}).requires_grad_();
  auto large = compile([&] { return x[x > 2.5]; });
  large().sum().backward();
  EXPECT_TRUE(holds(x.grad(), {0, 0, 0, 1, 1, 1}));
  EXPECT_EQ(large.stats().graph_breaks, 1);
  EXPECT_TRUE(holds(x.index({Slice(), arange(3) != 1}), {0, 2, 3, 5}));
  EXPECT_TRUE(fails_with("expected -3 to 2",
                         [&] { x.index({arange(1), full({}, 3)}); }));
  EXPECT_TRUE(
      fails_with("3 indices are too many", [&] { x.index({0, 0, 0}); }));
  EXPECT_TRUE(fails_with("a mask of shape [3]", [&] { x[arange(3) > 0]; }));
}

// The gradients are PyTorch's.
TEST(Indexing, WritesGoThroughIndexPut) {
  const Tensor start = zeros({2, 3}, {.requires_grad = true});
  const Tensor values = tensor({5, 6}, {2}, {.requires_grad = true});
  const Tensor x = start.clone();
  x.index_put_({Slice(), tensor(std::vector{2, 0}, {2})}, values);
  x.index_put_({0, Slice(1)}, 9);
  EXPECT_TRUE(holds(x, {6, 9, 9, 6, 0, 5}));
  x.sum().backward();
  EXPECT_TRUE(holds(cat({start.grad().flatten(), values.grad()}),
                    {0, 0, 0, 0, 1, 0, 1, 2}));

  EXPECT_TRUE(fails_with("would change a copy", [&] { x[x > 6] += 1; }));
  const Tensor picked = x[x > 6];
  picked += 1;
  x.index_put_({x > 6}, picked);
  x[1] += 1;
  EXPECT_TRUE(holds(x, {6, 10, 10, 7, 1, 6}));
}

static_assert(!std::is_convertible_v<bool, Dims> &&
              !std::is_convertible_v<double, Dims>);

TEST(Composites, NameWhatDoesNotFit) {
  const Tensor x = ones({1, 2, 3, 3});
  const auto expect = [](const char* message, const std::function<void()>& op) {
    EXPECT_TRUE(fails_with(message, op));
  };
  expect("pad: this mode can add at most 2", [&] { ReflectionPad2d(3)(x); });
  expect("pad: the amounts -4 and 0", [&] { pad(x, {-4, 0}); });
  expect("either size or scale_factor", [&] { interpolate(x, {}); });
  expect("cannot get the size 0",
         [&] { interpolate(x, {.scale_factor = 0.1}); });
  expect("multiple of 2 squared", [&] { pixel_shuffle(x, 2); });
  expect("avg_pool2d: kernel", [&] { avg_pool2d(x, 4); });
  expect("end in the shape [2]", [&] { LayerNorm(2)(x); });
  expect("multiple of 3", [&] { group_norm(x, 3); });
  expect("the sizes add up to 2", [&] { x.split({1, 1}, 2); });
  expect("stack: tensor 1 has shape [2, 3, 3]", [&] { stack({x, x[0]}); });
  expect("clamp: uint8 cannot hold 256",
         [&] { x.to(DType::kUInt8).clamp(0, 256); });
  expect("int64 cannot hold -inf",
         [&] { x.to(DType::kInt64).masked_fill(x > 0, -INFINITY); });
  EXPECT_TRUE(holds(zeros({1, 0}).logsumexp(1), {-INFINITY}));
  expect("the step must be positive", [&] { x.slice(0, {}, {}, -1); });
  expect("the mask [2] does not broadcast",
         [&] { scaled_dot_product_attention(x, x, x, {ones({2})}); });
}

TEST(Init, GivesPyTorchsSpreads) {
  manual_seed(0);
  const Tensor w = Conv2d(50, 200, 2).weight;  // Fans of 200 in and 800 out.
  const auto expect = [](const Tensor& drawn, double deviation, bool uniform) {
    EXPECT_NEAR(drawn.std().item<double>() / deviation, 1, 0.02);
    EXPECT_EQ(drawn.abs().amax().item<double>() < 1.733 * deviation, uniform);
  };
  EXPECT_TRUE(holds(init::zeros_(ones({2})), {0, 0}));
  expect(init::normal_(w, 5, 0.02) - 5, 0.02, false);
  expect(init::uniform_(w, 1, 3) - 2, 1 / std::sqrt(3), true);
  expect(init::xavier_uniform_(w, 2), 2 / std::sqrt(500), true);
  expect(init::xavier_normal_(w), 1 / std::sqrt(500), false);
  expect(init::kaiming_uniform_(w, {.a = std::sqrt(5)}), 1 / std::sqrt(600),
         true);
  expect(init::kaiming_normal_(w, {.mode = init::FanMode::kFanOut,
                                   .nonlinearity = init::Nonlinearity::kReLU}),
         0.05, false);
  EXPECT_TRUE(w.is_leaf());
}

TEST(Init, OrthogonalizesTheShorterSide) {
  const Tensor wide = init::orthogonal_(zeros({2, 3, 2}), 3).flatten(1);
  EXPECT_TRUE(holds(matmul(wide, wide.transpose(0, 1)), {9, 0, 0, 9}, 1e-6));
  const Tensor tall = init::orthogonal_(zeros({7, 2}));
  EXPECT_TRUE(holds(matmul(tall.transpose(0, 1), tall), {1, 0, 0, 1}, 1e-6));
}

}  // namespace
}  // namespace tandem::nn
