// Writes ONNX files and TensorBoard logs into a folder, for check.py to read.
//
//   write FOLDER [RESNET18.safetensors]
//
// Each export is N.onnx, and N.safetensors with what Tandem computes from other
// inputs, under the keys "RUN.input.I" and "RUN.output.I". It prints a line
// "GROUP<tab>NAME<tab>OUTCOME<tab>N or the error" for each.
#include <csignal>
#include <functional>
#include <iostream>
#include <map>
#include <random>
#include <string>

#include "demos/gpt_model.h"
#include "demos/nets.h"
#include "demos/resnet.h"
#include "nn/export/onnx.h"
#include "nn/export/summary_writer.h"
#include "tandem.h"
#include "tensor/fail.h"
#include "tests/ops/trial.h"
#include "tests/pytorch/export/nets.h"

namespace tandem::test {
namespace {

using Function = std::function<Tensors(const Tensors&)>;

struct Exports {
  // Returns whether it was exported.
  template <class Model>
  bool add(const char* group, const std::string& name, Model& model,
           const Tensors& example, const std::vector<Tensors>& runs,
           const OnnxOptions& options = {}) {
    const std::string stem = folder + "/" + std::to_string(count);
    std::cout << group << '\t' << name << '\t';
    try {
      export_onnx(model, example, stem + ".onnx", options);
    } catch (const Error& error) {
      std::cout << "refused\t" << error.what() << '\n';
      return false;
    }
    StateDict values;
    for (size_t run = 0; run < runs.size(); ++run) {
      const auto keep = [&](const char* role, const Tensors& tensors) {
        for (size_t i = 0; i < tensors.size() && tensors[i].defined(); ++i) {
          values[std::to_string(run) + role + std::to_string(i)] =
              tensors[i].clone();
        }
      };
      keep(".input.", runs[run]);
      keep(".output.", internal::call_spread(model, runs[run]));
    }
    save_safetensors(values, stem + ".safetensors");
    std::cout << "written\t" << count++ << '\n';
    return true;
  }

  // Exported with a batch of 2, and run with others.
  template <class Model>
  void add_model(const char* name, Model& model,
                 const std::function<Tensor(int64_t)>& input) {
    model.eval();
    add("model", name, model, {input(2)}, {{input(1)}, {input(5)}});
  }

  std::string folder;
  int count = 0;
};

void write_models(Exports& exports, const char* weights) {
  nn::Sequential generator = demos::make_generator();
  for (int step = 0; step < 30; ++step) {  // For batch norm's statistics.
    generator(demos::make_noise(8, Device::cpu()));
  }
  exports.add_model("dcgan", generator, [](int64_t n) {
    return demos::make_noise(n, Device::cpu());
  });
  demos::ResNet18 resnet;
  if (weights != nullptr) {
    resnet.load_state_dict(load_safetensors(weights));
  }
  exports.add_model("resnet18", resnet,
                    [](int64_t n) { return randn({n, 3, 224, 224}); });
  nn::Sequential pix2pix = pix2pix_generator();
  exports.add_model("pix2pix", pix2pix,
                    [](int64_t n) { return rand({n, 3, 128, 128}); });
  demos::Gpt gpt;
  exports.add_model("gpt", gpt, [](int64_t n) {
    return randint(0, demos::kVocabulary, {n, demos::kContext});
  });
  Agent agent;
  exports.add_model("ppo", agent, [](int64_t n) { return randn({n, 4}); });
}

// Several free sizes. None of these may be refused.
void write_free_sizes(Exports& exports) {
  const auto add = [&](const char* name, auto&& model,
                       const std::map<int64_t, std::string>& axes,
                       const std::vector<Tensor>& inputs) {
    if constexpr (requires { model.eval(); }) {
      model.eval();
    }
    std::vector<Tensors> runs;
    runs.reserve(inputs.size());
    for (const Tensor& input : inputs) {
      runs.push_back({input});
    }
    exports.add("sizes", name, model, runs[0], runs,
                {.dynamic_axes = {{"input", axes}}});
  };
  const auto add_for_pictures = [&](const char* name, auto&& model) {
    add(name, model, {{0, "batch"}, {2, "height"}, {3, "width"}},
        {rand({2, 3, 64, 64}), rand({1, 3, 33, 87}), rand({3, 3, 150, 71}),
         rand({1, 3, 18, 17})});
  };
  add_for_pictures("ResNet-18", demos::ResNet18());
  add_for_pictures("pix2pix", pix2pix_generator());
  const nn::Conv2d conv(3, 4, 3, {.stride = 2, .padding = 1});
  for (const auto& [name, f] :
       std::map<std::string, std::function<Tensor(const Tensor&)>>{
           {"avg_pool2d", [](const Tensor& x) { return nn::avg_pool2d(x, 2); }},
           {"overlapping avg_pool2d",
            [](const Tensor& x) {
              return nn::avg_pool2d(x, 3, {.stride = 2, .padding = 1});
            }},
           {"group_norm", [](const Tensor& x) { return nn::group_norm(x, 2); }},
           {"pixel_shuffle",
            [](const Tensor& x) { return nn::pixel_shuffle(x, 2); }},
           {"nearest",
            [](const Tensor& x) {
              return nn::interpolate(x, {.scale_factor = 2});
            }},
           {"every other pixel",
            [](const Tensor& x) {
              return x.slice(2, 0, {}, 2).slice(3, 0, {}, 2) * 2;
            }},
           {"attention among pixels", [](const Tensor& x) {
              const Tensor tokens = x.flatten(2).transpose(1, 2);
              return nn::scaled_dot_product_attention(tokens, tokens, tokens);
            }}}) {
    add_for_pictures(name.c_str(), [&](const Tensor& x) { return f(conv(x)); });
  }
  add_for_pictures("resized to a skipped picture", [&](const Tensor& x) {
    return cat(
        {x, nn::interpolate(conv(x), {.size = Size2d(x.size(2), x.size(3)),
                                      .mode = nn::InterpolateMode::kBilinear})},
        1);
  });

  const std::map<int64_t, std::string> text{{0, "batch"}, {1, "length"}};
  const auto tokens = [](int64_t batch, int64_t length) {
    return randint(0, demos::kVocabulary, {batch, length});
  };
  add("GPT", demos::Gpt(), text,
      {tokens(2, 9), tokens(1, 1), tokens(5, 2), tokens(3, demos::kContext)});
  const Tensors sequences{randn({2, 5, 8}), randn({1, 1, 8}),
                          randn({7, 300, 8})};
  add("LSTM",
      nn::LSTM(8, 4,
               {.num_layers = 2, .batch_first = true, .bidirectional = true}),
      text, sequences);
  add("TransformerEncoderLayer",
      nn::TransformerEncoderLayer(8, 2,
                                  {.dim_feedforward = 16, .batch_first = true}),
      text, sequences);
}

// What the op table lacks: modules, and batches in other dimensions.
void write_layers(Exports& exports) {
  // A size of -1 stands for the batch.
  const auto add = [&](const char* name, auto&& model,
                       const std::vector<Shape>& shapes) {
    const auto inputs = [&](int64_t batch) {
      Tensors all;
      for (Shape shape : shapes) {
        std::ranges::replace(shape, -1, batch);
        all.push_back(randn(shape));
      }
      return all;
    };
    OnnxOptions options;
    for (const Shape& shape : shapes) {
      options.batch_dims.emplace_back(std::ranges::find(shape, -1) -
                                      shape.begin());
    }
    if constexpr (requires { model.eval(); }) {
      model.eval();
    }
    for (const int64_t batch : {1, 3}) {
      exports.add("layer", name, model, inputs(batch),
                  {inputs(1), inputs(2), inputs(3), inputs(4)}, options);
    }
  };
  add("LSTM", nn::LSTM(3, 4, {.num_layers = 2, .bidirectional = true}),
      {{5, -1, 3}});
  add("GRU", nn::GRU(3, 4, {.batch_first = true}), {{-1, 5, 3}, {1, -1, 4}});
  add("RNN", nn::RNN(3, 4, {.bias = false}), {{5, -1, 3}});
  add("RNN with ReLU",
      nn::RNN(
          3, 4,
          {.nonlinearity = nn::RNNNonlinearity::kReLU, .bidirectional = true}),
      {{5, -1, 3}});
  add("LSTM with a projection", nn::LSTM(3, 4, {.proj_size = 2}), {{5, -1, 3}});
  add("LSTM of any length", nn::LSTM(3, 4, {.bidirectional = true}),
      {{-1, 2, 3}});
  add("GRU without a batch", nn::GRU(3, 4), {{-1, 3}});
  const auto add_with_lengths = [&](const char* name, const auto& layer) {
    add(name,
        [&](const Tensor& x, const Tensor& draws) {
          const Tensor lengths =
              (draws.abs() * 3).clamp(1, 5).to(DType::kInt64);
          return layer(x, {}, {.lengths = lengths});
        },
        {{5, -1, 3}, {-1}});
  };
  add_with_lengths("LSTM with lengths",
                   nn::LSTM(3, 4, {.bidirectional = true}));
  add_with_lengths("GRU with lengths", nn::GRU(3, 4, {.bidirectional = true}));
  add_with_lengths("RNN with lengths", nn::RNN(3, 4, {.bidirectional = true}));
  add_with_lengths("projection with lengths", nn::LSTM(3, 4, {.proj_size = 2}));
  add("MultiheadAttention", nn::MultiheadAttention(8, 2),
      {{5, -1, 8}, {3, -1, 8}, {3, -1, 8}});
  add("TransformerDecoderLayer", nn::TransformerDecoderLayer(8, 2, {16}),
      {{5, -1, 8}, {3, -1, 8}});
  add("Conv1d", nn::WeightNorm(nn::Conv1d(2, 4, 3)), {{-1, 2, 9}});
  add("classifier", demos::make_classifier(), {{-1, 1, 28, 28}});
  add("compiled", compile([](const Tensor& x) { return x.topk(2); }),
      {{-1, 5}});
  add("halves",
      [](const Tensor& x) {
        return x.to(DType::kBFloat16).t().contiguous().to(DType::kFloat16);
      },
      {{-1, 5}});
  // Whole numbers, so that the order of a sum cannot change how it rounds.
  add("autocast",
      [filter = randn({64, 64, 2, 2}).sign(),
       weight = randn({64, 64}).sign()](const Tensor& x) {
        const AutocastGuard autocast(DType::kBFloat16);
        const Tensor y =
            nn::conv2d(x.sign(), filter).relu().permute({0, 2, 3, 1});
        return (nn::linear(y, weight) > 0.1).sum(1).to(DType::kFloat32);
      },
      {{-1, 64, 33, 33}});
  for (const DType half : {DType::kFloat16, DType::kBFloat16}) {
    add("max_pool2d in a half type",
        [=, filter = randn({4, 3, 2, 2}).sign()](const Tensor& x) {
          const AutocastGuard autocast(half);
          const Tensor y = nn::conv2d(x.sign(), filter).relu();
          return std::pair(
              nn::max_pool2d(y, 2, {.ceil_mode = true}).to(DType::kFloat32),
              nn::max_pool2d(x.to(half).narrow(1, 1, 2), 3)
                  .to(DType::kFloat32));
        },
        {{-1, 3, 8, 8}});
  }
  add("batch last",
      [](const Tensor& x) {
        return Tensors{x.argmax(0),
                       x.softmax(0),
                       x.cumsum(0),
                       x.var(0),
                       x.sort(0).values,
                       x.flip(0),
                       x.t().matmul(x).sum(0),
                       x.sum(),
                       x.logsumexp(1),
                       x.cumsum(1),
                       x.sort(1).indices,
                       x.index_select(0, x.argmin(0)),
                       x.repeat({2, 2}),
                       nn::layer_norm(x.t(), {5}),
                       stack({x, x}, 2)};
      },
      {{5, -1}});
  add("pairs",
      [](const Tensor& x) { return (x.mm(x.t()) * eye(x.size(0))).mean(); },
      {{-1, 5}});
  add("gradients of routines",
      [](const Tensor& x) {
        const GradModeGuard enabled(true);
        const Tensor leaf = x.detach().requires_grad_();
        const Tensor y =
            nn::interpolate(nn::pad(leaf, {1, 0, 0, 1}), {.scale_factor = 2});
        return grad({nn::scaled_dot_product_attention(y, y, y).square().mean()},
                    {leaf});
      },
      {{-1, 2, 3, 3}});
  add("gradient",
      [](const Tensor& x) {
        const GradModeGuard enabled(true);
        const Tensor leaf = x.detach().requires_grad_();
        return grad({leaf.tanh().softmax(1).square().sum()}, {leaf});
      },
      {{-1, 5}});
}

// Each must be right at every size, or be refused.
void write_thresholds(Exports& exports) {
  std::vector<Tensors> runs;
  for (const int64_t batch : {1, 2, 3, 7, 8, 9, 16, 17, 64, 65, 2000, 2001}) {
    runs.push_back({randn({batch, 3, 3})});
  }
  for (const int64_t limit : {1, 2, 8, 16, 64, 2000}) {
    const std::vector<std::function<Tensor(const Tensor&)>> functions{
        [=](const Tensor& x) { return x.slice(0, 0, limit) * 2; },
        [=](const Tensor& x) { return x.slice(0, limit, {}) * 2; },
        [=](const Tensor& x) { return x.slice(0, -limit, {}).mean(0); },
        [=](const Tensor& x) { return x.slice(0, 0, -limit).sum(0); },
        [=](const Tensor& x) { return x.size(0) > limit ? x - x.mean(0) : x; },
        [=](const Tensor& x) { return x.size(0) > limit ? x.flip(1) : x * 1; },
        [=](const Tensor& x) { return x * std::min(x.size(0), limit); }};
    for (size_t i = 0; i < functions.size(); ++i) {
      exports.add("threshold", internal::concat(i, " at ", limit), functions[i],
                  runs[1], runs);
    }
  }
}

// Views of views, and writes through them. The first dimension is the batch.
Tensors random_program(const Tensor& input, int seed) {
  std::mt19937 rng(seed);
  const auto below = [&](int64_t count) {
    return static_cast<int64_t>(rng() % count);
  };
  // Once the batch lies inside other dimensions, its size decides whether
  // contiguous() and flatten() copy, and so what a write reaches.
  const bool buries_batch = seed % 2 == 1;
  const auto own = [&](const Tensor& x) {
    return buries_batch ? x.clone() : x;
  };
  Tensors all{input.clone()};
  for (int step = 0; step < 10; ++step) {
    const Tensor x =
        all[all.size() - 1 - below(std::min<int64_t>(3, std::ssize(all)))];
    const int64_t d = 1 + below(x.dim() - 1), e = 1 + below(x.dim() - 1);
    const int64_t start = below(x.size(d)), stride = 1 + below(3);
    const bool has_two = x.dim() > 2 && d != e;
    // clang-format off
    switch (below(11)) {
      case 0: all.push_back(x.transpose(d, e)); break;
      case 1: all.push_back(x.slice(d, start, {}, stride)); break;
      case 2: all.push_back(x.narrow(d, 0, start + 1)); break;
      case 3: all.push_back(has_two ? x.select(d, start) : x.unsqueeze(d)); break;
      case 4: all.push_back(has_two ? x.diagonal({0, d, e}) : x.flip(d)); break;
      case 5: all.push_back(d + 1 < x.dim() ? own(x.flatten(d, d + 1)) : x.unflatten(d, {2 - x.size(d) % 2, -1})); break;
      case 6: all.push_back(cat({x, x.narrow(d, start, 1) * 2}, d)); break;
      case 7: all.push_back(buries_batch ? own(x.transpose(0, d).contiguous()).transpose(0, d) : x.clone()); break;
      case 8: all.push_back(x - x.sum(d, true).expand_as(x) / 8); break;
      case 9: x.slice(d, start, {}, stride).mul_(-2); break;
      default: x.select(d, start).copy_(x.select(d, 0) + 1);
    }
    // clang-format on
  }
  return all;
}

void write_random_programs(Exports& exports) {
  const auto input = [](int64_t batch) {
    return Tensors{randn({batch, 4, 3, 6})};
  };
  for (int seed = 0; seed < 500; ++seed) {
    const auto program = [&](const Tensor& x) {
      return random_program(x, seed);
    };
    exports.add("program", std::to_string(seed), program, input(1 + seed % 4),
                {input(1), input(6)});
  }
}

// The inputs with `size` random rows of each that has a batch.
Tensors rebatched(Tensors inputs, const OnnxOptions& options, int64_t size) {
  const Tensor draws = rand({size});
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (options.batch_dims[i]) {
      inputs[i] = inputs[i].index_select(
          0, (draws * inputs[i].size(0)).to(DType::kInt64));
    }
  }
  return inputs;
}

// The table does not say which inputs have a batch. It may be those that start
// with the same size as the first, or the first alone, or the last alone.
std::vector<OnnxOptions> guess_batches(const Tensors& inputs) {
  std::vector<OnnxOptions> guesses(3);
  const auto rows = [&](size_t i) {
    return inputs[i].dim() > 0 ? inputs[i].size(0) : 0;
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::array has_batch{rows(i) == rows(0), i == 0,
                               i + 1 == inputs.size()};
    for (size_t guess = 0; guess < guesses.size(); ++guess) {
      guesses[guess].batch_dims.push_back(
          has_batch[guess] && rows(i) > 0 ? std::optional(0) : std::nullopt);
    }
  }
  std::erase_if(guesses, [](const OnnxOptions& guess) {
    return std::ranges::count(guess.batch_dims, 0) == 0;
  });
  return guesses;
}

bool accepts(const Function& op, const Tensors& inputs) try {
  op(inputs);
  return true;
} catch (const Error&) {
  return false;
}

// With its own shapes, and then with a free batch if Tandem takes other sizes.
void write_op(Exports& exports, const std::string& name, const Function& op,
              const Tensors& inputs) {
  // Other values, in case the file were to hold the example's.
  Tensors example;
  for (const Tensor& input : inputs) {
    example.push_back(input.flatten().flip(0).reshape(input.shape()));
  }
  if (!accepts(op, example)) {
    example = inputs;
  }
  if (!exports.add("fixed", name, op, example, {inputs},
                   {.dynamic_batch = false})) {
    return;
  }
  for (const OnnxOptions& options : guess_batches(inputs)) {
    std::vector<Tensors> runs{rebatched(inputs, options, 11), inputs,
                              rebatched(inputs, options, 1)};
    if (accepts(op, runs[0])) {
      std::erase_if(runs,
                    [&](const Tensors& run) { return !accepts(op, run); });
      exports.add("free", name, op, example, runs, options);
      return;
    }
  }
}

void write_ops(Exports& exports) {
  using enum DType;
  for (const Sample& sample : samples()) {
    const Function op = [&](const Tensors& in) {
      return Tensors{sample.op(in)};
    };
    bool has_types = false;
    for (const Trial& trial : trials_of(sample)) {
      const Tensors inputs = operands_of(trial, kFloat32, Device::cpu()).inputs;
      write_op(exports, trial.name, op, inputs);
      if (std::exchange(has_types, true)) {
        continue;
      }
      // The first case again, in each other type that the op takes.
      for (const auto& [dtype, name] : {std::pair(kFloat64, " in float64"),
                                        {kInt64, " in int64"},
                                        {kInt32, " in int32"},
                                        {kInt16, " in int16"},
                                        {kInt8, " in int8"},
                                        {kUInt8, " in uint8"},
                                        {kBool, " in bool"}}) {
        Tensors converted;
        for (const Tensor& x : inputs) {
          converted.push_back(x.dtype() != kFloat32 ? x
                              : dtype == kFloat64
                                  ? x.to(dtype)
                                  : (x * 2).to(kInt64).to(dtype));
        }
        if (accepts(op, converted)) {
          exports.add("types", trial.name + name, op, converted, {converted},
                      {.dynamic_batch = false});
        }
      }
    }
  }
}

// A run that gets to step 7, and one that resumes it from step 5 and is killed.
void write_logs(const std::string& folder) {
  {
    SummaryWriter first(folder);
    for (int step = 0; step < 8; ++step) {
      first.add_scalar("loss/été", 10 - step, step);
    }
  }
  SummaryWriter log(folder, {.purge_step = 5});
  log.add_scalar("loss/été", tensor({0.5}, {}), 5);
  log.add_scalar("loss/été", 0.25, 6);
  log.add_image("colour", arange(24).reshape({3, 2, 4}).to(DType::kUInt8), 6);
  log.add_image("grey", arange(6).reshape({2, 3}) / 4.0, 6, {"HW"});
  log.add_image("alpha", arange(24).reshape({4, 2, 3}).to(DType::kUInt8), 6);
  log.add_image("grey alpha", arange(12).reshape({2, 3, 2}).to(DType::kUInt8),
                6, {"HWC"});
  log.add_images("batch", arange(60).reshape({10, 1, 2, 3}).to(DType::kUInt8),
                 6, {"NHWC"});
  log.add_histogram("squares", arange(100).square(), 6, {.bins = 10});
  log.add_text("note", "<b>é</b>\n\"x\"", 6);
  log.add_audio("ramp", tensor({-2, 0, 0.5}, {3}), 6, {.sample_rate = 8000});
  std::cout.flush();
  raise(SIGKILL);
}

}  // namespace
}  // namespace tandem::test

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: write FOLDER [RESNET18.safetensors]\n";
    return 1;
  }
  const tandem::NoGradGuard no_grad;
  tandem::set_warning_handler([](const tandem::Warning&) {});
  tandem::test::Exports exports{argv[1]};
  tandem::test::write_models(exports, argv[2]);
  tandem::test::write_free_sizes(exports);
  tandem::test::write_layers(exports);
  tandem::test::write_thresholds(exports);
  tandem::test::write_random_programs(exports);
  tandem::test::write_ops(exports);
  tandem::test::write_logs(exports.folder + "/log");
}
