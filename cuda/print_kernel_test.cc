// What no run of a test's size shows: the width of accesses, and huge loops.
#include "cuda/print_kernel.h"

#include "gmock/gmock.h"
#include "tensor/ir/kernel_builder.h"

namespace tandem::internal::cuda {
namespace {

using testing::HasSubstr;

Operand floats(const Layout& layout) {
  return {DType::kFloat32, false, layout};
}

Pass pass_of(Op op, const std::vector<Operand>& inputs, const Layout& output) {
  return split_into_passes(
             make_kernel({op, DType::kFloat32, {}, inputs, floats(output)}))
      .at(0);
}

Pass add_bias(const Shape& images) {
  return pass_of(
      Op::kAdd,
      {floats(channels_last(images)), floats(row_major({images[1], 1, 1}))},
      channels_last(images));
}

std::string source_of(const Pass& pass) {
  return print_kernel(pass, Tiling(pass.kernel, widest(pass), 132), 3).source;
}

TEST(PrintKernel, MovesSixteenBytesWhereTheRowsAllow) {
  const Pass pass = add_bias({8, 64, 7, 7});
  EXPECT_THAT(source_of(pass), HasSubstr("kWidth = 4"));
  EXPECT_THAT(source_of(pass), HasSubstr("x0 = load<kWidth>(a.in0 + at0);"));
  EXPECT_EQ(widest(add_bias({8, 66, 7, 7})), 1);

  alignas(16) float memory[8];
  EXPECT_TRUE(
      is_aligned(pass, 4, std::array<void*, 3>{memory, memory + 4, memory}));
  EXPECT_FALSE(
      is_aligned(pass, 4, std::array<void*, 3>{memory, memory + 2, memory}));
}

TEST(PrintKernel, SizesAreNotInTheSource) {
  EXPECT_EQ(source_of(add_bias({8, 64, 7, 7})),
            source_of(add_bias({5, 32, 28, 28})));
}

TEST(PrintKernel, HugeLoopsGetWideIndicesAndAGridWithinTheLimits) {
  const Shape huge{1 << 16, 1 << 18};
  EXPECT_THAT(source_of(add_bias({8, 64, 7, 7})),
              HasSubstr("using Index = int;"));
  for (const Shape& result :
       {huge, Shape{1, 1}, Shape{huge[0], 1}, Shape{1, huge[1]}}) {
    const Pass pass = pass_of(result == huge ? Op::kExp : Op::kSum,
                              {floats(row_major(huge))}, row_major(result));
    const Tiling tiling(pass.kernel, 1, 132);
    EXPECT_THAT(source_of(pass), HasSubstr("using Index = Int64;"));
    EXPECT_GE(int64_t{tiling.grid.x} *
                  (tiling.along_rows ? tiling.block.y : tiling.block.x),
              numel(result));
    EXPECT_GE(int64_t{tiling.grid.x} * tiling.grid.y, 132)
        << "multiprocessors would idle";
    EXPECT_LE(tiling.grid.y, 65535);
  }
}

}  // namespace
}  // namespace tandem::internal::cuda
