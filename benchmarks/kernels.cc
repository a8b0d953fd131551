// Times single CPU kernels, as fractions of the machine's peaks. One can pass
// 1: a transform does less than the arithmetic counted, and a cache beats
// memory.
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "benchmark/benchmark.h"
#include "benchmarks/peaks.h"
#include "tandem.h"
#include "tensor/fail.h"
#include "tensor/runtime/timeline.h"

namespace tandem::benchmarks {
namespace {

using internal::concat;
using Work = std::function<void()>;

struct Peaks {
  double flops = peak_flops();
  double bandwidth = peak_bandwidth();
};

const Peaks& peaks() {
  static const Peaks kMeasured;
  return kMeasured;
}

// The time is the profiler's, so it leaves out recording and dispatch.
void add(const std::string& name, const std::function<Work()>& make) {
  benchmark::RegisterBenchmark(
      name,
      [make](benchmark::State& state) {
        auto work = compile(make());
        work();
        double seconds = 0, flops = 0, bytes = 0;
        for ([[maybe_unused]] auto iteration : state) {
          const internal::Timeline timeline;
          work();
          const double before = seconds;
          for (const auto& [kernel, total] : timeline.totals()) {
            seconds += total.seconds;
            flops += total.flops;
            bytes += total.bytes;
          }
          state.SetIterationTime(seconds - before);
        }
        state.counters["of_fma_peak"] = flops / seconds / peaks().flops;
        state.counters["of_bandwidth"] = bytes / seconds / peaks().bandwidth;
      })
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

// Keeps the result, or the compiler would drop the work.
Work keeping(std::function<Tensor()> f) {
  return [f = std::move(f), result = Tensor()]() mutable { result = f(); };
}

void add_conv(const std::string& model, const Shape& input, int64_t outputs,
              int64_t kernel, int64_t stride, int64_t padding = 1,
              int64_t groups = 1) {
  for (const std::string direction : {"forward", "input_grad", "weight_grad"}) {
    add(concat(model, groups > 1 ? "depthwise " : "conv ", input, " to ",
               outputs, " k", kernel, " s", stride, " ", direction),
        [=] {
          const auto conv =
              std::make_shared<nn::Conv2d>(input[1], outputs, kernel,
                                           nn::ConvOptions{.stride = stride,
                                                           .padding = padding,
                                                           .groups = groups,
                                                           .bias = false});
          const Tensor x = randn({input[0], input[2], input[3], input[1]})
                               .permute({0, 3, 1, 2})
                               .requires_grad_();
          const Tensor g = randn_like(conv->forward(x));
          return keeping([=] {
            const Tensor y = conv->forward(x);
            return direction == "forward"
                       ? y
                       : grad({y},
                              {direction == "input_grad" ? x : conv->weight},
                              {.grad_outputs = {g}})[0];
          });
        });
  }
}

void add_linear(const std::string& model, int64_t batch, int64_t in,
                int64_t out) {
  const auto add_product = [&](const char* direction, auto product) {
    add(concat(model, "linear ", batch, " by ", in, " to ", out, " ",
               direction),
        [=] {
          return keeping(
              [=, x = randn({batch, in}), w = randn({out, in}),
               g = randn({batch, out})] { return product(x, w, g); });
        });
  };
  using T = const Tensor&;
  add_product("forward",
              [](T x, T w, T) { return matmul(x, w.transpose(0, 1)); });
  add_product("input_grad", [](T, T w, T g) { return matmul(g, w); });
  add_product("weight_grad",
              [](T x, T, T g) { return matmul(g.transpose(0, 1), x); });
}

// The products of an unrolled recurrence, which share a weight or its gradient.
void add_recurrence(const std::string& model, int64_t steps, int64_t batch,
                    int64_t in, int64_t out) {
  for (const std::string direction : {"forward", "input_grad", "weight_grad"}) {
    add(concat(model, steps, " times linear ", batch, " by ", in, " to ", out,
               " ", direction),
        [=]() -> Work {
          return [=, x = randn({steps, batch, in}), w = randn({out, in}),
                  g = randn({steps, batch, out}), kept = Tensors()]() mutable {
            kept.clear();
            for (int64_t t = 0; t < steps; ++t) {
              if (direction == "weight_grad") {
                const Tensor term = matmul(g[t].transpose(0, 1), x[t]);
                kept = {t == 0 ? term : kept[0] + term};
              } else {
                kept.push_back(direction == "forward"
                                   ? matmul(x[t], w.transpose(0, 1))
                                   : matmul(g[t], w));
              }
            }
          };
        });
  }
}

// The layers of the models in workloads.cc. Choose one model with, for example,
// --benchmark_filter=^resnet.
void add_models() {
  for (const auto& [in, out] :
       {std::pair{128, 384}, {128, 128}, {128, 512}, {512, 128}, {128, 65}}) {
    add_linear("gpt: ", 768, in, out);
  }
  add_linear("gpt_long: ", 1024, 128, 8192);
  add_recurrence("lstm: ", 35, 20, 200, 800);
  add_linear("lstm: ", 20, 200, 800);
  add_linear("lstm: ", 700, 200, 1000);
  add_conv("resnet: ", {32, 3, 32, 32}, 32, 3, 1);
  for (const int64_t width : {32, 64, 128}) {
    const Shape input{32, width, 1024 / width, 1024 / width};
    add_conv("resnet: ", input, width, 3, 1);
    if (width < 128) {
      add_conv("resnet: ", input, 2 * width, 3, 2);
      add_conv("resnet: ", input, 2 * width, 1, 2, 0);
    }
  }
  add_conv("mobilenet: ", {32, 3, 64, 64}, 24, 3, 2);
  for (const int64_t width : {24, 48, 96}) {
    const Shape wide{32, 4 * width, 768 / width, 768 / width};
    add_conv("mobilenet: ", {32, width, wide[2], wide[3]}, wide[1], 1, 1, 0);
    add_conv("mobilenet: ", wide, wide[1], 3, 1, 1, wide[1]);
    if (width < 96) {
      add_conv("mobilenet: ", wide, wide[1], 3, 2, 1, wide[1]);
    }
    add_conv("mobilenet: ", wide, width, 1, 1, 0);
  }
  add_conv("pix2pix: ", {1, 3, 134, 134}, 32, 7, 1, 0);
  add_conv("pix2pix: ", {1, 32, 128, 128}, 64, 3, 2);
  add_conv("pix2pix: ", {1, 64, 64, 64}, 128, 3, 2);
  add_conv("pix2pix: ", {1, 128, 34, 34}, 128, 3, 1, 0);
  add_conv("pix2pix: ", {1, 64, 130, 130}, 32, 3, 1, 0);
  add_conv("pix2pix: ", {1, 32, 134, 134}, 3, 7, 1, 0);
  add_conv("pix2pix: ", {1, 6, 128, 128}, 32, 4, 2);
  add_conv("pix2pix: ", {1, 32, 64, 64}, 64, 4, 2);
  add_conv("pix2pix: ", {1, 64, 32, 32}, 128, 4, 2);
  add_conv("pix2pix: ", {1, 128, 16, 16}, 1, 4, 1);
}

void add_pointwise(const char* name, Tensor (*f)(const Tensor&)) {
  for (int64_t rows : {64, 65536}) {
    add(concat(name, " ", Shape{rows, 64}),
        [=] { return keeping([=, x = randn({rows, 64})] { return f(x); }); });
  }
}

// Eagerly, and with their dispatch. Each is to be held against the first.
void add_row_ops() {
  using T = const Tensor&;
  const std::pair<const char*, Tensor (*)(T)> ops[] = {
      {"square().sum(1)", [](T x) { return x.square().sum(1); }},
      {"amax(1)", [](T x) { return x.amax(1); }},
      {"pow(3)", [](T x) { return x.pow(3); }},
      {"argmin(1)", [](T x) { return x.argmin(1); }},
      {"softmax(1)", [](T x) { return x.softmax(1); }},
      {"pow(1.7)", [](T x) { return x.pow(1.7); }}};
  for (const auto& [name, op] : ops) {
    benchmark::RegisterBenchmark(
        concat("rows: ", name),
        [op](benchmark::State& state) {
          const Tensor x = rand({128, 30000});
          op(x);
          for ([[maybe_unused]] auto iteration : state) {
            op(x);
          }
        })
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }
}

void add_all() {
  add_row_ops();
  add_conv("", {64, 64, 14, 14}, 128, 4, 2);
  add_conv("", {64, 32, 14, 14}, 64, 3, 1);
  add_conv("", {32, 128, 16, 16}, 256, 4, 2);
  add_conv("", {16, 64, 56, 56}, 64, 3, 1);
  add_conv("", {16, 256, 7, 7}, 256, 3, 1);
  add_conv("", {64, 1, 28, 28}, 64, 4, 2);
  add_conv("", {64, 1, 28, 28}, 32, 3, 1);
  add_conv("", {32, 3, 64, 64}, 64, 4, 2);
  add_linear("", 64, 64, 64);
  add_linear("", 64, 784, 512);
  add_linear("", 64, 6272, 1);
  add_linear("", 1024, 1024, 1024);
  add_linear("", 1, 768, 50257);
  add_models();
  add_pointwise("scale", [](const Tensor& x) { return x * 2; });
  add_pointwise("tanh", [](const Tensor& x) { return x.tanh(); });
  add_pointwise("sigmoid", [](const Tensor& x) { return x.sigmoid(); });
  add_pointwise("column sums", [](const Tensor& x) { return x.sum(0); });
  add_pointwise("randn", [](const Tensor& x) { return randn_like(x); });
  for (int64_t size : {4096, 1 << 20}) {
    add(concat("adam ", size), [=] {
      const Tensor parameter = randn({size}, {.requires_grad = true});
      parameter.set_grad(randn({size}));
      return [adam = std::make_shared<optim::Adam>(Tensors{parameter})] {
        adam->step();
      };
    });
  }
}

}  // namespace
}  // namespace tandem::benchmarks

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
    return 1;
  }
  const auto& peaks = tandem::benchmarks::peaks();
  benchmark::AddCustomContext("FMA peak, GFLOP/s",
                              std::to_string(peaks.flops / 1e9));
  benchmark::AddCustomContext("Bandwidth, GB/s",
                              std::to_string(peaks.bandwidth / 1e9));
  tandem::benchmarks::add_all();
  benchmark::RunSpecifiedBenchmarks();
}
