// Layers, each beside its spelling in PyTorch.
//
//   layers          prints a line for each: the module, the call and the shapes
//   layers FOLDER   runs layer N on N.weights and N.inputs, and writes N.eager,
//   N.compiled and N.names
#include <fstream>
#include <functional>
#include <iostream>
#include <memory>
#include <string>

#include "tandem.h"

namespace tandem::nn {
namespace {

using Inputs = const Tensors&;

struct Case {
  std::string python, call;
  std::vector<Shape> shapes;
  std::function<std::shared_ptr<Module>()> clone;
  std::function<Tensors(Module&, Inputs)> run;
};

// `call` is Python in terms of `m` and the inputs `x`.
template <class M, class F>
Case with(const char* python, M module, const std::vector<Shape>& shapes,
          const char* call, F run) {
  return {python, call, shapes,
          [kept = std::make_shared<M>(std::move(module))] {
            return std::make_shared<M>(clone(*kept));
          },
          [run](Module& m, Inputs x) -> Tensors {
            return run(static_cast<M&>(m), x);
          }};
}

// In a Sequential, all have one type, which keeps this file quick to compile.
template <class M>
Case plain(const char* python, M module, const Shape& shape) {
  Case made = with(
      python, Sequential(std::move(module)), {shape}, "m(x[0])",
      +[](Sequential& m, Inputs x) { return Tensors{m(x[0])}; });
  made.python = "Sequential(" + made.python + ")";
  return made;
}

Tensors all(const RNNOutput& result) { return {result.output, result.h}; }
Tensors all(const LSTMOutput& result) {
  return {result.output, result.h, result.c};
}
Tensors all(const LSTMState& result) { return {result.h, result.c}; }
Tensors all(const AttentionOutput& result) {
  return {result.output, result.weights};
}

// True at some places of `like`, but not in its first column.
Tensor hide(const Tensor& like) {
  return (like > 0.5) & (arange(like.size(-1)) > 0);
}

std::vector<Case> plain_layers() {
  const Shape sequence{2, 4, 11}, image{2, 4, 7, 8}, volume{2, 4, 5, 6, 7};
  return {
      plain("Conv1d(4, 6, 3, 2, 1, 2, 2)", Conv1d(4, 6, 3, {2, 1, 2, 2}),
            sequence),
      plain("Conv1d(4, 6, 4, padding='same', bias=False)",
            Conv1d(4, 6, 4, {.padding = kSamePadding, .bias = false}), {4, 9}),
      plain(
          "Conv1d(4, 6, 4, padding='same', padding_mode='circular')",
          Conv1d(4, 6, 4,
                 {.padding = kSamePadding, .padding_mode = PadMode::kCircular}),
          sequence),
      plain("ConvTranspose1d(4, 6, 5, 3, 2, 1, 2)",
            ConvTranspose1d(4, 6, 5, {3, 2, 1, 2}), sequence),
      plain("Conv2d(4, 6, (2, 3), padding='same', dilation=(3, 2))",
            Conv2d(4, 6, {2, 3}, {.padding = kSamePadding, .dilation = {3, 2}}),
            image),
      plain(
          "Conv2d(4, 6, 4, padding='same', padding_mode='reflect')",
          Conv2d(4, 6, 4,
                 {.padding = kSamePadding, .padding_mode = PadMode::kReflect}),
          image),
      plain("ConvTranspose2d(4, 6, 3, 2, 1, 1)",
            ConvTranspose2d(4, 6, 3, {2, 1, 1}), image),
      plain("Conv3d(4, 6, (2, 3, 2), (2, 1, 2), (1, 0, 1), (2, 1, 1), 2)",
            Conv3d(4, 6, {2, 3, 2}, {{2, 1, 2}, {1, 0, 1}, {2, 1, 1}, 2}),
            volume),
      plain("Conv3d(4, 6, 2, padding='same')",
            Conv3d(4, 6, 2, {.padding = kSamePadding}), {4, 3, 4, 5}),
      plain(
          "Conv3d(4, 6, 3, padding=1, padding_mode='replicate')",
          Conv3d(4, 6, 3, {.padding = 1, .padding_mode = PadMode::kReplicate}),
          volume),
      plain("weight_norm(Conv1d(4, 6, 3))", WeightNorm(Conv1d(4, 6, 3)),
            sequence),
      plain("weight_norm(ConvTranspose2d(4, 6, 3), dim=1)",
            WeightNorm(ConvTranspose2d(4, 6, 3), {1}), image),
      plain("weight_norm(Linear(11, 3), dim=None)",
            WeightNorm(Linear(11, 3), {std::nullopt}), sequence),
      // With a bias, its parameters come in another order than PyTorch's.
      plain("utils.spectral_norm(ConvTranspose1d(4, 6, 3, bias=False))",
            SpectralNorm(ConvTranspose1d(4, 6, 3, {.bias = false})), sequence),
      plain("MaxPool1d(4, 3, 1, ceil_mode=True)", MaxPool1d(4, {3, 1, true}),
            sequence),
      plain("AvgPool1d(4, 3, 1, True, False)",
            AvgPool1d(4, {3, 1, true, false}), {4, 12}),
      plain("MaxPool2d(3, 2, ceil_mode=True)",
            MaxPool2d(3, {.stride = 2, .ceil_mode = true}), image),
      plain("AvgPool2d(3, 2, 1, True)",
            AvgPool2d(3, {.stride = 2, .padding = 1, .ceil_mode = true}),
            image),
      plain("AdaptiveAvgPool2d(3)", AdaptiveAvgPool2d(3), image),
      plain("ReflectionPad2d(2)", ReflectionPad2d(2), image),
      plain("Upsample(scale_factor=1.5, mode='bicubic')",
            Upsample({.scale_factor = 1.5, .mode = InterpolateMode::kBicubic}),
            image),
      plain("PixelUnshuffle(2)", PixelUnshuffle(2), {2, 3, 4, 6}),
      plain("BatchNorm3d(4)", BatchNorm3d(4), volume),
      plain("RMSNorm((7, 8))", RMSNorm({7, 8}), image),
      plain("ELU(0.5)", ELU({0.5}), image), plain("GLU(1)", GLU(1), image),
      plain("Mish()", Mish(), image), plain("ReLU6()", ReLU6(), image),
      plain("Hardswish()", Hardswish(), image),
      plain("Hardsigmoid()", Hardsigmoid(), image),
      plain("Softplus()", Softplus(), image),
      plain("LogSigmoid()", LogSigmoid(), image),
      plain("Softmax(1)", Softmax(1), image),
      plain("LogSoftmax(-1)", LogSoftmax(-1), image),
      plain("Unflatten(1, (2, 2))", Unflatten(1, {2, 2}), image),
      plain("Identity()", Identity(), image),
      plain("TransformerEncoderLayer(8, 2, 16, 0.0)",
            TransformerEncoderLayer(8, 2, {16, 0}), {5, 3, 8})};
}

std::vector<Case> recurrent_layers() {
  const auto one = [](auto& m, Inputs x) { return all(m(x[0])); };
  const auto two = [](auto& m, Inputs x) { return all(m(x[0], x[1])); };
  const auto three = [](auto& m, Inputs x) {
    return all(m(x[0], {x[1], x[2]}));
  };
  const auto cell = [](auto& m, Inputs x) { return Tensors{m(x[0], x[1])}; };
  return {
      with("RNN(3, 5, 2, 'relu', bidirectional=True)",
           RNN(3, 5,
               {.num_layers = 2,
                .nonlinearity = RNNNonlinearity::kReLU,
                .bidirectional = true}),
           {{6, 2, 3}, {4, 2, 5}}, "m(*x)", two),
      with("RNN(3, 5, bias=False)", RNN(3, 5, {.bias = false}), {{6, 3}},
           "m(*x)", one),
      with("GRU(3, 5, 3, batch_first=True, bidirectional=True)",
           GRU(3, 5,
               {.num_layers = 3, .batch_first = true, .bidirectional = true}),
           {{2, 7, 3}, {6, 2, 5}}, "m(*x)", two),
      with("GRU(3, 5, 2, dropout=1)",
           GRU(3, 5, {.num_layers = 2, .dropout = 1}), {{4, 2, 3}}, "m(*x)",
           one),
      with("LSTM(3, 5, 2, batch_first=True, bidirectional=True)",
           LSTM(3, 5,
                {.num_layers = 2, .batch_first = true, .bidirectional = true}),
           {{2, 150, 3}, {4, 2, 5}, {4, 2, 5}}, "m(x[0], (x[1], x[2]))", three),
      with("LSTM(3, 5, 2, proj_size=4)",
           LSTM(3, 5, {.num_layers = 2, .proj_size = 4}),
           {{6, 3}, {2, 4}, {2, 5}}, "m(x[0], (x[1], x[2]))", three),
      with("LSTM(3, 5, bias=False)", LSTM(3, 5, {.bias = false}), {{1, 2, 3}},
           "m(*x)", one),
      with("RNNCell(3, 5)", RNNCell(3, 5), {{2, 3}, {2, 5}}, "m(*x)", cell),
      with("GRUCell(3, 5)", GRUCell(3, 5), {{3}, {5}}, "m(*x)", cell),
      with("LSTMCell(3, 5)", LSTMCell(3, 5), {{2, 3}, {2, 5}, {2, 5}},
           "m(x[0], (x[1], x[2]))", three)};
}

std::vector<Case> attention_layers() {
  const TransformerLayerOptions modern{
      .dim_feedforward = 16,
      .dropout = 0,
      .activation = TransformerActivation::kGELU,
      .batch_first = true,
      .norm_first = true,
      .bias = false};
  return {
      with("MultiheadAttention(8, 2)", MultiheadAttention(8, 2),
           {{5, 3, 8}, {5, 5}}, "m(x[0], x[0], x[0], attn_mask=x[1])",
           [](auto& m, Inputs x) {
             return all(m(x[0], x[0], x[0], {.attn_mask = x[1]}));
           }),
      with("MultiheadAttention(8, 2, 0, True, True, True, 3, 4, True)",
           MultiheadAttention(8, 2, {0, true, true, true, 3, 4, true}),
           {{3, 5, 8}, {3, 6, 3}, {3, 6, 4}, {3, 6}, {6, 5, 6}},
           "m(*x[:3], hide(x[3]), True, hide(x[4]), False)",
           [](auto& m, Inputs x) {
             return all(
                 m(x[0], x[1], x[2], {hide(x[3]), true, hide(x[4]), false}));
           }),
      with("MultiheadAttention(8, 4, bias=False)",
           MultiheadAttention(8, 4, {.bias = false}), {{5, 8}, {6, 8}, {6}},
           "m(x[0], x[1], x[1], hide(x[2]), False)[0]",
           [](auto& m, Inputs x) {
             return Tensors{m(x[0], x[1], x[1], {hide(x[2]), false}).output};
           }),
      with("TransformerEncoder(TransformerEncoderLayer(8, 2, 16, 0.0, 'gelu', "
           "1e-5, True, True, False), 2, LayerNorm(8))",
           TransformerEncoder(TransformerEncoderLayer(8, 2, modern), 2,
                              LayerNorm(8)),
           {{3, 5, 8}}, "m(x[0], causal(5), is_causal=True)",
           [](auto& m, Inputs x) {
             return Tensors{m(x[0], {.is_causal = true})};
           }),
      with("TransformerDecoderLayer(8, 2, 16, 0.0, 'gelu', 1e-5, True, True, "
           "False)",
           TransformerDecoderLayer(8, 2, modern),
           {{3, 5, 8}, {3, 6, 8}, {5, 6}}, "m(x[0], x[1], None, x[2])",
           [](auto& m, Inputs x) {
             return Tensors{m(x[0], x[1], {.memory_mask = x[2]})};
           }),
      with("Transformer(8, 2, 2, 1, 16, 0.0)", Transformer({8, 2, 2, 1, 16, 0}),
           {{6, 3, 8}, {5, 3, 8}, {3, 6}},
           "m(x[0], x[1], None, causal(5), None, hide(x[2]), None, hide(x[2]))",
           [](auto& m, Inputs x) {
             return Tensors{m(x[0], x[1],
                              {.tgt_mask = generate_square_subsequent_mask(5),
                               .src_key_padding_mask = hide(x[2]),
                               .memory_key_padding_mask = hide(x[2])})};
           })};
}

// The outputs, the gradients of the sum of their sines, and the state
// afterwards.
StateDict results_of(const Case& layer, const std::string& stem,
                     bool compiled) {
  const std::shared_ptr<Module> module = layer.clone();
  Tensors x;
  for (const auto& [key, input] : load_safetensors(stem + ".inputs")) {
    x.push_back(input.requires_grad_());
  }
  module->to(x[0].dtype());
  module->load_state_dict(load_safetensors(stem + ".weights"));
  StateDict results;
  auto step = compile(
      [&] {
        Tensor loss = zeros({});
        for (const Tensor& output : layer.run(*module, x)) {
          results.emplace("output." + std::to_string(results.size()), output);
          loss = loss + output.sin().sum();
        }
        loss.backward();
      },
      {.enabled = compiled});
  step();
  NamedTensors variables = module->named_parameters();
  for (size_t i = 0; i < x.size(); ++i) {
    variables.emplace_back(std::to_string(i), x[i]);
  }
  for (const auto& [name, variable] : variables) {
    if (variable.grad().defined()) {
      results["grad." + name] = variable.grad();
    }
  }
  for (const auto& [name, tensor] : module->state_dict()) {
    results["state." + name] = tensor;
  }
  results["breaks"] = tensor(step.stats().graph_breaks);
  return results;
}

void run_all(const char* folder) {
  int number = 0;
  for (const auto& group :
       {plain_layers(), recurrent_layers(), attention_layers()}) {
    for (const Case& layer : group) {
      if (folder == nullptr) {
        std::cout << layer.python << '\t' << layer.call;
        for (const Shape& shape : layer.shapes) {
          std::cout << '\t' << shape;
        }
        std::cout << '\n';
        continue;
      }
      const std::string stem = folder + ('/' + std::to_string(number++));
      save_safetensors(results_of(layer, stem, false), stem + ".eager");
      save_safetensors(results_of(layer, stem, true), stem + ".compiled");
      std::ofstream names(stem + ".names");
      for (const auto& [name, parameter] : layer.clone()->named_parameters()) {
        names << name << '\n';
      }
    }
  }
}

}  // namespace
}  // namespace tandem::nn

int main(int argc, char** argv) {
  tandem::nn::run_all(argc > 1 ? argv[1] : nullptr);
}
