// Looking into modules, hooking, tying and cloning them.
#include <sstream>
#include <string>

#include "tests/ops/expect.h"

namespace tandem::nn {
namespace {

using test::fails_with;
using test::holds;

struct Block : Layer {
  explicit Block(int64_t width)
      : mlp(add_module("mlp", Sequential(Linear(width, 3), BatchNorm1d(3),
                                         Linear(3, width)))) {}
  Tensor forward(const Tensor& x) const override { return x + mlp(x) * gain; }

  Sequential& mlp;
  Tensor gain = add_parameter("gain", ones({}));
};

struct Model : Module {
  Model() {
    blocks.append(Block(2));
    blocks.append(Block(4));
    heads.insert("depth", Linear(2, 5, {.bias = false}));
    set_parameter("heads.depth.weight", table.weight);
  }

  Embedding& table = add_module("table", Embedding(5, 2));
  ModuleList<Block>& blocks = add_module("blocks", ModuleList<Block>());
  ModuleDict<>& heads = add_module("heads", ModuleDict<>());
};

std::string names_of(const NamedModules& modules) {
  std::string names;
  for (const auto& [name, module] : modules) {
    names += name + ' ';
  }
  return names;
}

TEST(Inspection, PrintsAsPyTorchDoes) {
  std::ostringstream text;
  text << Sequential(
      Conv2d(3, 8, 4, {.stride = 2, .padding = 1, .bias = false}),
      LeakyReLU(0.2), Sequential(Linear(8, 2), Dropout(0.25)),
      Conv1d(2, 2, 3, {.padding = kSamePadding}));
  EXPECT_EQ(text.str(), R"(Sequential(
  (0): Conv2d(3, 8, kernel_size=(4, 4), stride=(2, 2), padding=(1, 1), bias=False)
  (1): LeakyReLU(negative_slope=0.2)
  (2): Sequential(
    (0): Linear(in_features=8, out_features=2, bias=True)
    (1): Dropout(p=0.25)
  )
  (3): Conv1d(2, 2, kernel_size=(3,), stride=(1,), padding=same)
))");
}

TEST(Inspection, SummaryCountsATiedWeightOnce) {
  Model model;
  model.table.requires_grad_(false);
  EXPECT_TRUE(summary(model).ends_with(
      "Total parameters: 72\nTrainable parameters: 62\n"))
      << summary(model);
}

TEST(Inspection, ListsAndFindsModules) {
  const Model model;
  EXPECT_EQ(names_of(model.named_children()), "table blocks heads ");
  EXPECT_EQ(names_of(model.blocks[0].named_modules()),
            " mlp mlp.0 mlp.1 mlp.2 ");
  EXPECT_EQ(&model.get_submodule("blocks.1.mlp"), &model.blocks[1].mlp);
  EXPECT_TRUE(
      model.get_parameter("heads.depth.weight").is_same(model.table.weight));
  EXPECT_TRUE(fails_with("blocks.2", [&] { model.get_submodule("blocks.2"); }));
  EXPECT_TRUE(fails_with("\"normal\"", [&] { model.heads["normal"]; }));
}

TEST(Inspection, AShapeErrorNamesTheLayerInBothModes) {
  const Model model;
  for (const bool enabled : {false, true}) {
    auto forward = compile(
        [&](const Tensor& x) { return model.blocks[1](model.blocks[0](x)); },
        {.enabled = enabled});
    EXPECT_TRUE(fails_with("input is [3, 2] (in layer blocks.1.mlp.0)",
                           [&] { forward(ones({3, 2})); }));
  }
}

TEST(Inspection, SetParameterChangesWhatALayerUsesAndLists) {
  Linear layer(2, 1, {.bias = false});
  layer.set_parameter("weight", tensor({1, 2}, {1, 2}));
  layer.set_parameter("bias", tensor({4}, {1}));
  EXPECT_TRUE(holds(layer(ones({2})), {7}));
  EXPECT_EQ(layer.parameters().size(), 2);
  EXPECT_TRUE(layer.weight.requires_grad());
  layer.set_parameter("weight", Embedding(1, 2).weight.requires_grad_(false));
  EXPECT_FALSE(layer.weight.requires_grad());
  EXPECT_FALSE(WeightNorm(clone(layer)).weight_g.requires_grad());
  EXPECT_TRUE(fails_with("has a history",
                         [&] { layer.set_parameter("bias", layer.bias * 2); }));
  EXPECT_TRUE(fails_with("no parameter named \"gain\"",
                         [&] { layer.set_parameter("gain", ones({})); }));
  Block block(2);
  block.set_parameter("gain", full({}, 3.0));
  EXPECT_TRUE(holds(block.gain, {3}));
}

TEST(Inspection, HooksSeeAndReplaceValuesInBothModes) {
  for (const bool enabled : {false, true}) {
    Sequential net(ReLU{}, Identity{});
    Tensor seen;
    net[0].register_forward_pre_hook(
        [](const Module&, const Tensor& x) { return -x; });
    net[0].register_forward_hook(
        [&](const Module&, const Tensor& x, const Tensor&) { seen = x; });
    const HookHandle doubling = net[1].register_forward_hook(
        [](const Module&, const Tensor&, const Tensor& y) { return 2 * y; });
    auto forward = compile(net, {.enabled = enabled});
    EXPECT_TRUE(holds(forward(tensor({1, -3}, {2})), {0, 6}));
    EXPECT_TRUE(holds(seen, {-1, 3}));
    doubling.remove();
    EXPECT_TRUE(holds(forward(tensor({1, -3}, {2})), {0, 3}));
  }
  EXPECT_TRUE(fails_with("Model does not derive", [] {
    Model().register_forward_pre_hook([](const Module&, const Tensor&) {});
  }));
}

TEST(Clone, IsEqualButApartAndKeepsTies) {
  Model model;
  model.blocks[0].gain.detach().fill_(3);
  model.blocks[0](randn({4, 2}));  // Moves the running statistics.
  model.blocks[1].requires_grad_(false);
  model.eval();
  const Tensor rng = get_rng_state();
  const Model copy = clone(model);
  EXPECT_TRUE((get_rng_state() == rng).all().item<bool>());
  const Tensor x = randn({4, 2});
  const std::vector<double> expected = model.blocks[0](x).to_vector<double>();
  for (const auto& [key, value] : model.state_dict()) {
    value.zero_();
  }
  EXPECT_TRUE(holds(copy.blocks[0](x), expected));
  EXPECT_FALSE(copy.blocks[1].gain.requires_grad());
  EXPECT_TRUE(
      copy.get_parameter("heads.depth.weight").is_same(copy.table.weight));
}

TEST(Clone, NeedsTheArgumentsOfAConstructorThatItDoesNotKnow) {
  struct Scaled : Module {
    Scaled() = default;
    Scaled(int /*rows*/, int /*columns*/, double /*scale*/) {}
  };
  EXPECT_TRUE(fails_with("takes arguments", [] { clone(Scaled(1, 1, 3)); }));
  const Block block(2);
  EXPECT_TRUE(fails_with("the constructor of Block takes arguments",
                         [&] { clone(block); }));
  EXPECT_TRUE(fails_with("at mlp.0", [&] { clone(block, 3); }));
  EXPECT_EQ(clone(block, 2).parameters().size(), 7);
}

}  // namespace
}  // namespace tandem::nn
