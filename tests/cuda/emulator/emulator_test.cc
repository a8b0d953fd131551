// The emulator must notice the mistakes that it is there to find.
#include "tests/cuda/emulator/emulator.h"

#include <thread>

#include "absl/strings/str_cat.h"
#include "cuda/api/cublas.h"
#include "cuda/runtime/gpu.h"
#include "gtest/gtest.h"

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

TEST_F(Emulator, ShowsEachMissingBarrierInOneOrder) {
  const auto reads = [&](bool reversed, const char* wait,
                         const char* neighbour) {
    set_reversed(reversed);
    return run(absl::StrCat("__shared__ Int64 seen[64]; seen[i] = 0; "
                            "__syncthreads(); seen[i] = 1;",
                            wait, "TANDEM_ACCESS(a.out + i) = seen[", neighbour,
                            "];")
                   .c_str());
  };
  const std::vector<int64_t> ones(64, 1);
  EXPECT_EQ(reads(false, "__syncthreads();", "63"), ones);
  EXPECT_NE(reads(false, "", "63"), ones);
  EXPECT_EQ(reads(false, "", "0"), ones);
  EXPECT_NE(reads(true, "", "0"), ones);
}

TEST_F(Emulator, StopsABadKernel) {
  EXPECT_DEATH(run("TANDEM_ACCESS(a.out + i + 1) = 0;"),
               "inside one live allocation");
  EXPECT_DEATH(run("load<2>(a.out + 1);"), "must be aligned");
  EXPECT_DEATH(run("if (i > 0) __syncthreads();"), "must reach a barrier");
  EXPECT_DEATH(run("if (i % 32 < 16) __shfl_xor_sync(0xffffffff, 1.0, 1);"),
               "must take part");
}

TEST_F(Emulator, SeesOnlyUnusedKernelsUnloadedAndOnlyOnceTheyHaveRun) {
  Functions functions(gpu().stream, gpu().memory, libraries().nvrtc,
                      /*max_bytes=*/1);
  const auto adding = [&](int amount) {
    return functions.find(
        absl::StrCat("struct Given { alignas(8) Int64* out; };\n"
                     "extern \"C\" __global__ void kernel(const Given a) {\n"
                     "TANDEM_ACCESS(a.out) += ",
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
