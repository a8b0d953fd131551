// The libraries, the device, copies, and the rules for mixing devices.
#include <iostream>

#include "cuda/api/cublas.h"
#include "cuda/api/cudnn.h"
#include "cuda/runtime/functions.h"
#include "nn/io/test_files.h"
#include "tests/cuda/checks/device.h"

namespace tandem::test {
namespace {

using Smoke = OnGpu;

TEST_F(Smoke, LibrariesLoad) {
  const auto& [driver, nvrtc, cublas, cudnn] = gpu().libraries;
  const auto& [name, architecture, multiprocessors, memory] =
      gpu().stream.properties();
  const auto file = [](auto* function) {
    return internal::cuda::file_of(reinterpret_cast<const void*>(function));
  };
  const auto lock = gpu().stream.lock();
  int driver_version = 0;
  int cublas_version = 0;
  TANDEM_CALL(driver, cuDriverGetVersion, &driver_version);
  TANDEM_CALL(cublas, cublasGetVersion, gpu().cublas_handle(), &cublas_version);
  std::cout << "Device: " << name << ", sm_" << architecture << ", "
            << multiprocessors << " multiprocessors, " << (memory >> 20)
            << " MiB\n"
            << "Driver " << driver_version << ": " << file(driver.cuInit)
            << '\n'
            << "NVRTC " << nvrtc_version(nvrtc) << ": "
            << file(nvrtc.nvrtcVersion) << '\n'
            << "cuBLAS " << cublas_version << ": " << file(cublas.cublasCreate)
            << '\n'
            << "cuDNN " << cudnn.cudnnGetVersion() << ": "
            << file(cudnn.cudnnCreate) << '\n';
  EXPECT_NE(gpu().cudnn_handle(), nullptr);
  EXPECT_EQ(Device::best(), kGpu);
}

TEST_F(Smoke, OneKernel) {
  const Tensor x = tensor({1, 2, 3}, {3}, {.device = kGpu});
  EXPECT_EQ((x * 2).to_vector<float>(), std::vector<float>({2, 4, 6}));
}

// Together they are larger than all the pinned memory, which is reused.
TEST_F(Smoke, UploadsArriveThoughTheHostRunsAhead) {
  const Tensor base = arange(700'001);
  Tensors uploaded;
  for (int i = 0; i < 40; ++i) {
    uploaded.push_back((base + i).to(kGpu));
  }
  for (int i = 0; i < 40; ++i) {
    ASSERT_TRUE(uploaded[i].to_vector<int64_t>() ==
                (base + i).to_vector<int64_t>())
        << i;
  }
}

// The destinations are still in use by queued work, and the source changes.
TEST_F(Smoke, PinnedUploadsArriveInTheStreamsOrder) {
  const Tensor base = arange(600'001);
  const Tensor pinned = base.pin_memory();
  EXPECT_TRUE(pinned.is_pinned());
  EXPECT_FALSE(base.is_pinned());
  EXPECT_TRUE(pinned.pin_memory().is_same(pinned));
  Tensors ends;
  for (int i = 0; i < 40; ++i) {
    ends.push_back(pinned.to(kGpu).slice(0, 0, 600'001, 100'000).clone());
    pinned.add_(1);
  }
  for (int i = 0; i < 40; ++i) {
    EXPECT_TRUE(agree(ends[i], arange(7) * 100'000 + i)) << i;
  }
  EXPECT_THAT([&] { ends[0].pin_memory(); }, throws_with("pin_memory", "cuda"));
}

TEST_F(Smoke, ALoadersWorkersPinItsBatches) {
  data::DataLoader loader(
      8, [](int64_t i) { return Tensors{full({3}, i)}; },
      {.batch_size = 4, .num_workers = 2, .pin_memory = true});
  int64_t first = 0;
  for (const Tensors& batch : loader) {
    EXPECT_TRUE(batch[0].is_pinned());
    EXPECT_TRUE(agree(batch[0].to(kGpu).select(1, 2), arange(4) + first));
    first += 4;
  }
  EXPECT_EQ(first, 8);
}

TEST_F(Smoke, AModuleMovesWithItsLayoutAndGradientsComeBack) {
  nn::Conv2d conv(3, 4, 3);
  const Tensor x = randn({2, 3, 5, 6}, {.requires_grad = true});
  const Tensor expected = grad({conv(x).sum()}, {x})[0];
  const Shape strides = conv.weight.strides();
  conv.to(kGpu);
  EXPECT_EQ(conv.weight.strides(), strides);
  conv(x.to(kGpu)).sum().backward();
  EXPECT_EQ(x.grad().device(), Device::cpu());
  EXPECT_TRUE(agree(x.grad(), expected));
}

TEST_F(Smoke, OnlyA0dTensorMayComeFromTheCpu) {
  const auto mix = [](const Tensor& a, const Tensor& b) {
    return (a * b).add_(b);
  };
  const Tensor x = tensor({1, 2}, {2}, {.device = kGpu});
  const Tensor number = full({}, 3.0, {.requires_grad = true});
  const auto check = [&](auto f) {
    EXPECT_THAT([&] { f(x, ones({2})); },
                throws_with("mul", "different devices", "cpu", "cuda:0"));
    EXPECT_TRUE(agree(f(x, number), tensor({6, 9}, {2})));
    EXPECT_TRUE(agree(grad({f(x, number).sum()}, {number})[0], full({}, 5.0)));
  };
  check(mix);
  check(compile(mix));
  EXPECT_THAT([&] { matmul(x, ones({2})); }, throws_with("different devices"));
  EXPECT_THAT([] { zeros({1}, {.device = Device::cuda(1000)}); },
              throws_with("cuda:1000 is not available"));
}

TEST_F(Smoke, EveryGpuComputes) {
  for (int i = 0; i < cuda::device_count(); ++i) {
    const Tensor x = ones({2, 2}, {.device = kGpu}).to(Device::cuda(i));
    EXPECT_TRUE(agree((matmul(x, x) + 1).to(kGpu), full({2, 2}, 3.0)));
  }
}

TEST_F(Smoke, LabelsMayStayOnTheCpu) {
  const Tensor logits = randn({2, 3});
  EXPECT_TRUE(agree(nn::cross_entropy(logits.to(kGpu), arange(2)),
                    nn::cross_entropy(logits, arange(2))));
}

TEST_F(Smoke, EmptyingTheCacheSparesLiveTensors) {
  ASSERT_TRUE(cuda::is_available());
  const Tensor kept = ones({1000}, {.device = kGpu}) * 2;
  cuda::empty_cache();
  EXPECT_TRUE(agree(kept + ones_like(kept), full({1000}, 3.0)));
}

TEST_F(Smoke, FreedMemoryStaysReservedUntilTheCacheIsEmptied) {
  constexpr int64_t kBytes = 64 << 20;
  cuda::empty_cache();
  const int64_t before = cuda::memory_reserved();
  empty({kBytes}, {DType::kUInt8, kGpu});
  const auto [free, total] = cuda::mem_get_info();
  EXPECT_GE(cuda::memory_reserved(), before + kBytes);
  EXPECT_GT(free, 0);
  EXPECT_LE(free + cuda::memory_reserved(), total);
  cuda::empty_cache();
  EXPECT_EQ(cuda::memory_reserved(), before);
  const auto [major, minor] = cuda::get_device_capability();
  EXPECT_EQ(major * 10 + minor, gpu().stream.properties().architecture);
}

TEST_F(Smoke, ABadLabelRaisesAndTheProgramGoesOn) {
  const Tensor logits = zeros({2, 3}, {.device = kGpu});
  const auto loss = [&](int shift) {
    return nn::cross_entropy(logits, arange(2, {.device = kGpu}) + shift);
  };
  auto compiled = compile(loss);
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT([&] { loss(2); }, throws_with("label 3"));
    EXPECT_THAT([&] { compiled(2); }, throws_with("label 3"));
    EXPECT_TRUE(agree(compiled(1), full({}, 3.0).log()));
  }
}

}  // namespace
}  // namespace tandem::test
