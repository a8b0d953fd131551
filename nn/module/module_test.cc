#include "nn/module.h"

#include <string>
#include <vector>

#include "tests/ops/expect.h"

namespace tandem::nn {
namespace {

using test::fails_with;
using test::holds;

struct ConvBlock : Module {
  Conv2d& conv = add_module("conv", Conv2d(3, 3, 3, {.padding = 1}));
  BatchNorm2d& norm = add_module("norm", BatchNorm2d(3));
  Tensor gain = add_parameter("gain", ones({}));
  Tensor forward(const Tensor& x) { return x + gain * norm(conv(x)).relu(); }
};

struct Open : Module {
  using Module::add_buffer, Module::add_module, Module::add_parameter;
};

std::string keys_of(const Module& module) {
  std::string keys;
  for (const auto& [key, tensor] : module.state_dict()) {
    keys += key + ' ';
  }
  return keys;
}

std::vector<double> values_of(const Module& module) {
  Tensors flat;
  for (const auto& [key, tensor] : module.state_dict()) {
    flat.push_back(tensor.flatten());
  }
  return cat(flat).to_vector<double>();
}

TEST(Module, StateKeysArePyTorchs) {
  const Sequential net(ConvBlock(), ReLU(),
                       Sequential(Flatten(), Linear(12, 2, {.bias = false})));
  EXPECT_EQ(keys_of(net),
            "0.conv.bias 0.conv.weight 0.gain 0.norm.bias "
            "0.norm.num_batches_tracked 0.norm.running_mean 0.norm.running_var "
            "0.norm.weight 2.1.weight ");
  EXPECT_EQ(net(ones({5, 3, 2, 2})).shape(), (Shape{5, 2}));
  EXPECT_EQ(keys_of(net[2]), "1.weight ");
  EXPECT_TRUE(
      fails_with("index 3 is out of range for 3 layers", [&] { net[3]; }));
}

TEST(Module, ParametersComeInOrderOwnFirst) {
  const ConvBlock block;
  EXPECT_TRUE(
      std::ranges::equal(block.parameters(),
                         Tensors{block.gain, block.conv.weight, block.conv.bias,
                                 block.norm.weight, block.norm.bias},
                         &Tensor::is_same));
}

TEST(Module, ASharedParameterComesOnceButHasBothKeys) {
  Open module;
  module.add_parameter("b", module.add_parameter("a", ones({2})));
  EXPECT_EQ(module.parameters().size(), 1);
  EXPECT_EQ(keys_of(module), "a b ");
}

TEST(Module, StateIsDetachedButNotCopied) {
  const ConvBlock block;
  block.state_dict().at("gain").fill_(7);
  EXPECT_TRUE(holds(block.gain, {7}));
}

TEST(Module, LoadingCopiesIntoTheSameTensors) {
  ConvBlock source;
  source.forward(randn({2, 3, 4, 4}));
  ConvBlock target;
  const Tensor weight = target.conv.weight;
  target.load_state_dict(source.state_dict());
  EXPECT_EQ(values_of(target), values_of(source));
  EXPECT_TRUE(holds(weight, source.conv.weight.to_vector<double>()));
  EXPECT_TRUE(weight.is_leaf() && weight.requires_grad());
  source.gain.detach().fill_(5);
  EXPECT_TRUE(holds(target.gain, {1}));
}

TEST(Module, ABadStateListsEveryProblemAndChangesNothing) {
  ConvBlock block;
  const std::vector<double> before = values_of(block);
  StateDict state = ConvBlock().state_dict();
  state.erase("gain");
  state["norm.weight"] = ones({4});
  state["spare"] = ones({1});
  for (const char* problem :
       {"missing: gain", "unexpected: spare",
        "wrong shape: norm.weight is [4] but the module's is [3]"}) {
    EXPECT_TRUE(fails_with(problem, [&] { block.load_state_dict(state); }));
  }
  EXPECT_EQ(values_of(block), before);
}

TEST(Module, LoadsStatesOfEarlyPyTorch) {
  ConvBlock block;
  StateDict state = ConvBlock().state_dict();
  state["norm.num_batches_tracked"] = full({1}, 7);
  state["gain"] = full({1}, 3);
  block.load_state_dict(state);
  EXPECT_TRUE(holds(block.gain, {3}));
  state.erase("norm.num_batches_tracked");
  block.load_state_dict(state);
  EXPECT_TRUE(block.load_state_dict(state, {.strict = false}).empty());
  block.norm.load_state_dict(strip_prefix(state, "norm."));
  EXPECT_TRUE(holds(block.norm.num_batches_tracked, {7}));
  state["norm.num_batches_tracked"] = ones({2});
  EXPECT_TRUE(fails_with("wrong shape", [&] { block.load_state_dict(state); }));
}

TEST(Module, AMovedOneKeepsItsChildrenAndParameters) {
  auto original = std::make_unique<Sequential>(ConvBlock(), Tanh());
  const Tensor x = randn({2, 3, 4, 4});
  const std::vector<double> before = original->forward(x).to_vector<double>();
  const Tensors parameters = original->parameters();
  const Sequential moved = std::move(*original);
  original.reset();
  EXPECT_TRUE(holds(moved(x), before));
  EXPECT_TRUE(
      std::ranges::equal(moved.parameters(), parameters, &Tensor::is_same));
}

TEST(Module, ToConvertsFloatsAndGradientsInPlace) {
  ConvBlock block;
  optim::SGD sgd(block.parameters());
  block.forward(randn({2, 3, 4, 4})).sum().backward();
  block.to(DType::kFloat64);
  block.to(Device::cpu());
  EXPECT_EQ(block.conv.weight.dtype(), DType::kFloat64);
  EXPECT_EQ(block.conv.weight.grad().dtype(), DType::kFloat64);
  EXPECT_EQ(block.norm.running_var.dtype(), DType::kFloat64);
  EXPECT_EQ(block.norm.num_batches_tracked.dtype(), DType::kInt64);

  sgd.zero_grad();
  block.forward(randn({2, 3, 4, 4}, {DType::kFloat64})).sum().backward();
  EXPECT_EQ(block.gain.grad().dtype(), DType::kFloat64);
  sgd.step();
  EXPECT_TRUE(
      holds(block.gain, {1 - 1e-3 * block.gain.grad().item<double>()}, 1e-14));
  EXPECT_TRUE(
      fails_with("must stay floating-point", [&] { block.to(DType::kInt64); }));
}

TEST(Module, FreezingAndZeroGradReachTheChildren) {
  ConvBlock block;
  block.conv.requires_grad_(false);
  block.forward(randn({2, 3, 4, 4})).sum().backward();
  EXPECT_FALSE(block.conv.weight.grad().defined());
  EXPECT_TRUE(block.norm.weight.grad().defined());
  block.zero_grad();
  EXPECT_FALSE(block.norm.weight.grad().defined());
}

TEST(Module, EvalReachesTheChildren) {
  Sequential net(Identity(), Sequential(Dropout(1)));
  net.eval();
  EXPECT_TRUE(holds(net(ones({2})), {1, 1}));
  net.train();
  EXPECT_TRUE(holds(net(ones({2})), {0, 0}));
}

TEST(Module, BadRegistrationsFail) {
  Open module;
  const Tensor w = module.add_parameter("w", ones({1}));
  EXPECT_TRUE(
      fails_with("\"w\" is taken", [&] { module.add_module("w", ReLU()); }));
  EXPECT_TRUE(
      fails_with("contain a dot", [&] { module.add_buffer("a.b", w); }));
  EXPECT_TRUE(
      fails_with("has a history", [&] { module.add_parameter("v", w * 2); }));
  EXPECT_TRUE(fails_with("is undefined", [&] { module.add_buffer("v", {}); }));
  EXPECT_EQ(keys_of(module), "w ");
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

}  // namespace
}  // namespace tandem::nn
