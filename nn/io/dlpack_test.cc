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
}

TEST(DLPack, AnotherMajorVersionIsRefusedAndDeleted) {
  Foreign foreign;
  foreign.managed.version.major = 2;
  EXPECT_TRUE(fails_with("version 2", [&] { from_dlpack(&foreign.managed); }));
  EXPECT_EQ(foreign.deletions, 1);
}

TEST(DLPack, AnEmptyExportHasNoData) {
  DLManagedTensor* managed = to_dlpack(ones({3}).narrow(0, 1, 0));
  EXPECT_EQ(managed->dl_tensor.data, nullptr);
  EXPECT_EQ(from_dlpack(managed).shape(), Shape({0}));
}

Tensor import_vector(void* data, int64_t size, DLDataType type) {
  auto* managed = new DLManagedTensor{
      .dl_tensor = {data, {kDLCPU, 0}, 1, type, &size},
      .deleter = [](DLManagedTensor* self) { delete self; }};
  return from_dlpack(managed);
}

// Each is a[1:] written from a[:-1], which is read first.
TEST(DLPack, AWriteReadsAnOverlappingImportFirst) {
  constexpr int64_t kSize = 2000;
  const auto expect = [](void (*write)(const Tensor&, const Tensor&),
                         const Tensor& expected) {
    for (bool compiled : {false, true}) {
      std::vector<float> a = arange(kSize + 1).to_vector<float>();
      const Tensor to = import_vector(&a[1], kSize, {kDLFloat, 32, 1});
      const Tensor from = import_vector(a.data(), kSize, {kDLFloat, 32, 1});
      compiled ? compile(write)(to, from) : write(to, from);
      EXPECT_TRUE(holds(to, expected.to_vector<double>())) << compiled;
    }
  };
  using T = const Tensor&;
  expect([](T to, T from) { to.add_(from); }, arange(kSize) * 2 + 1);
  expect([](T to, T from) { to.copy_(from); }, arange(kSize));
  expect([](T to, T from) { to.index_put_({arange(kSize)}, from); },
         arange(kSize));
}

TEST(DLPack, AnyByteButZeroIsTrue) {
  std::vector<uint8_t> bytes{0, 255, 0, 1};
  const Tensor mask = import_vector(bytes.data(), 4, {kDLBool, 8, 1});
  bytes[2] = 2;
  const auto uses = [&] {
    return cat({mask.sum().flatten(), mask.narrow(0, 1, 2) * 3,
                mask == ones({4}, {DType::kBool}), mask.logical_not(),
                mask.index_select(0, arange(3))});
  };
  const std::vector<double> expected{3, 3, 3, 0, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1};
  EXPECT_TRUE(holds(uses(), expected));
  EXPECT_TRUE(holds(compile(uses)(), expected));
  EXPECT_TRUE(holds(arange(4)[mask], {1, 2, 3}));
  EXPECT_EQ(mask.to_vector<uint8_t>(), std::vector<uint8_t>({0, 1, 1, 1}));
  mask[0].fill_(true);
  EXPECT_EQ(bytes, std::vector<uint8_t>({1, 255, 2, 1}));
}

TEST(DLPack, AnImportOfAnExportsMemoryAliasesItInsideACompiledCall) {
  const Tensor w = ones({4});
  DLManagedTensor* exported = to_dlpack(w);
  const Tensor alias =
      import_vector(exported->dl_tensor.data, 4, {kDLFloat, 32, 1});
  const auto f = [&] {
    const Tensor before = alias * 2;
    w.add_(1);
    return before + alias;
  };
  EXPECT_TRUE(holds(compile(f)(), {4, 4, 4, 4}));
  exported->deleter(exported);
}

}  // namespace
}  // namespace tandem::test
