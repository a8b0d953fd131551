// The emulator must notice the mistakes that it is there to find.
#include "tests/cuda/emulator/emulator.h"

#include <atomic>
#include <bit>
#include <cmath>
#include <thread>

#include "absl/strings/str_cat.h"
#include "cuda/api/cublas.h"
#include "cuda/device/sources.h"
#include "cuda/runtime/gpu.h"
#include "gmock/gmock.h"
#include "tandem.h"

namespace tandem::internal::cuda::emulator {
namespace {

class Emulator : public testing::Test {
 protected:
  static Gpu& gpu() {
    static Gpu& instance = *new Gpu(libraries(), 0);
    return instance;
  }

  // Runs `body` on 64 threads, and returns the 64 numbers at `a.out`.
  std::vector<int64_t> run(const char* body) {
    gpu().stream.submit(KernelLaunch{
        *gpu().functions.find(absl::StrCat(
            "struct Given { alignas(8) Int64* out; };\n"
            "extern \"C\" __global__ void kernel(const Given a) {\n"
            "const unsigned i = threadIdx.x;\n",
            body, "}\n")),
        {},
        {64},
        {word_of(out_.data())}});
    std::vector<int64_t> out(64);
    gpu().memory.download(out_.data(), out.data(), out_.bytes());
    return out;
  }

  const Driver& driver_ = libraries().driver;
  Buffer out_{gpu().memory.allocator(), 64 * sizeof(int64_t)};
};

// libdevice is thousands of instructions of most kinds, which must all be right
// for its results to be. The large arguments take its slow paths.
TEST_F(Emulator, NvidiasMathFunctionsAgreeWithTheHosts) {
  struct Function {
    const char* call;
    double (*on_host)(double x);
  };
#define TANDEM_ON_BOTH(call)                            \
  {                                                     \
    #call, [](double x) -> double { return std::call; } \
  }
  const Function functions[] = {TANDEM_ON_BOTH(acos(x)),
                                TANDEM_ON_BOTH(acosh(x)),
                                TANDEM_ON_BOTH(asin(x)),
                                TANDEM_ON_BOTH(asinh(x)),
                                TANDEM_ON_BOTH(atan(x)),
                                TANDEM_ON_BOTH(atan2(x, x - x - 3)),
                                TANDEM_ON_BOTH(atanh(x)),
                                TANDEM_ON_BOTH(cbrt(x)),
                                TANDEM_ON_BOTH(ceil(x)),
                                TANDEM_ON_BOTH(cos(x)),
                                TANDEM_ON_BOTH(cosh(x)),
                                TANDEM_ON_BOTH(erf(x)),
                                TANDEM_ON_BOTH(erfc(x)),
                                TANDEM_ON_BOTH(exp(x)),
                                TANDEM_ON_BOTH(exp2(x)),
                                TANDEM_ON_BOTH(expm1(x)),
                                TANDEM_ON_BOTH(fmod(x, x - x + 3)),
                                TANDEM_ON_BOTH(hypot(x, x)),
                                TANDEM_ON_BOTH(ldexp(x, 3)),
                                TANDEM_ON_BOTH(lgamma(x)),
                                TANDEM_ON_BOTH(log(x)),
                                TANDEM_ON_BOTH(log10(x)),
                                TANDEM_ON_BOTH(log1p(x)),
                                TANDEM_ON_BOTH(log2(x)),
                                TANDEM_ON_BOTH(pow(x, x)),
                                TANDEM_ON_BOTH(remainder(x, x - x + 3)),
                                TANDEM_ON_BOTH(round(x)),
                                TANDEM_ON_BOTH(sin(x)),
                                TANDEM_ON_BOTH(sinh(x)),
                                TANDEM_ON_BOTH(sqrt(x)),
                                TANDEM_ON_BOTH(tan(x)),
                                TANDEM_ON_BOTH(tanh(x)),
                                TANDEM_ON_BOTH(tgamma(x))};
#undef TANDEM_ON_BOTH
  for (const auto& [call, on_host] : functions) {
    for (const bool is_single : {true, false}) {
      // x runs from 7 / 2^16 to 7 * 2^46, with both signs.
      const std::vector<int64_t> results = run(
          absl::StrCat(is_single ? "float" : "double",
                       " x = (i % 2 ? -7.0 : 7.0) * (1LL << i / 2 * 2) / 65536;"
                       "a.out[i] = __double_as_longlong(",
                       call, ");")
              .c_str());
      for (int i = 0; i < 64; ++i) {
        const double x = std::ldexp(i % 2 == 1 ? -7 : 7, i / 2 * 2 - 16);
        const double expected =
            is_single ? static_cast<float>(on_host(x)) : on_host(x);
        const double error =
            std::isfinite(expected)
                ? std::abs(expected) * (is_single ? 1e-6 : 2e-15)
                : 0;
        EXPECT_THAT(std::bit_cast<double>(results[i]),
                    testing::NanSensitiveDoubleNear(expected, error))
            << call << " at " << x << (is_single ? " in float32" : "");
      }
    }
  }
}

TEST_F(Emulator, RunsInlinePtxAndIntrinsics) {
  const std::vector<int64_t> results = run(R"source(
      unsigned pair;
      float low;
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(0.5f), "f"(257.f + i));
      asm("{.reg .b16 l, h; mov.b32 {l,h}, %1; cvt.f32.bf16 %0, l;}" : "=f"(low) : "r"(pair));
      __shared__ float all[64];
      all[i] = low;
      __syncwarp();
      a.out[i] = __shfl_up_sync(~0U, Int64(all[i ^ 1]), 2) + 1000 * __clz(i) +
                 isfinite(__fdividef(rsqrtf(low), __logf(__expf(i)))) * 100'000;
  )source");
  EXPECT_EQ(results[0], 258 + 32'000);
  EXPECT_EQ(results[5], 260 + 29'000 + 100'000);  // 259 is a tie.
}

// Takes the first `statement` out of the prelude's function `name`.
void remove_from(std::string& source, const char* name,
                 std::string_view statement) {
  const size_t function = source.find(absl::StrCat(" ", name, "("));
  source.erase(source.find(statement, function), statement.size());
}

// Each sum is compiled when it first runs, which is in a death test's child.
TEST_F(Emulator, FindsABarrierOrFenceMissingFromARealReduction) {
  const auto sum_of_ones = [](const Shape& shape, int64_t dim) {
    return ones(shape).to(Device::cuda()).sum(dim).to_vector<float>()[0];
  };
  EXPECT_DEATH((edit_sources([](std::string& source) {
                  remove_from(source, "reduce_along_x", "__syncthreads();");
                }),
                sum_of_ones({8, 1024}, 1)),
               "ld.shared.*(a data race|has not written)");
  EXPECT_DEATH((edit_sources([](std::string& source) {
                  remove_from(source, "reduce_along_y", "__syncthreads();");
                }),
                sum_of_ones({64, 8}, 0)),
               "ld.shared.*(a data race|has not written)");
  EXPECT_DEATH((edit_sources([](std::string& source) {
                  remove_from(source, "is_last_to_arrive", "__threadfence();");
                }),
                sum_of_ones({1 << 17}, 0)),
               "global.*a data race");
  EXPECT_EQ(sum_of_ones({8, 1024}, 1), 1024);
  EXPECT_EQ(sum_of_ones({64, 8}, 0), 64);
  EXPECT_EQ(sum_of_ones({1 << 17}, 0), 1 << 17);
}

TEST_F(Emulator, StopsAGraphThatLacksAnEdge) {
  // A fill of `out_`, and then a kernel that reads it.
  const Buffer result(gpu().memory.allocator(), sizeof(int64_t));
  const Function reader = gpu().functions.find(
      "struct Given { alignas(8) Int64* from; alignas(8) Int64* to; };\n"
      "extern \"C\" __global__ void kernel(const Given a) { *a.to = *a.from; "
      "}\n");
  const auto run_with_edges = [&](size_t edges) {
    CUstream stream = gpu().stream.handle();
    CUgraph fill = nullptr, graph = nullptr;
    driver_.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    driver_.cuMemsetD8Async(address_of(out_.data()), 1, 8, stream);
    driver_.cuStreamEndCapture(stream, &fill);
    driver_.cuGraphCreate(&graph, 0);
    CUgraphNode first = nullptr, second = nullptr;
    driver_.cuGraphAddChildGraphNode(&first, graph, nullptr, 0, fill);
    const void* given[] = {out_.data(), result.data()};
    void* arguments = static_cast<void*>(given);
    const CUDA_KERNEL_NODE_PARAMS call{*reader, 1, 1, 1,         1,
                                       1,       1, 0, &arguments};
    driver_.cuGraphAddKernelNode(&second, graph, &first, edges, &call);
    CUgraphExec executable = nullptr;
    driver_.cuGraphInstantiateWithFlags(&executable, graph, 0);
    driver_.cuGraphLaunch(executable, stream);
    driver_.cuGraphExecDestroy(executable);
    driver_.cuGraphDestroy(graph);
    driver_.cuGraphDestroy(fill);
    int64_t read = 0;
    gpu().memory.download(result.data(), &read, sizeof read);
    return read;
  };
  EXPECT_EQ(run_with_edges(1), 0x0101010101010101);
  EXPECT_DEATH(run_with_edges(0), "edges must order");
}

// Cards before Ampere have no instruction for it.
TEST_F(Emulator, RoundsToBfloat16AlikeWithoutTheInstruction) {
  // Ties, their neighbours, an overflow, and NaNs.
  const std::string body =
      "const unsigned upper[] = {0x3f80, 0xbf81, 0, 1, 0x7f7f, 0x7f80, 0xffff, "
      "0x4049}, lower[] = {0, 1, 0x7fff, 0x8000, 0x8001, 0xffff, 0x4000, "
      "0xc000};"
      "const float x = __uint_as_float(upper[i / 8] << 16 | lower[i % 8]);"
      "const BFloat16 y = BFloat16::from(x);"
      "a.out[i] = is_nan(y.widen()) ? -1 : y.bits;";
  const std::vector<int64_t> in_hardware = run(body.c_str());
  edit_sources([](std::string& source) {
    source.insert(source.find("__CUDA_ARCH__ >= 800"), "0 && ");
  });
  EXPECT_EQ(run((body + " ").c_str()), in_hardware);
  edit_sources(nullptr);
  EXPECT_EQ(in_hardware[3], 0x3f80);
  EXPECT_EQ(in_hardware[11], 0xbf82);
}

// Sizes that no test's tensors reach.
TEST_F(Emulator, RunsThePreludesDivisionOnHugeNumbers) {
  for (const int64_t d : {int64_t{1}, int64_t{50257}, int64_t{INT32_MAX},
                          int64_t{1} << 31, (int64_t{1} << 45) + 12345}) {
    const std::vector<int64_t> results =
        run(absl::StrCat("const Divisor<Int64> d{UInt64(", divisor_word(d),
                         ")};"
                         "const Int64 n = (Int64{1} << (i / 2 + 20)) - 1;"
                         "a.out[i] = i % 2 == 0 ? n / d : n % d;")
                .c_str());
    for (int i = 0; i < 64; ++i) {
      const int64_t n = (int64_t{1} << (i / 2 + 20)) - 1;
      EXPECT_EQ(results[i], i % 2 == 0 ? n / d : n % d) << n << " by " << d;
    }
  }
}

TEST_F(Emulator, StopsABadKernel) {
  EXPECT_DEATH(run("a.out[i + 1] = 0;"), "inside one live allocation");
  EXPECT_DEATH(run("*(Int64*)((char*)a.out + 4) = 0;"), "must be aligned");
  EXPECT_DEATH(run("if (i > 0) __syncthreads();"), "must reach a barrier");
  EXPECT_DEATH(run("if (i % 32 < 16) __shfl_xor_sync(0xffffffff, 1.0, 1);"),
               "must take part");
  EXPECT_DEATH(run("a.out[i / 2] = i;"), "a data race");
  EXPECT_DEATH(run("a.out[i] = __brev(i);"), "unknown instruction: brev.b32");
}

TEST_F(Emulator, SeesOnlyUnusedKernelsUnloadedAndOnlyOnceTheyHaveRun) {
  Functions functions(gpu().stream, gpu().memory, libraries().nvrtc,
                      /*max_bytes=*/1);
  const auto adding = [&](int amount) {
    return functions.find(
        absl::StrCat("struct Given { alignas(8) Int64* out; };\n"
                     "extern \"C\" __global__ void kernel(const Given a) {\n"
                     "*a.out += ",
                     amount, ";}\n"));
  };
  const auto launch = [&](const Function& function) {
    gpu().stream.submit(
        KernelLaunch{*function, {}, {}, {word_of(out_.data())}});
  };
  int64_t total = 0;
  gpu().memory.upload(&total, out_.data(), sizeof total);
  const Function held = adding(1);
  const std::weak_ptr dropped = adding(10);
  launch(dropped.lock());
  launch(adding(100));
  EXPECT_TRUE(dropped.expired());
  launch(held);
  launch(adding(10));
  gpu().memory.download(out_.data(), &total, sizeof total);
  EXPECT_EQ(total, 121);
}

// Each compilation waits, for a minute at most, until another is under way.
TEST_F(Emulator, SeesAnnouncedKernelsCompiledInParallel) {
  if (std::thread::hardware_concurrency() < 2) {
    GTEST_SKIP() << "it needs two cores";
  }
  static std::atomic<int> started = 0, alone = 0;
  Nvrtc watched = libraries().nvrtc;
  watched.nvrtcCompileProgram = [](nvrtcProgram program, int count,
                                   const char* const* options) {
    ++started;
    for (int i = 0; i < 6000 && started < 2; ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    alone += started < 2 ? 1 : 0;
    return libraries().nvrtc.nvrtcCompileProgram(program, count, options);
  };
  Functions functions(gpu().stream, gpu().memory, watched);
  std::vector<LazyFunction> kernels;
  kernels.reserve(3);
  for (int i = 0; i < 3; ++i) {
    kernels.emplace_back(
        functions,
        absl::StrCat("extern \"C\" __global__ void kernel() {} //", i, "\n"));
  }
  EXPECT_EQ(started, 0);
  const Stream::Lock lock = gpu().stream.lock();
  kernels[1].get();
  EXPECT_EQ(started, 3);
  EXPECT_NE(kernels[0].get(), kernels[2].get());
  EXPECT_EQ(started, 3);
  EXPECT_EQ(alone, 0);
}

TEST_F(Emulator, StopsABadCall) {
  CUstream stream = gpu().stream.handle();
  gpu().stream.synchronize();  // Which makes its context current.
  EXPECT_DEATH(std::thread([&] { driver_.cuStreamSynchronize(stream); }).join(),
               "current context");
  const auto during_capture = [&](auto call) {
    driver_.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    call();
  };
  CUdeviceptr address = 0;
  EXPECT_DEATH(during_capture([&] { driver_.cuMemAlloc(&address, 8); }),
               "forbidden during capture");
  EXPECT_DEATH(during_capture([&] { driver_.cuStreamSynchronize(stream); }),
               "must not be waited for");
  const float one = 1;
  auto* data = out_.data<float>();
  EXPECT_DEATH(libraries().cublas.cublasSgemm(
                   gpu().cublas_handle(), CUBLAS_OP_N, CUBLAS_OP_N, 3, 1, 2,
                   &one, data, 2, data, 2, &one, data, 3),
               "leading dimension");
}

}  // namespace
}  // namespace tandem::internal::cuda::emulator
