// What no run of a test's size shows: the width of accesses, and huge loops.
#include "cuda/codegen/print_kernel.h"

#include "gmock/gmock.h"
#include "tensor/ir/kernel_builder.h"

namespace tandem::internal::cuda {
namespace {

using testing::HasSubstr;

OperandType floats(const Layout& layout) {
  return {DType::kFloat32, false, layout};
}

Sweep sweep_of(Op op, const std::vector<OperandType>& inputs,
               const Layout& output) {
  return split_into_sweeps(
             make_kernel({op, DType::kFloat32, {}, inputs, {floats(output)}}))
      .at(0);
}

Sweep add_bias(const Shape& images) {
  return sweep_of(
      Op::kAdd,
      {floats(channels_last(images)), floats(row_major({images[1], 1, 1}))},
      channels_last(images));
}

std::string source_of(const Sweep& sweep) {
  return print_kernel(sweep, Tiling(sweep.kernel, widest(sweep), 132), 3)
      .source;
}

TEST(PrintKernel, MovesSixteenBytesWhereTheRowsAllow) {
  const Sweep sweep = add_bias({8, 64, 7, 7});
  EXPECT_THAT(source_of(sweep), HasSubstr("kWidth = 4"));
  EXPECT_THAT(source_of(sweep), HasSubstr("x0 = load<kWidth>(a.in0 + at0);"));
  EXPECT_EQ(widest(add_bias({8, 66, 7, 7})), 1);

  alignas(16) float memory[8];
  EXPECT_TRUE(
      is_aligned(sweep, 4, std::array<void*, 3>{memory, memory + 4, memory}));
  EXPECT_FALSE(
      is_aligned(sweep, 4, std::array<void*, 3>{memory, memory + 2, memory}));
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
    const Sweep sweep = sweep_of(result == huge ? Op::kExp : Op::kSum,
                                 {floats(row_major(huge))}, row_major(result));
    const Tiling tiling(sweep.kernel, 1, 132);
    EXPECT_THAT(source_of(sweep), HasSubstr("using Index = Int64;"));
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
