#include "nn/io/dlpack.h"

#include <dlpack/dlpack.h>

#include <vector>

#include "tests/ops/expect.h"

namespace tandem::test {
namespace {

// Another library's 2 by 2 matrix, column-major, after one unused element.
struct Foreign {
  std::vector<float> values{-1, 1, 2, 3, 4};
  int64_t shape[2] = {2, 2};
  int64_t strides[2] = {1, 2};
  int deletions = 0;
  DLManagedTensorVersioned managed{
      .version = {1, 0},
      .manager_ctx = this,
      .deleter =
          [](DLManagedTensorVersioned* self) {
            ++static_cast<Foreign*>(self->manager_ctx)->deletions;
          },
      .dl_tensor = {
          values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, strides, 4}};
};

TEST(DLPack, AnImportSharesMemoryUntilItsLastViewDies) {
  Foreign foreign;
  Tensor row = from_dlpack(&foreign.managed)[0];
  foreign.values[3] = 30;
  EXPECT_TRUE(holds(row, {1, 30}));
  row.mul_(2);
  EXPECT_EQ(foreign.values, std::vector<float>({-1, 2, 2, 60, 4}));
  EXPECT_EQ(foreign.deletions, 0);
  row = Tensor();
  EXPECT_EQ(foreign.deletions, 1);
}

TEST(DLPack, AnExportDescribesTheViewAndKeepsItAlive) {
  DLManagedTensor* managed =
      to_dlpack(arange(6).reshape({2, 3}).narrow(1, 1, 2));
  const DLTensor& view = managed->dl_tensor;
  EXPECT_EQ(Shape(view.shape, view.shape + view.ndim), Shape({2, 2}));
  EXPECT_EQ(Shape(view.strides, view.strides + view.ndim), Shape({3, 1}));
  EXPECT_EQ(view.dtype.code, kDLInt);
  EXPECT_EQ(view.dtype.bits, 64);
  EXPECT_EQ(view.device.device_type, kDLCPU);
  EXPECT_EQ(static_cast<int64_t*>(view.data)[4], 5);
  managed->deleter(managed);
}

TEST(DLPack, CompiledWritesReachSharedMemory) {
  Foreign foreign;
  compile([&] {
    const Tensor x = from_dlpack(&foreign.managed);
    x.add_(x.sum());
    x[1].zero_();
  })();
  EXPECT_EQ(foreign.values, std::vector<float>({-1, 11, 0, 13, 0}));
  EXPECT_EQ(foreign.deletions, 1);

  const Tensor weight = ones({2}, {.requires_grad = true});
  DLManagedTensorVersioned* managed = to_dlpack_versioned(weight);
  optim::SGD sgd({weight}, {.lr = 0.25});
  weight.set_grad(ones({2}));
  sgd.step();
  sgd.step();
  EXPECT_EQ(static_cast<float*>(managed->dl_tensor.data)[1], 0.5);
  managed->deleter(managed);
}

TEST(DLPack, OverlappingImportsSeeEachOtherInsideACompiledCall) {
  Foreign foreign;
  const Tensor sums = compile([&] {
    const Tensor x = from_dlpack(&foreign.managed);
    const Tensor y = from_dlpack(&foreign.managed);
    const Tensor before = y.sum();
    x[0].add_(10);
    y[1].add_(100);
    return stack({before, y.sum()});
  })();
  EXPECT_TRUE(holds(sums, {10, 230}));
  EXPECT_EQ(foreign.values, std::vector<float>({-1, 11, 102, 13, 104}));
}

TEST(DLPack, ACompiledCallDoesNotReuseSharedMemory) {
  Foreign foreign;
  const Tensor doubled =
      compile([&] { return from_dlpack(&foreign.managed) * 2; })();
  EXPECT_TRUE(holds(doubled, {2, 6, 4, 8}));
  EXPECT_EQ(foreign.values, std::vector<float>({-1, 1, 2, 3, 4}));
}

TEST(DLPack, ARoundTripAliasesInsideACompiledCall) {
  const Tensor seen = compile([] {
    const Tensor x = full({2}, 3.0, {DType::kBFloat16});
    from_dlpack(to_dlpack(x)).fill_(5);
    return x.to(DType::kFloat32);
  })();
  EXPECT_TRUE(holds(seen, {5, 5}));
}

TEST(DLPack, ARefusedImportStaysTheCallers) {
  const auto expect = [](const char* cause, void (*spoil)(Foreign&)) {
    Foreign foreign;
    spoil(foreign);
    EXPECT_TRUE(fails_with(cause, [&] { from_dlpack(&foreign.managed); }));
    EXPECT_EQ(foreign.deletions, 0);
  };
  expect("negative, overlap", [](Foreign& f) { f.strides[0] = -1; });
  expect("negative, overlap", [](Foreign& f) { f.strides[1] = 1; });
  expect("not aligned",
         [](Foreign& f) { f.managed.dl_tensor.byte_offset = 1; });
  expect("code 5",
         [](Foreign& f) { f.managed.dl_tensor.dtype.code = kDLComplex; });
  expect("read-only",
         [](Foreign& f) { f.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY; });
  expect("version 2", [](Foreign& f) { f.managed.version.major = 2; });
}

}  // namespace
}  // namespace tandem::test
