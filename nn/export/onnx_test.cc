// The form of the file, and the refusals. tests/pytorch/export checks the
// numbers, with ONNX Runtime.
#include "nn/export/onnx.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>

#include "autograd/ops/primitives.h"
#include "nn/io/test_files.h"
#include "onnx.pb.h"
#include "tandem.h"

namespace tandem::test {
namespace {

namespace wire = internal::onnx::wire;
using testing::ElementsAre;
using Names = std::vector<std::string>;
using Unary = std::function<Tensor(const Tensor&)>;

template <class F>
wire::Graph exported(F&& f, const Tensors& inputs,
                     const OnnxOptions& options = {}) {
  const std::string path = new_folder() + "/model.onnx";
  export_onnx(f, inputs, path, options);
  wire::Model model;
  EXPECT_TRUE(model.ParseFromString(read_file(path)));
  return model.graph();
}

Names operators(const wire::Graph& graph) {
  Names types;
  for (const wire::Node& node : graph.nodes()) {
    types.push_back(node.type());
  }
  types.pop_back();  // The Identity that names the output.
  return types;
}

Names sizes(const wire::Port& port) {
  Names all;
  for (const auto& dimension : port.type().tensor().shape().dimensions()) {
    all.push_back(dimension.has_symbol() ? dimension.symbol()
                                         : std::to_string(dimension.size()));
  }
  return all;
}

template <class T>
std::vector<T> elements(const wire::Graph& graph, const std::string& name) {
  std::vector<T> values;
  for (const wire::Initializer& each : graph.initializers()) {
    if (each.name() == name) {
      values.resize(each.elements().size() / sizeof(T));
      std::memcpy(values.data(), each.elements().data(),
                  each.elements().size());
    }
  }
  return values;
}

TEST(Onnx, ALayerIsOneOperatorWithItsWeightsInside) {
  nn::Sequential net(nn::Conv2d(3, 4, 3, {.bias = false}), nn::ReLU(),
                     nn::MaxPool2d(2), nn::Dropout(0.5),
                     nn::ConvTranspose2d(4, 2, 2, {.bias = false}),
                     nn::Flatten(), nn::Linear(32, 5));
  net[1].eval();
  const wire::Graph graph = exported(net, {randn({1, 3, 8, 8})});
  EXPECT_THAT(operators(graph),
              ElementsAre("Conv", "Relu", "MaxPool", "ConvTranspose", "Reshape",
                          "MatMul", "Add"));
  EXPECT_THAT(sizes(graph.inputs(0)), ElementsAre("batch", "3", "8", "8"));
  EXPECT_THAT(sizes(graph.outputs(0)), ElementsAre("batch", "5"));
  EXPECT_THAT(elements<int64_t>(graph, graph.nodes(4).inputs(1)),
              ElementsAre(-1, 32));
  EXPECT_EQ(elements<float>(graph, "0.weight"),
            net.get_parameter("0.weight").to_vector<float>());
  EXPECT_EQ(elements<float>(graph, "6.weight"),
            net.get_parameter("6.weight").t().to_vector<float>());
  EXPECT_TRUE(net.is_training() && net[3].is_training() &&
              !net[1].is_training());
}

TEST(Onnx, ViewsAndWritesBecomeWholeTensors) {
  const auto types = [](const Unary& f) {
    return operators(exported(f, {randn({2, 4, 4})}));
  };
  EXPECT_THAT(
      types([](const Tensor& x) { return x.transpose(1, 2).contiguous(); }),
      ElementsAre("Transpose"));
  EXPECT_THAT(types([](const Tensor& x) { return x.narrow(1, 1, 2); }),
              ElementsAre("Slice"));
  EXPECT_THAT(types([](const Tensor& x) { return cat({x, x.exp()}, 1); }),
              ElementsAre("Exp", "Concat"));
  EXPECT_THAT(types([](const Tensor& x) { return x.add_(1).mul_(x); }),
              ElementsAre("Add", "Mul"));
  EXPECT_THAT(types([](const Tensor& x) { return x.diagonal({0, 1, 2}); }),
              testing::Contains("Gather"));
}

TEST(Onnx, TakesSeveralInputsAndOutputs) {
  const auto f = [](const Tensor& steps, const Tensor& table) {
    return std::pair((steps * table).flatten(0, 1),
                     steps[0].mm(steps[0].t()).flatten());
  };
  const Tensors inputs{randn({3, 2, 4}), randn({4})};
  const wire::Graph graph = exported(
      f, inputs,
      {.input_names = {"steps", "Mul"}, .batch_dims = {1, std::nullopt}});
  EXPECT_THAT(sizes(graph.inputs(0)), ElementsAre("3", "batch", "4"));
  EXPECT_THAT(sizes(graph.outputs(0)), ElementsAre("3*batch", "4"));
  EXPECT_THAT(sizes(graph.outputs(1)), ElementsAre("batch*batch"));
  EXPECT_EQ(graph.outputs(1).name(), "output_1");
  for (const wire::Node& node : graph.nodes()) {
    EXPECT_NE(node.outputs(0), graph.inputs(1).name());
  }
  EXPECT_THAT(sizes(exported(f, inputs, {.dynamic_batch = false}).outputs(0)),
              ElementsAre("6", "4"));
  EXPECT_THAT([&] { exported(f, inputs); },
              throws_with("input 1", "batch_dims"));
  EXPECT_THAT([&] { exported(f, {inputs[0]}); }, throws_with("with 1 tensor"));
  EXPECT_THAT([&] { exported(f, inputs, {{"a", "a"}, {}, false}); },
              throws_with("'a'", "twice"));
}

TEST(Onnx, LeavesSeveralSizesFreeByName) {
  const nn::Sequential net(nn::Conv2d(3, 4, 3, {.stride = 2, .padding = 1}),
                           nn::MaxPool2d(2), nn::Flatten(2));
  OnnxOptions options{
      .dynamic_axes = {{"input", {{0, "n"}, {2, "h"}, {-1, "w"}}}}};
  const wire::Graph graph = exported(net, {randn({1, 3, 8, 8})}, options);
  EXPECT_THAT(sizes(graph.inputs(0)), ElementsAre("n", "3", "h", "w"));
  EXPECT_THAT(sizes(graph.outputs(0)),
              ElementsAre("n", "4",
                          testing::ContainsRegex("h.*//.*w.*//|w.*//.*h.*//")));
  options.dynamic_axes["output"] = {{2, "pixels"}};
  EXPECT_THAT(sizes(exported(net, {randn({1, 3, 8, 8})}, options).outputs(0)),
              ElementsAre("n", "4", "pixels"));
}

TEST(Onnx, NamesTheSizeThatCannotBeLeftFree) {
  const auto exporting = [](const Unary& f, const char* port = "input") {
    return [=] {
      exported(f, {randn({2, 5, 3})},
               {.dynamic_axes = {{port, {{0, "batch"}, {1, "length"}}}}});
    };
  };
  const nn::Linear head(15, 2);
  for (const Unary& f : std::vector<Unary>{
           [&](const Tensor& x) { return head(x.flatten(1)); },
           [](const Tensor& x) { return x.slice(1, 0, 100).sum(1); },
           [](const Tensor& x) { return x.size(1) == 2 ? -x : x.exp(); },
           [](const Tensor& x) { return x / std::sqrt(x.size(1)); }}) {
    EXPECT_THAT(exporting(f),
                throws_with("the size 'length' cannot be left free"));
  }
  // Neither is to blame alone.
  EXPECT_THAT(exporting([](const Tensor& x) {
                return x.size(0) == 1 && x.size(1) == 1 ? -x : x.exp();
              }),
              throws_with("the sizes 'batch', 'length'",
                          "a batch of 1, a length of 1"));
  EXPECT_THAT(exporting(&Tensor::exp, "text"),
              throws_with("'text'", "the inputs are input"));
}

TEST(Onnx, ATableOfPositionsIsStoredWholeIfTheLengthIsFree) {
  const Tensor table = randn({20, 3});
  const Unary f = [&](const Tensor& x) {
    return x + table.narrow(0, 0, x.size(1));
  };
  const auto stored = [&](const OnnxOptions& options) {
    size_t most = 0;
    const wire::Graph graph = exported(f, {randn({2, 5, 3})}, options);
    for (const wire::Initializer& each : graph.initializers()) {
      most = std::max(most, each.elements().size() / sizeof(float));
    }
    return most;
  };
  EXPECT_EQ(stored({}), 15);
  EXPECT_EQ(stored({.dynamic_axes = {{"input", {{1, "length"}}}}}), 60);
}

TEST(Onnx, ATwoLayerLstmOfAnyBatchAndLengthIsUnder100Nodes) {
  const wire::Graph graph =
      exported(nn::LSTM(3, 4, {.num_layers = 2, .batch_first = true}),
               {randn({2, 5, 3})},
               {.dynamic_axes = {{"input", {{0, "batch"}, {1, "length"}}}}});
  EXPECT_THAT(sizes(graph.outputs(0)), ElementsAre("batch", "length", "4"));
  EXPECT_EQ(std::ranges::count(operators(graph), "LSTM"), 2);
  EXPECT_LT(graph.nodes_size(), 100);
}

TEST(Onnx, TakesTheStructsThatLayersReturn) {
  const wire::Graph graph =
      exported(nn::LSTM(3, 4), {randn({5, 1, 3})}, {.batch_dims = {1}});
  ASSERT_EQ(graph.outputs_size(), 3);
  EXPECT_THAT(sizes(graph.outputs(2)), ElementsAre("1", "batch", "4"));
}

TEST(Onnx, ARecurrentLayerIsOneOperatorAtAnyLength) {
  const nn::GRU gru(3, 4, {.num_layers = 2});
  const auto types = [&](int64_t length) {
    return operators(
        exported(gru, {randn({length, 2, 3})}, {.batch_dims = {1}}));
  };
  EXPECT_EQ(std::ranges::count(types(5), "GRU"), 2);
  EXPECT_EQ(types(500), types(5));
  EXPECT_THAT(sizes(exported(gru, {randn({5, 2, 3})}).outputs(0)),
              ElementsAre("batch", "2", "4"));
}

// kRecurrent in float64 stands in for a new routine: no back end takes it, and
// the exporter has no code for it.
TEST(Onnx, ARoutineWithoutAFormIsExportedAsItsComposite) {
  const Unary shifted_sine = [](const Tensor& x) {
    return internal::run_routine("shifted_sine", internal::Op::kRecurrent, {x},
                                 {{x.shape(), x.dtype()}}, {},
                                 [&] { return TensorList{x.sin() + 1}; })[0];
  };
  EXPECT_THAT(
      operators(exported(shifted_sine, {zeros({2, 3}, {DType::kFloat64})})),
      ElementsAre("Sin", "Add"));
  // The CPU takes this one, and the exporter still gets its composite.
  const Unary best = [](const Tensor& x) { return x.argmax(1); };
  EXPECT_THAT(operators(exported(best, {randn({2, 3})})),
              testing::Contains("ReduceMax"));
}

// float32 cannot hold the number of elements at the larger batch sizes.
TEST(Onnx, FitsANumberBeforeItIsRounded) {
  const Unary mean = [](const Tensor& x) { return x.mean(); };
  EXPECT_EQ(sizes(exported(mean, {zeros({2, 777, 777})}).inputs(0))[0],
            "batch");
}

TEST(Onnx, RefusesByNameAndWritesNothing) {
  const std::string folder = new_folder();
  const auto exporting = [&](const Unary& f) {
    return [&, f] { export_onnx(f, {randn({4, 3})}, folder + "/model.onnx"); };
  };
  EXPECT_THAT(exporting([](const Tensor& x) {
                return x.sum().item<float>() > 0 ? x : -x;
              }),
              throws_with("item()", "branch"));
  EXPECT_THAT(exporting([](const Tensor& x) { return x + randn_like(x); }),
              throws_with("normal", "random"));
  EXPECT_THAT(exporting([](const Tensor& x) {
                return atan2(x.to(DType::kFloat64), x);
              }),
              throws_with("atan2", "float64"));
  EXPECT_THAT(exporting([](const Tensor& x) { return x.reshape({12}); }),
              throws_with("reshape", "dynamic_batch"));
  EXPECT_THAT(exporting([](const Tensor& x) {
                return x.size(0) < 8 ? x.exp() : x.sin();
              }),
              throws_with("batch size", "exp"));
  EXPECT_THAT(
      exporting([](const Tensor& x) { return x * std::sqrt(x.size(0)); }),
      throws_with("batch size", "mul"));
  EXPECT_THAT(exporting([](const Tensor& x) { return x.slice(0, 0, 100); }),
              throws_with("batch size"));
  EXPECT_THAT(names_in(folder), testing::IsEmpty());
}

TEST(Onnx, RefusesWhatDiffersAtAnyBatchSize) {
  const Tensor a = randn({3}), b = randn({3});
  const auto below = [](int64_t limit, const Unary& small, const Unary& large) {
    return
        [=](const Tensor& x) { return (x.size(0) < limit ? small : large)(x); };
  };
  const Unary same = [](const Tensor& x) { return x * 1; };
  const std::vector<Unary> functions{
      below(2, same, [](const Tensor& x) { return x - x.mean(0); }),
      below(2, same, [](const Tensor& x) { return x * 2; }),
      below(
          2, [&](const Tensor& x) { return x * a; },
          [&](const Tensor& x) { return x * b; }),
      below(
          2, [](const Tensor& x) { return x.transpose(1, 2) * 1; }, same),
      below(
          2, [](const Tensor& x) { return x.sum(1); },
          [](const Tensor& x) { return x.amax(1); }),
      below(17, same, [](const Tensor& x) { return x.exp(); }),
      below(5000, same, [](const Tensor& x) { return x * 2; }),
      [](const Tensor& x) { return x.size(0) == 3 ? -x : x; },
      [](const Tensor& x) { return x.size(0) == 64 ? -x : x; },
      [](const Tensor& x) { return x.slice(0, 0, 8).mean(0); },
      [](const Tensor& x) { return x.slice(0, -8, {}).sum(0); },
      [](const Tensor& x) { return x.slice(0, 0, 50000).sum(0); },
      [](const Tensor& x) { return x / std::max<int64_t>(x.size(0) - 1, 1); },
      [](const Tensor& x) { return x.squeeze(); },
      // Only for a batch of 1 is this no copy, so that the write reaches x.
      [](const Tensor& x) {
        x.transpose(0, 1).contiguous().mul_(2);
        return x;
      }};
  for (size_t i = 0; i < functions.size(); ++i) {
    for (const int64_t batch : {1, 2, 40}) {
      EXPECT_THAT([&] { exported(functions[i], {randn({batch, 3, 3})}); },
                  throws_with("the batch size cannot be left free"))
          << i << " at " << batch;
    }
  }
  const Unary noisy = [](const Tensor& x) { return x + randn_like(x); };
  EXPECT_THAT([&] { exported(below(2, noisy, same), {randn({2})}); },
              throws_with("a batch of 1", "random"));
}

TEST(Onnx, TakesTheShortCutsOfSmallBatchesForNoBranch) {
  const Tensor weight = randn({3, 5});
  const std::vector<Unary> functions{
      [](const Tensor& x) { return x - x.mean(0); },
      [](const Tensor& x) { return x.transpose(0, 1).reshape({3, -1}).exp(); },
      [&](const Tensor& x) { return x.transpose(0, 1).matmul(weight); },
      [](const Tensor& x) { return cat({x, x}).softmax(1); },
      [](const Tensor& x) { return x.argmax(0); },
      [](const Tensor& x) { return x[0] + x[2]; }};  // It needs three.
  for (const Unary& f : functions) {
    EXPECT_EQ(sizes(exported(f, {randn({4, 3, 3})}).inputs(0))[0], "batch");
  }
}

TEST(Onnx, TellsAShortCutFromABranchInALargeModel) {
  const Tensors example{zeros({2, 64, 1 << 16}, {.dtype = DType::kUInt8})};
  // For a batch of 64 the reshape changes nothing.
  const Unary folds = [](const Tensor& x) {
    return x.reshape({64, x.size(0), -1}).clone();
  };
  const Unary branches = [](const Tensor& x) {
    return x * (x.size(0) == 64 ? 2 : 3);
  };
  EXPECT_EQ(sizes(exported(folds, example).outputs(0))[1], "batch");
  EXPECT_THAT([&] { exported(branches, example); },
              throws_with("batch of 37", "batch of 64"));
}

TEST(Onnx, PoolsHalfTypesInFloat32) {
  for (const DType half : {DType::kFloat16, DType::kBFloat16}) {
    const Unary f = [&](const Tensor& x) {
      return nn::max_pool2d(x.to(half), 2);
    };
    const Names types = operators(exported(f, {randn({2, 3, 4, 4})}));
    EXPECT_EQ(std::ranges::count(types, "MaxPool"), 1);
  }
}

TEST(Onnx, CallsTheFunctionForRealOnlyOnce) {
  const Tensor calls = zeros({}), x = ones({2});
  Tensor cache;
  const Unary counting = [&](const Tensor& in) {
    return in.mul_(2) + calls.add_(1);
  };
  const Unary caching = [&](const Tensor& in) {
    cache = cache.defined() ? cache : full({}, 3.0);
    return in * cache;
  };
  EXPECT_THAT([&] { exported(counting, {x}); },
              throws_with("add writes", "outlives"));
  EXPECT_EQ((calls + x.sum()).item<float>(), 3);
  EXPECT_THAT(operators(exported(caching, {x})), ElementsAre("Mul"));
  EXPECT_EQ(cache.item<float>(), 3);
}

}  // namespace
}  // namespace tandem::test
