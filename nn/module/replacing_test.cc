#include "nn/replacing.h"

#include <utility>

#include "tests/ops/expect.h"

namespace tandem::nn {
namespace {

using test::fails_with;
using test::holds;

struct Scaled : Layer {
  Scaled(Linear inner, double factor)
      : base(add_module("base", std::move(inner))),
        scale(add_parameter("scale", full({}, factor))) {}
  Scaled() : Scaled(Linear(2, 2), 1) { set_constructor<Scaled>(); }
  Tensor forward(const Tensor& x) const override { return base(x) * scale; }

  Linear& base;
  Tensor scale;
};

struct Net : Module {
  Tensor forward(const Tensor& x) const { return head(act(query(x))); }

  Linear& query = add_module("query", Linear(eye(2)));
  ReLU& act = add_module("act", ReLU());
  Linear& head = add_module("head", Linear(ones({1, 2})));
};

std::vector<std::string> parameter_keys(const Module& module) {
  std::vector<std::string> keys;
  for (const auto& [key, tensor] : module.named_parameters()) {
    keys.push_back(key);
  }
  return keys;
}

TEST(SetSubmodule, OneOfTheSameClassTakesTheOldOnesPlace) {
  Net net;
  EXPECT_EQ(&net.set_submodule("head", Linear(full({3, 2}, 2.0))), &net.head);
  EXPECT_TRUE(holds(net.forward(ones({2})), {4, 4, 4}));
  EXPECT_TRUE(net.get_parameter("head.weight").is_same(net.head.weight));
  EXPECT_TRUE(holds(clone(net).forward(ones({2})), {4, 4, 4}));
}

TEST(SetSubmodule, ALayerIsWrappedAndItsReferenceCallsTheWrapper) {
  Sequential model(Net{});
  auto& net = static_cast<Net&>(model[0]);
  const Tensor weight = net.query.weight;
  Scaled& scaled =
      model.set_submodule("0.query", Scaled(std::move(net.query), 3));
  EXPECT_EQ(parameter_keys(net),
            (std::vector<std::string>{"query.scale", "query.base.weight",
                                      "head.weight"}));
  const Tensor y = compile(model)(ones({2}));
  EXPECT_TRUE(holds(y, {6}));
  y.sum().backward();
  EXPECT_TRUE(holds(scaled.scale.grad(), {2}));
  EXPECT_TRUE(holds(weight.grad(), {3, 3, 3, 3}));

  model.set_submodule("0.query", Linear(eye(2) * 5));  // And back again.
  EXPECT_TRUE(holds(model(ones({2})), {10}));
}

TEST(SetSubmodule, WhatWasReplacedCannotBeUsedUnnoticed) {
  Net net;
  net.set_submodule("query", Scaled());
  EXPECT_FALSE(net.query.weight.defined());
  EXPECT_TRUE(fails_with("undefined", [&] { net.query.forward(ones({2})); }));
  EXPECT_TRUE(fails_with("has replaced", [&] { net.query.parameters(); }));
  EXPECT_TRUE(fails_with("cannot replace the ReLU at \"act\"",
                         [&] { net.set_submodule("act", Tanh()); }));
  EXPECT_TRUE(fails_with("no module named \"tail\"",
                         [&] { net.set_submodule("tail", Tanh()); }));
}

TEST(SetSubmodule, ContainersTakeAnyClassAndStillClone) {
  Sequential net(Linear(-eye(2)), ReLU());
  net.set_submodule("1", Identity());
  EXPECT_TRUE(holds(clone(net)(ones({2})), {-1, -1}));

  ModuleList<> list;
  list.append(ReLU());
  const Tanh& tanh = list.set_submodule("0", Tanh());
  EXPECT_EQ(&list[0], &tanh);
  EXPECT_TRUE(holds(clone(list)[0](tensor({-100.0})), {-1}));

  ModuleDict<> dict;
  dict.insert("a", ReLU());
  dict.set_submodule("a", Identity());
  EXPECT_TRUE(holds(clone(dict)["a"](tensor({-2.0})), {-2}));
}

TEST(Module, AChildCanBeCalledWithoutKnowingItsClass) {
  Sequential net(Linear(eye(2) * 2), Net());
  EXPECT_TRUE(holds(net[0](ones({2})), {2, 2}));
  EXPECT_TRUE(holds(net[1](ones({2})), {2}));
  EXPECT_TRUE(holds(net.get_submodule("1.head")(ones({2})), {2}));
  EXPECT_TRUE(fails_with("call its forward()", [] { Net()(ones({2})); }));
}

}  // namespace
}  // namespace tandem::nn
