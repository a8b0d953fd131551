// The counter, on work whose traffic is known.
#include "absl/strings/str_cat.h"
#include "cuda/api/cublas.h"
#include "cuda/backend.h"
#include "gmock/gmock.h"
#include "tandem.h"
#include "tests/cuda/emulator/emulator.h"

namespace tandem::internal::cuda::emulator {
namespace {

constexpr int64_t kMiB = 1 << 20;

class Counting : public testing::Test {
 protected:
  Counting() { simulate({}); }

  static Gpu& gpu() { return cuda::gpu(Device::cuda()); }

  static Tensor on_gpu(const Shape& shape, DType dtype = DType::kFloat32) {
    return zeros(shape, {dtype, Device::cuda()});
  }

  // Counts `body` on blocks of 256 threads. The floats at `a.x`, `a.y` and
  // `a.z` are a GiB apart in one allocation, and `i` is the thread's number.
  static Counts count_kernel(const char* body, unsigned blocks) {
    const Buffer memory(gpu().memory.allocator(), 3072 * kMiB);
    const Function function = gpu().functions.find(absl::StrCat(
        "struct Given { alignas(8) float* x; alignas(8) float* y;\n"
        "               alignas(8) float* z; alignas(8) unsigned n; };\n"
        "extern \"C\" __global__ void kernel(const Given a) {\n"
        "const unsigned i = blockIdx.x * 256 + threadIdx.x;\n",
        body, "}\n"));
    const int64_t x = word_of(memory.data());
    return count([&] {
      gpu().stream.submit(
          KernelLaunch{*function,
                       {blocks},
                       {256},
                       {x, x + 1024 * kMiB, x + 2048 * kMiB, 7}});
    });
  }
};

TEST_F(Counting, AKernelsBytesAndInstructionsScaleWithItsGrid) {
  const Counts counts = count_kernel(
      "if (i < 100'000'001) a.y[i] = a.x[i] + 0.1 * (i / a.n);", 390'626);
  EXPECT_EQ(counts.own_bytes, int64_t{8} * 100'000'001);
  EXPECT_EQ(counts.integer_divisions, 100'000'001);
  // Three conversions, a product and a sum.
  EXPECT_EQ(counts.float64_instructions, int64_t{5} * 100'000'001);
  EXPECT_NEAR(counts.instructions / 1e8, 25, 10);
  EXPECT_EQ(counts.library_bytes, 0);
  EXPECT_EQ(counts.plain_launches, 1);
  ASSERT_EQ(counts.launches.size(), 1);
  EXPECT_EQ(counts.launches[0].blocks, 390'626);
  EXPECT_THAT(counts.launches[0].source, testing::HasSubstr("i / a.n"));
}

TEST_F(Counting, BytesThatAreReadAgainCountOnce) {
  // By many blocks.
  EXPECT_EQ(
      count_kernel("a.z[i] = a.x[i] + a.y[i % (1 << 20)];", 65536).own_bytes,
      (64 + 64 + 4) * kMiB);
  // By one block.
  EXPECT_EQ(count_kernel("a.z[i] = a.x[i] + a.x[i ^ 255];", 65536).own_bytes,
            128 * kMiB);
  // Writing them back is more traffic.
  EXPECT_EQ(count_kernel("a.x[i] += 1;", 65536).own_bytes, 128 * kMiB);
}

TEST_F(Counting, ALoopOverTheGridCountsEveryTrip) {
  EXPECT_NEAR(count_kernel("for (unsigned j = i; j < 50'000'000; "
                           "j += 256 * gridDim.x) a.y[j] = a.x[j];",
                           1056)
                  .own_bytes,
              4e8, 2e6);
}

TEST_F(Counting, FindsAFewBlocksThatDoOtherWork) {
  EXPECT_EQ(count_kernel("if (blockIdx.x < 70'001) a.x[i] = 1;\n"
                         "else if (blockIdx.x < 70'004) a.y[i] = a.y[i] + 1;\n"
                         "else a.z[i] = 1;",
                         100'000)
                .own_bytes,
            1024 * (100'000 + 3));
}

TEST_F(Counting, AnOptimizerMovesEachOfItsTensorsOnce) {
  Tensors parameters;
  int64_t elements = 0;
  for (const int64_t size : {40'000'000, 768, 2'359'296, 3072, 589'824, 10}) {
    parameters.push_back(on_gpu({size}).requires_grad_(true));
    parameters.back().sum().backward();
    elements += size;
  }
  optim::Adam adam(parameters);
  auto step = compile([&] { adam.step(); });
  step();
  // It reads the gradient, and updates the parameter and both moments.
  EXPECT_NEAR(count([&] { step(); }).own_bytes, 28 * elements, 1e4);
}

// GPT-2's attention, on views of one projection.
TEST_F(Counting, FusedAttentionMovesNoScoresAndNeedsNoCopies) {
  const Tensor qkv = on_gpu({16, 1024, 3, 12, 64}, DType::kBFloat16);
  Tensors heads = qkv.permute({2, 0, 3, 1, 4}).unbind();
  for (Tensor& x : heads) {
    x = x.detach().requires_grad_();
  }
  const Tensor g = on_gpu({16, 1024, 12, 64}, DType::kBFloat16).transpose(1, 2);
  const Counts counts = count([&] {
    const Tensor y = nn::scaled_dot_product_attention(
        heads[0], heads[1], heads[2], {.is_causal = true});
    grad({y}, heads, {.grad_outputs = {g}});
  });
  // Four tensors like the query forward and eight backward, where the float32
  // sums of its gradient are written and read. So are two floats for each
  // query.
  const int64_t halves = 2 * g.numel(), floats = 4 * g.numel() / 64;
  EXPECT_EQ(counts.library_bytes, (4 + 8 + 2 * 2) * halves + 2 * 2 * floats);
  EXPECT_EQ(counts.own_bytes, 0);
}

TEST_F(Counting, ALibraryMovesEachOperandOnce) {
  for (const int64_t columns : {50257, 50264}) {
    const Buffer out(gpu().memory.allocator(), 2 * 4096 * columns);
    cublasHandle_t handle = gpu().cublas_handle();
    const float one = 1, zero = 0;
    const Counts counts = count([&] {
      libraries().cublas.cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, columns,
                                      4096, 768, &one, out.data(), CUDA_R_16BF,
                                      columns, out.data(), CUDA_R_16BF, 768,
                                      &zero, out.data(), CUDA_R_16BF, columns,
                                      CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    });
    EXPECT_EQ(counts.library_bytes, 2 * (4096 * 768 + (768 + 4096) * columns));
    EXPECT_EQ(counts.own_bytes, 0);
    EXPECT_EQ(counts.misaligned_matmuls, columns == 50257 ? 1 : 0);
  }
  const Tensor images = on_gpu({128, 64, 56, 56});
  const Tensor filters = on_gpu({32, 64, 3, 3});
  nn::conv2d(images, filters);
  EXPECT_EQ(count([&] { nn::conv2d(images, filters); }).library_bytes,
            4 * (images.numel() + filters.numel() + 128 * 32 * 54 * 54));
}

TEST_F(Counting, CopiesAndFillsAreTandemsOwn) {
  const Buffer memory(gpu().memory.allocator(), 100 * kMiB);
  const Counts counts = count([&] {
    gpu().memory.fill(memory.data(), 0, 10 * kMiB);
    gpu().memory.copy(memory.data(), memory.data() + 50 * kMiB, 20 * kMiB);
  });
  EXPECT_EQ(counts.own_bytes, 50 * kMiB);
  EXPECT_EQ(counts.plain_launches, 2);
}

TEST_F(Counting, AGraphsNodesCountAsItsLaunchesWould) {
  const Tensor x = on_gpu({1024, 1024});
  auto step = compile([&](const Tensor& y) { return matmul(x, x).add(y); });
  const Tensor first = on_gpu({1024, 1024}), second = on_gpu({1024, 1024});
  for (int i = 0; i < 4; ++i) {
    step(first);
  }
  const Counts same = count([&] { step(first); });
  EXPECT_EQ(same.graph_launches, 1);
  EXPECT_EQ(same.plain_launches, 0);
  EXPECT_EQ(same.node_updates, 0);
  EXPECT_EQ(same.allocations, 0);
  EXPECT_EQ(same.library_bytes, 12 * kMiB);
  EXPECT_EQ(same.own_bytes, 12 * kMiB);
  EXPECT_EQ(count([&] { step(second); }).node_updates, 1);
}

TEST_F(Counting, TheCardsMemoryIsALimitThatCanMove) {
  EXPECT_EQ(gpu().stream.properties().multiprocessors, 132);
  tandem::cuda::empty_cache();
  const Counts counts = count([&] {
    EXPECT_EQ(on_gpu({15'000, 1'000'000})[0][0].item<float>(), 0);
    tandem::cuda::empty_cache();
  });
  EXPECT_GE(counts.allocations, 1);
  EXPECT_EQ(counts.frees, counts.allocations);
  simulate({.bytes = 59'000'000'000});
  EXPECT_THROW(on_gpu({15'000, 1'000'000}), OutOfMemoryError);
}

}  // namespace
}  // namespace tandem::internal::cuda::emulator
