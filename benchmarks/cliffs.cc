// Times ordinary work beside its nearest neighbour, and prints each ratio. The
// two take turns, and each side's best round counts.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <memory>
#include <string>

#include "benchmarks/gpt.h"
#include "tandem.h"
#include "tensor/fail.h"

namespace tandem::benchmarks {
namespace {

using internal::concat;
using Work = std::function<void()>;

// In milliseconds, for each of `count` runs.
double time_of(const Work& work, int count) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < count; ++i) {
    work();
  }
  const std::chrono::duration<double, std::milli> took =
      std::chrono::steady_clock::now() - start;
  return took.count() / count;
}

void compare(const std::string& name, const Work& work, const Work& neighbour,
             int count) {
  constexpr int kRounds = 6;
  double best = INFINITY, other = INFINITY;
  for (int round = 0; round < kRounds; ++round) {
    best = std::min(best, time_of(work, count));
    other = std::min(other, time_of(neighbour, count));
  }
  std::printf("| %s | %.3g | %.3g | %.2f |\n", name.c_str(), best, other,
              best / other);
  std::fflush(stdout);
}

Work compiled(Work work, bool enabled = true) {
  auto function = compile(std::move(work), {.enabled = enabled});
  return [shared = std::make_shared<decltype(function)>(std::move(function))] {
    (*shared)();
  };
}

// A step of Adam on `loss(net, x)`, with both in `dtype`.
Work training(nn::Sequential layers, const Shape& input, DType dtype,
              Tensor (*loss)(const nn::Sequential&, const Tensor&)) {
  layers.to(dtype);
  const auto net = std::make_shared<nn::Sequential>(std::move(layers));
  return [=, adam = std::make_shared<optim::Adam>(net->parameters()),
          x = randn(input, {dtype})] {
    adam->zero_grad();
    loss(*net, x).backward();
    adam->step();
  };
}

// A physics-informed loss: the network should solve u'' = -u.
Tensor residual_of_equation(const nn::Sequential& net, const Tensor& given) {
  const Tensor x = given.detach().requires_grad_(), u = net(x);
  const Tensor slope = grad({u.sum()}, {x}, {.create_graph = true})[0];
  return (grad({slope.sum()}, {x}, {.create_graph = true})[0] + u)
      .square()
      .mean();
}

Tensor mean_surprise(const nn::Sequential& net, const Tensor& x) {
  return -net(x).log_softmax(1).mean();
}

void compare_float64() {
  const std::pair<const char*, Work (*)(DType)> steps[] = {
      {"an MLP with second derivatives",
       [](DType dtype) {
         return training(
             nn::Sequential(nn::Linear(2, 64), nn::Tanh(), nn::Linear(64, 64),
                            nn::Tanh(), nn::Linear(64, 1)),
             {1024, 2}, dtype, residual_of_equation);
       }},
      {"an MLP with layer norm and GELU",
       [](DType dtype) {
         return training(
             nn::Sequential(nn::Linear(256, 512), nn::LayerNorm({512}),
                            nn::GELU(), nn::Linear(512, 100)),
             {256, 256}, dtype, mean_surprise);
       }},
      {"a convolutional net", [](DType dtype) {
         return training(
             nn::Sequential(nn::Conv2d(3, 32, 3), nn::BatchNorm2d(32),
                            nn::SiLU(), nn::Conv2d(32, 64, 3, {.stride = 2}),
                            nn::ReLU(), nn::MaxPool2d(2), nn::Flatten(),
                            nn::Linear(64 * 7 * 7, 10)),
             {32, 3, 32, 32}, dtype, mean_surprise);
       }}};
  for (const auto& [name, make] : steps) {
    for (const bool compiles : {false, true}) {
      compare(concat("float64, ", name, compiles ? ", compiled" : ", eager"),
              compiled(make(DType::kFloat64), compiles),
              compiled(make(DType::kFloat32), compiles), 20);
    }
  }
}

void compare_decoding() {
  for (const bool is_linear : {true, false}) {
    for (const int64_t rows : {1, 16}) {
      const auto product = [&](DType dtype) -> Work {
        const Tensor weight = randn({8192, 8192}, {dtype});
        return [x = randn({rows, 8192}, {dtype}),
                right = is_linear ? weight.transpose(0, 1) : weight] {
          matmul(x, right);
        };
      };
      compare(concat("bfloat16, [", rows, ", 8192] times [8192, 8192]",
                     is_linear ? " transposed" : ""),
              product(DType::kBFloat16), product(DType::kFloat32), 10);
    }
  }
}

void compare_lengths(const GptSizes& sizes) {
  constexpr int64_t kLengths = 80, kShortest = 25;
  const auto make = [&](bool changes) {
    const auto net = std::make_shared<nn::Sequential>(make_gpt(sizes));
    return compiled([=, adam = std::make_shared<optim::Adam>(net->parameters()),
                     text =
                         randint(sizes.vocabulary, {sizes.batch, sizes.length}),
                     calls = int64_t{0}]() mutable {
      // 37 has no factor of 80, so each length comes once in 80 calls.
      const int64_t length =
          kShortest + (changes ? 37 * calls++ % kLengths : kLengths / 2 - 1);
      const Tensor part = text.narrow(1, 0, length).contiguous();
      adam->zero_grad();
      nn::cross_entropy((*net)(part).flatten(0, 1), part.flatten()).backward();
      adam->step();
    });
  };
  compare(concat("80 lengths, a compiled transformer of width ", sizes.width),
          make(true), make(false), kLengths);
}

}  // namespace
}  // namespace tandem::benchmarks

int main() {
  std::printf(
      "| Work | ms | Its neighbour's ms | Ratio |\n|---|---|---|---|\n");
  tandem::benchmarks::compare_float64();
  tandem::benchmarks::compare_decoding();
  tandem::benchmarks::compare_lengths({.length = 128});
  tandem::benchmarks::compare_lengths(
      {.batch = 4, .length = 128, .width = 384, .heads = 12, .layers = 6});
}
