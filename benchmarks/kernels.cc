// Times single CPU kernels, as fractions of the machine's peaks. One can pass
// 1: a transform does less than the arithmetic counted, and a cache beats
// memory.
#include <functional>
#include <memory>
#include <string>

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

void add_conv(const Shape& input, int64_t outputs, int64_t kernel,
              int64_t stride) {
  for (const std::string direction : {"forward", "input_grad", "weight_grad"}) {
    add(concat("conv ", input, " to ", outputs, " k", kernel, " s", stride, " ",
               direction),
        [=] {
          const auto conv = std::make_shared<nn::Conv2d>(
              input[1], outputs, kernel,
              nn::ConvOptions{.stride = stride, .padding = 1, .bias = false});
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

void add_linear(int64_t batch, int64_t in, int64_t out) {
  const auto add_product = [&](const char* direction, auto product) {
    add(concat("linear ", batch, " by ", in, " to ", out, " ", direction), [=] {
      return keeping([=, x = randn({batch, in}), w = randn({out, in}),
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

void add_pointwise(const char* name, Tensor (*f)(const Tensor&)) {
  for (int64_t rows : {64, 65536}) {
    add(concat(name, " ", Shape{rows, 64}),
        [=] { return keeping([=, x = randn({rows, 64})] { return f(x); }); });
  }
}

void add_all() {
  add_conv({64, 64, 14, 14}, 128, 4, 2);
  add_conv({64, 32, 14, 14}, 64, 3, 1);
  add_conv({32, 128, 16, 16}, 256, 4, 2);
  add_conv({16, 64, 56, 56}, 64, 3, 1);
  add_conv({16, 256, 7, 7}, 256, 3, 1);
  add_conv({64, 1, 28, 28}, 64, 4, 2);
  add_conv({64, 1, 28, 28}, 32, 3, 1);
  add_conv({32, 3, 64, 64}, 64, 4, 2);
  add_linear(64, 64, 64);
  add_linear(64, 784, 512);
  add_linear(64, 6272, 1);
  add_linear(1024, 1024, 1024);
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
