// Single instructions, at the edges that the PTX ISA manual defines.
#include <initializer_list>
#include <utility>

#include "absl/strings/str_cat.h"
#include "nn/io/test_files.h"
#include "tests/cuda/ptx/test_kernel.h"

namespace tandem::internal::cuda::ptx {
namespace {

using Cases = std::initializer_list<std::pair<const char*, uint64_t>>;

// Runs each case on one thread, and then `store`.
void expect_stored(std::string_view store, Cases cases) {
  for (const auto& [code, expected] : cases) {
    EXPECT_EQ(run(absl::StrCat(code, ";", store), 1)[0], expected) << code;
  }
}
void expect_p0(Cases cases) {
  expect_stored("@%p0 st.global.u8 [%out], 1;", cases);
}
void expect_h0(Cases cases) {
  expect_stored("st.global.b16 [%out], %h0;", cases);
}
void expect_r0(Cases cases) {
  expect_stored("st.global.b32 [%out], %r0;", cases);
}
void expect_d0(Cases cases) {
  expect_stored("st.global.b64 [%out], %d0;", cases);
}

TEST(Semantics, IntegerProductsAndQuotients) {
  expect_r0({{"mul.hi.u32 %r0, 0xffffffff, 0xffffffff", 0xfffffffe},
             {"mul.hi.s32 %r0, -1, -1", 0},
             {"mul.hi.s32 %r0, -2, 3", 0xffffffff},
             {"mad.hi.u32 %r0, 0x80000000, 6, 4", 7},
             {"mul.wide.u16 %r0, -1, -1", 0xfffe0001},
             {"div.s32 %r0, -7, 2", 0xfffffffd},
             {"rem.s32 %r0, -7, 2", 0xffffffff},
             {"div.u32 %r0, -7, 2", 0x7ffffffc},
             {"div.s32 %r0, 0x80000000, -1", 0x80000000},
             {"abs.s32 %r0, -5", 5},
             {"min.u32 %r0, -1, 3", 3},
             {"min.s32 %r0, -1, 3", 0xffffffff}});
  expect_d0({{"mul.wide.s32 %d0, -2, 3", -6},
             {"mul.wide.u32 %d0, -2, 3", 0x2fffffffa},
             {"mul.hi.u64 %d0, -1, 16", 15},
             {"mul.hi.s64 %d0, -1, 16", -1}});
}

TEST(Semantics, TheCarryFlagLastsUntilTheNextCc) {
  expect_r0(
      {{"add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0", 6},
       {"add.cc.u32 %r1, -1, 1; addc.u32 %r1, 0, 0; addc.u32 %r0, 5, 0", 6},
       {"add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, 0, 0; addc.u32 %r0, 5, 0", 5},
       {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 1", 3},
       {"sub.cc.u32 %r1, 1, 1; subc.u32 %r0, 5, 1", 4},
       {"mad.lo.cc.u32 %r1, -1, 2, 2; madc.hi.u32 %r0, -1, 2, 10", 12}});
}

TEST(Semantics, ShiftsAndBitFields) {
  expect_r0({{"shl.b32 %r0, 1, 32", 0},
             {"shr.u32 %r0, -1, 33", 0},
             {"shr.s32 %r0, 0x80000000, 99", 0xffffffff},
             {"not.b32 %r1, 0; shr.u32 %r0, %r1, 4", 0x0fffffff},
             {"shf.l.wrap.b32 %r0, 0xa0000000, 1, 36", 0x1a},
             {"shf.r.clamp.b32 %r0, 2, 1, 36", 1},
             {"clz.b32 %r0, 0", 32},
             {"clz.b64 %r0, 1", 63},
             {"popc.b32 %r0, -1", 32},
             {"bfind.u32 %r0, 0", 0xffffffff},
             {"bfind.u32 %r0, -1", 31},
             {"bfind.s32 %r0, -1", 0xffffffff},
             {"bfind.s32 %r0, -9", 3},
             {"bfind.shiftamt.u32 %r0, 8", 28},
             {"bfe.u32 %r0, 0xabcd, 4, 8", 0xbc},
             {"bfe.s32 %r0, 0xabcd, 4, 8", 0xffffffbc},
             {"bfe.s32 %r0, 0x80000000, 28, 8", 0xfffffff8},
             {"bfe.s32 %r0, -1, 4, 0", 0},
             {"bfi.b32 %r0, 0xfff, 0x10001, 4, 8", 0x10ff1},
             {"bfi.b32 %r0, 0xff, 0, 28, 8", 0xf0000000},
             {"prmt.b32 %r0, 0x33221100, 0x77665544, 0x1746", 0x11774466},
             {"prmt.b32 %r0, 0x00007f80, 0, 0x0098", 0x808000ff}});
}

TEST(Semantics, FloatsRoundAsTheyAreTold) {
  // 0f33800000 is 2^-24, half of the last place of 1.
  expect_r0({{"add.rn.f32 %r0, 0f3F800000, 0f33800000", 0x3f800000},
             {"add.rp.f32 %r0, 0f3F800000, 0f33800000", 0x3f800001},
             {"add.rm.f32 %r0, 0fBF800000, 0fB3800000", 0xbf800001},
             {"div.rz.f32 %r0, 0f3F800000, 0f40400000", 0x3eaaaaaa},
             {"div.rn.f32 %r0, 0f3F800000, 0f40400000", 0x3eaaaaab},
             // (1 + 2^-23)^2 - (1 + 2^-22) is 2^-46, if it rounds only once.
             {"fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002", 0x28800000},
             {"mul.f32 %r0, 0f00800000, 0f3F000000", 0x00400000},
             {"mul.ftz.f32 %r0, 0f80800000, 0f3F000000", 0x80000000},
             {"mul.ftz.f32 %r0, 0f00400000, 0f40000000", 0},
             {"add.sat.f32 %r0, 0f3F800000, 0f3F800000", 0x3f800000},
             {"cvt.sat.f32.f32 %r0, 0f7FC00000", 0},
             {"sub.f32 %r0, 0f7F800000, 0f7F800000", 0x7fffffff},
             {"copysign.f32 %r0, 0fBF800000, 0f40000000", 0xc0000000},
             {"ex2.approx.f32 %r0, 0fC3000000", 0x00200000},
             {"ex2.approx.ftz.f32 %r0, 0fC3000000", 0},
             {"div.approx.f32 %r0, 0f7F000000, 0f7F000000", 0}});
  expect_d0(
      {{"rcp.approx.ftz.f64 %d0, 0d4008000000000000", 0x3fd5555500000000}});
}

TEST(Semantics, NansAndZerosInComparisons) {
  expect_r0({{"max.f32 %r0, 0f7FC00000, 0f3F800000", 0x3f800000},
             {"max.NaN.f32 %r0, 0f7FC00000, 0f3F800000", 0x7fffffff},
             {"min.NaN.f32 %r0, 0f40000000, 0f3F800000", 0x3f800000},
             {"max.f32 %r0, 0f80000000, 0f00000000", 0},
             {"min.f32 %r0, 0f00000000, 0f80000000", 0x80000000}});
  expect_p0({{"setp.ne.f32 %p0, 0f7FC00000, 0f00000000", 0},
             {"setp.neu.f32 %p0, 0f7FC00000, 0f00000000", 1},
             {"setp.ltu.f32 %p0, 0f3F800000, 0f00000000", 0},
             {"setp.num.f32 %p0, 0f7F800000, 0f00000000", 1},
             {"setp.eq.f32 %p0, 0f80000000, 0f00000000", 1},
             {"setp.lt.u32 %p0, -1, 0", 0},
             {"setp.lt.s16 %p0, 0xffff, 0", 1},
             {"not.pred %p0, %first", 0}});
}

TEST(Semantics, ConversionsToIntegersClamp) {
  expect_r0({{"cvt.rni.s32.f32 %r0, 0f40200000", 2},  // 2.5
             {"cvt.rzi.s32.f32 %r0, 0fC0200000", 0xfffffffe},
             {"cvt.rmi.s32.f32 %r0, 0fC0200000", 0xfffffffd},
             {"cvt.rpi.f32.f32 %r0, 0f40200000", 0x40400000},
             {"cvt.rzi.s32.f32 %r0, 0f4F000000", 0x7fffffff},
             {"cvt.rzi.u32.f32 %r0, 0fC0200000", 0},
             {"cvt.rzi.s32.f32 %r0, 0f7FC00000", 0},
             {"cvt.rzi.s32.f64 %r0, 0d7FF8000000000000", 0x80000000},
             {"cvt.s32.s8 %r0, 0x180", 0xffffff80},
             {"cvt.rz.f32.u32 %r0, -1", 0x4f7fffff},
             {"cvt.rn.f32.u32 %r0, -1", 0x4f800000}});
  expect_d0({{"cvt.rzi.s64.f32 %d0, 0f7FC00000", uint64_t{1} << 63},
             {"cvt.u64.u32 %d0, -1", 0xffffffff},
             {"cvt.s64.s32 %d0, 0xffffffff", -1}});
}

TEST(Semantics, HalvesRoundTiesToEven) {
  expect_h0({{"cvt.rn.f16.f32 %h0, 0f3F801000", 0x3c00},
             {"cvt.rn.f16.f32 %h0, 0f3F803000", 0x3c02},
             {"cvt.rn.f16.f32 %h0, 0f477FEFFF", 0x7bff},
             {"cvt.rn.f16.f32 %h0, 0f477FF000", 0x7c00},  // 65520
             {"cvt.rn.f16.f32 %h0, 0f33800000", 0x0001},
             {"cvt.rn.f16.f32 %h0, 0fFFC00000", 0x7fff},
             {"cvt.rn.bf16.f32 %h0, 0f3F808000", 0x3f80},
             {"cvt.rn.bf16.f32 %h0, 0f3F818000", 0x3f82},
             {"cvt.rn.bf16.f32 %h0, 0f7F7FFFFF", 0x7f80},
             {"cvt.rn.bf16.f32 %h0, 0f7F800001", 0x7fff}});
  expect_r0({{"cvt.rn.f16x2.f32 %r0, 0f3F800000, 0f40000000", 0x3c004000},
             {"cvt.rn.bf16x2.f32 %r0, 0f3F800000, 0f40000000", 0x3f804000},
             {"cvt.f32.f16 %r0, 0x8001", 0xb3800000},
             {"cvt.f32.bf16 %r0, 0xc001", 0xc0010000}});
}

TEST(Semantics, VectorsStartAtTheLowEnd) {
  expect_d0({{"mov.b64 %d0, {1, -2}", 0xfffffffe00000001},
             {"mov.b64 %d0, {1, 2, 3, 4}", 0x0004000300020001},
             {"st.global.v4.u8 [%out+8], {1, 2, 3, 4}; "
              "ld.global.u64 %d0, [%out+8]",
              0x04030201}});
  expect_r0({{"mov.b64 {_, %r0}, 0x500000007", 5},
             {"{ .reg .b16 low, high; mov.b32 {low, high}, 0x10002; "
              "mov.b32 %r0, {high, low}; } mov.b32 %r1, 0",
              0x20001},
             {"st.shared.u32 [tile], 0x8000ffff; "
              "ld.shared.v2.s16 {%r1, %r0}, [tile]",
              0xffff8000},
             {"st.shared.u32 [tile+4], 9; cvta.shared.u64 %d1, tile; "
              "add.s64 %d1, %d1, 8; ld.u32 %r0, [%d1+-4]",
              9}});
}

TEST(Semantics, AtomicsGiveTheOldValue) {
  EXPECT_EQ(run("atom.global.inc.u32 %r0, [%out], 4;", 7)[0], 2);
  EXPECT_EQ(run("red.global.add.f32 [%out], 0f3F800000;", 32, 2)[0],
            0x42800000);
  // Thread 0 of block 0 comes last.
  EXPECT_EQ(run("mad.lo.u32 %r1, %block, 64, %thread; add.u32 %r1, %r1, 1;"
                "atom.global.exch.b32 %r0, [%out], %r1;",
                64, 2)[0],
            1);
  expect_r0(
      {{"atom.global.cas.b32 %r0, [%out+8], 1, 5; "
        "atom.global.cas.b32 %r0, [%out+8], 0, 6; "
        "atom.global.max.s32 %r0, [%out+8], -1; "
        "atom.global.exch.b32 %r0, [%out+8], 9",
        6}});
}

// Each lane offers its number. A lane whose source is out of range keeps it.
TEST(Semantics, ShufflesStayInTheirSegments) {
  const auto lanes = [](const char* mode, const char* distance_and_segments) {
    std::vector<uint64_t> words =
        run(absl::StrCat("shfl.sync.", mode, ".b32 %thread|%p0, %thread, ",
                         distance_and_segments,
                         ", -1; @!%p0 add.u32 %thread, %thread, 100;"
                         "st.global.u32 [%own], %thread;"),
            32);
    return std::vector(words.begin() + 4, words.begin() + 10);
  };
  using testing::ElementsAre;
  EXPECT_THAT(lanes("bfly", "3, 31"), ElementsAre(7, 6, 5, 4, 11, 10));
  EXPECT_THAT(lanes("up", "5, 0"), ElementsAre(104, 0, 1, 2, 3, 4));
  // 0x18 makes segments of 8 lanes.
  EXPECT_THAT(lanes("up", "1, 0x1800"), ElementsAre(3, 4, 5, 6, 108, 8));
  EXPECT_THAT(lanes("down", "2, 0x181f"), ElementsAre(6, 7, 106, 107, 10, 11));
  EXPECT_THAT(lanes("idx", "9, 0x181f"), ElementsAre(1, 1, 1, 1, 9, 9));
  EXPECT_THAT(lanes("bfly", "8, 0x181f"),
              ElementsAre(104, 105, 106, 107, 0, 1));
}

TEST(Semantics, WhatIsUnknownStopsWithItsText) {
  for (const std::string line :
       {"brev.b32 %r0, %r1", "add.sat.s32 %r0, %r1, 1", "add.s32 %r0, %r1",
        "cvt.rz.f16.f32 %h0, %r0", "add.f16 %h0, %h1, %h2"}) {
    EXPECT_THAT([&] { test_kernel(line + ";"); },
                test::throws_with("unknown instruction: " + line));
  }
  EXPECT_THAT([] { test_kernel("mov.u32 %r0, %clock;"); },
              test::throws_with("'%clock'"));
  EXPECT_THAT([] { test_kernel("mov.u32 %r0 %r1;"); },
              test::throws_with("cannot parse '%r1'", "mov.u32 %r0 %r1;"));
}

}  // namespace
}  // namespace tandem::internal::cuda::ptx
