// What no run of a test's size shows: the width of accesses, and huge loops.
#include "cuda/codegen/print_kernel.h"

#include <bit>
#include <random>

#include "cuda/device/sources.h"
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
  return print_kernel(sweep, Tiling(sweep.kernel, choose_lanes(sweep), 132), 3)
      .source;
}

TEST(PrintKernel, MovesSixteenBytesWhereTheRowsAllow) {
  const Sweep sweep = add_bias({8, 64, 7, 7});
  EXPECT_THAT(source_of(sweep), HasSubstr("kWidth = 4"));
  EXPECT_THAT(source_of(sweep), HasSubstr("x0 = load<kWidth>(a.in0 + at0);"));
  EXPECT_EQ(choose_lanes(add_bias({8, 6, 7, 7})).width, 2);
  EXPECT_EQ(choose_lanes(add_bias({8, 3, 7, 7})).width, 1);

  alignas(16) float memory[8];
  EXPECT_TRUE(suit_addresses(sweep, {4},
                             std::array<void*, 3>{memory, memory + 4, memory}));
  EXPECT_FALSE(suit_addresses(
      sweep, {4}, std::array<void*, 3>{memory, memory + 2, memory}));
}

TEST(PrintKernel, MovesSixteenBytesInEveryTypeAndAtAnyLength) {
  for (const DType dtype :
       {DType::kBool, DType::kBFloat16, DType::kFloat32, DType::kInt64}) {
    for (const int64_t length : {4096, 50257}) {
      const OperandType type{dtype, false, row_major({length})};
      const Sweep sweep = split_into_sweeps(
          make_kernel({Op::kCopy, dtype, {}, {type}, {type}}))[0];
      for (const bool are_aligned : {true, false}) {
        const auto [width, ragged] = choose_lanes(sweep, are_aligned);
        EXPECT_EQ(width * size_of(dtype), 16) << dtype << " " << length;
        EXPECT_EQ(ragged, length % 2 == 1 || !are_aligned);
      }
    }
  }
}

TEST(PrintKernel, ADivisorsWordDividesExactly) {
  std::mt19937 rng(0);
  for (int trial = 0; trial < 20000; ++trial) {
    const int64_t d = 1 + (rng() % INT32_MAX >> trial % 30);
    const uint64_t magic = static_cast<uint64_t>(divisor_word(d)) >> 32;
    const int64_t multiple = rng() % INT32_MAX / d * d;
    for (const uint64_t n :
         {int64_t{0}, d - 1, multiple, std::max<int64_t>(multiple - 1, 0),
          int64_t{INT32_MAX}}) {
      ASSERT_EQ((n + (n * magic >> 32)) >> std::bit_width<uint64_t>(d - 1),
                n / d);
    }
  }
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
    const Tiling tiling(sweep.kernel, {}, 132);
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
