// Where a module's tensors are made, in which type, and what loading them
// costs.
#include "tests/ops/expect.h"

namespace tandem::nn {
namespace {

using test::fails_with;
using test::holds;

const Device kMeta = Device::meta();

struct EveryLayer : Module {
  EveryLayer(Device device, DType dtype) {
    const auto in = [&]<class Options>(Options options) {
      options.device = device;
      options.dtype = dtype;
      return options;
    };
    const auto add = [&](auto layer) {
      add_module(std::to_string(children().size()), std::move(layer));
    };
    add(Linear(3, 4, in(LinearOptions())));
    add(Embedding(5, 4, in(EmbeddingOptions{.padding_idx = 1})));
    add(Conv1d(2, 4, 3, in(Conv1dOptions())));
    add(SpectralNorm(Conv2d(2, 4, 3, in(ConvOptions()))));
    add(WeightNorm(Conv3d(2, 4, 3, in(Conv3dOptions()))));
    add(ConvTranspose1d(2, 4, 3, in(ConvTranspose1dOptions())));
    add(ConvTranspose2d(2, 4, 3, in(ConvOptions())));
    add(BatchNorm2d(4, in(BatchNormOptions())));
    add(InstanceNorm2d(4, in(InstanceNormOptions{.affine = true})));
    add(RMSNorm(4, in(RMSNormOptions())));
    add(GroupNorm(2, 4, in(GroupNormOptions())));
    add(PReLU(4, 0.25, in(PReLUOptions())));
    add(RNN(3, 4, in(RNNOptions())));
    add(GRU(3, 4, in(GRUOptions())));
    add(LSTM(3, 4, in(LSTMOptions{.proj_size = 2})));
    add(RNNCell(3, 4, in(RNNCellOptions())));
    add(GRUCell(3, 4, in(CellOptions())));
    add(LSTMCell(3, 4, in(CellOptions())));
    add(MultiheadAttention(
        4, 2, in(MultiheadAttentionOptions{.add_bias_kv = true, .kdim = 3})));
    add(Transformer(in(TransformerOptions{4, 2, 1, 1, 8})));
  }
};

TEST(Placement, EveryLayerTakesADeviceAndAType) {
  for (const Device device : {Device::cpu(), kMeta}) {
    reset_peak_memory();
    const int64_t before = memory_stats().live_bytes;
    const StateDict state = EveryLayer(device, DType::kBFloat16).state_dict();
    for (const auto& [key, x] : state) {
      EXPECT_EQ(x.device(), device) << key;
      EXPECT_EQ(x.dtype(),
                key.ends_with("tracked") ? DType::kInt64 : DType::kBFloat16)
          << key;
    }
    EXPECT_EQ(memory_stats().peak_bytes == before, device == kMeta);
  }
}

TEST(Placement, AHalfTypeGetsTheRoundedNumbersOfFloat32) {
  manual_seed(0);
  const Tensor rounded = Linear(9, 4).weight.detach().to(DType::kFloat16);
  manual_seed(0);
  EXPECT_TRUE(holds(Linear(9, 4, {.dtype = DType::kFloat16}).weight,
                    rounded.to_vector<double>()));
}

TEST(Placement, MetaHasShapesAndNoValues) {
  const Sequential net(Conv2d(3, 8, 3, {.device = kMeta}), GELU(), Flatten(),
                       Linear(8 << 20, 1 << 20, {.device = kMeta}));
  const Tensor x = zeros({2, 3, 1026, 1026}, {.device = kMeta});
  EXPECT_EQ(compile(net)(x).shape(), (Shape{2, 1 << 20}));
  const Tensor loss = net(x).sum();
  loss.backward();
  EXPECT_EQ(net.get_parameter("0.weight").grad().shape(), (Shape{8, 3, 3, 3}));
  EXPECT_TRUE(fails_with("meta has no values", [&] { loss.item<float>(); }));
  EXPECT_TRUE(fails_with("meta has no values", [&] { x.to(Device::cpu()); }));
  EXPECT_TRUE(fails_with("different devices",
                         [&] { ones({3}) * x[0][0][0].narrow(0, 0, 3); }));
}

struct TiedHead : Module {
  explicit TiedHead(Device device)
      : table(add_module("table", Embedding(2, 2, {.device = device}))) {}

  Embedding& table;
  Linear& head = add_module("head", Linear(table.weight));
  Tensor cache = add_buffer("cache", ones({2}), {.persistent = false});
};

TEST(Placement, AssigningTakesTheMemoryAndKeepsTiesAndOptimizers) {
  TiedHead model(kMeta);
  optim::SGD optimizer(model.parameters(), {.lr = 1});
  const StateDict state{{"table.weight", eye(2, {DType::kFloat64})}};
  EXPECT_TRUE(
      fails_with("{.assign = true}", [&] { model.load_state_dict(state); }));
  reset_peak_memory();
  model.load_state_dict(state, {.assign = true});
  EXPECT_EQ(memory_stats().peak_bytes, memory_stats().live_bytes);
  model.head(model.table(arange(1))).sum().backward();
  optimizer.step();
  EXPECT_TRUE(holds(state.at("table.weight"), {-1, -1, -1, 1}));
  EXPECT_TRUE(fails_with("cannot be assigned int64", [&] {
    model.load_state_dict({{"table.weight", zeros({2, 2}, {DType::kInt64})}},
                          {.assign = true});
  }));
}

TEST(Placement, CopyingInNeedsNoFurtherMemoryUnlessTheStateIsTheModules) {
  Sequential net(Linear(64, 64, {.bias = false, .device = kMeta}),
                 Linear(64, 64, {.bias = false, .device = kMeta}));
  net.to_empty(Device::cpu());
  const StateDict state{{"0.weight", ones({64, 64})},
                        {"1.weight", zeros({64, 64})}};
  net.load_state_dict(state);
  reset_peak_memory();
  net.load_state_dict(state);
  EXPECT_EQ(memory_stats().peak_bytes, memory_stats().live_bytes);
  const StateDict own = net.state_dict();
  net.load_state_dict(
      {{"0.weight", own.at("1.weight")}, {"1.weight", own.at("0.weight")}});
  EXPECT_TRUE(holds(stack(net.parameters()).mean({1, 2}), {0, 1}));
}

TEST(Placement, ABufferThatIsNotPersistentMovesButIsNotSaved) {
  TiedHead model(Device::cpu());
  model.to(DType::kFloat64);
  EXPECT_EQ(model.cache.dtype(), DType::kFloat64);
  EXPECT_EQ(model.buffers().size(), 1);
  StateDict state = model.state_dict();
  EXPECT_FALSE(state.contains("cache"));
  EXPECT_TRUE(model.load_state_dict(state).empty());
  state["cache"] = zeros({2});
  EXPECT_TRUE(
      fails_with("unexpected: cache", [&] { model.load_state_dict(state); }));
}

}  // namespace
}  // namespace tandem::nn
