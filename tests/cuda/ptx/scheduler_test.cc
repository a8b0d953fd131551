// Branches, calls and barriers, and the limits of memory.
#include "absl/strings/str_cat.h"
#include "nn/io/test_files.h"
#include "tests/cuda/ptx/test_kernel.h"

namespace tandem::internal::cuda::ptx {
namespace {

// The odd lanes' detour lies after the shuffle, so the even lanes have to wait.
TEST(Scheduler, LanesThatPartMeetAgainAtAShuffle) {
  const std::vector<uint64_t> words = run(R"(
      mov.u32 %r0, 0;
      mov.u32 %r1, %thread;
    loop:
      add.u32 %r0, %r0, %r1;
      sub.s32 %r1, %r1, 1;
      setp.gt.s32 %p0, %r1, 0;
      @%p0 bra loop;
      and.b32 %r2, %thread, 1;
    cases: .branchtargets meet, detour;
      brx.idx %r2, cases;
    meet:
      shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1;
      st.global.u32 [%own], %r0;
      ret;
    detour:
      add.u32 %r0, %r0, 10000;
      bra.uni meet;)",
                                          64);
  for (uint64_t thread = 0; thread < 64; ++thread) {
    const uint64_t other = thread ^ 1;
    EXPECT_EQ(words[thread], other * (other + 1) / 2 + other % 2 * 10000);
  }
}

TEST(Scheduler, EachThreadHasItsOwnCallsAndLocals) {
  constexpr char kCall[] = R"({
      .param .b32 argument;
      .param .b32 result;
      st.param.b32 [argument], %r0;
      call.uni (result), halve_or_look_up, (argument);
      ld.param.b32 %r0, [result];
    })";
  const std::vector<uint64_t> words = run(
      absl::StrCat(".local .align 4 .b8 kept[4]; st.local.u32 [kept], %thread;"
                   "mov.u32 %r0, %thread;",
                   kCall, kCall,
                   "ld.local.u32 %r1, [kept];"
                   "st.global.v2.u32 [%own], {%r0, %r1};"),
      35, 1, R"(
      .global .align 4 .b8 table[8] = {1, 0, 0, 0, 40};
      .func (.param .b32 out) halve_or_look_up(.param .b32 in) {
        .reg .pred %p<1>;
        .reg .b32 %r<1>;
        ld.param.u32 %r0, [in];
        setp.eq.u32 %p0, %r0, 0;
        @%p0 bra zero;
        shr.u32 %r0, %r0, 1;
        st.param.b32 [out], %r0;
        ret;
      zero:
        ld.global.nc.u32 %r0, [table+4];
        st.param.b32 [out], %r0;
        ret;
      })");
  EXPECT_EQ(words[0], 20);
  EXPECT_EQ(words[1], uint64_t{1} << 32 | 40);
  EXPECT_EQ(words[34], uint64_t{34} << 32 | 8);
  EXPECT_EQ(words[35], 0);
}

void expect_fault(std::string_view body, std::string_view message) {
  EXPECT_THAT([&] { run(body, 64); }, test::throws_with(std::string(message)))
      << body;
}

TEST(Scheduler, AllThreadsMustComeToTheSameBarrier) {
  expect_fault("@!%first bar.sync 0;", "must reach a barrier");
  expect_fault("@%first bar.sync 0; @!%first bar.sync 0;", "the same one");
  expect_fault("setp.lt.u32 %p0, %thread, 32; @%p0 ret; bar.sync 0;",
               "must reach a barrier");
}

TEST(Scheduler, AShuffleNeedsExactlyTheLanesOfItsMask) {
  const auto on_16_lanes = [](const char* gap_and_mask) {
    return absl::StrCat(
        "setp.lt.u32 %p0, %thread, 16; @%p0 shfl.sync.bfly.b32 %r0, %thread, ",
        gap_and_mask, "; @%p0 st.global.u32 [%own], %r0;");
  };
  EXPECT_EQ(run(on_16_lanes("8, 31, 0xffff"), 64)[1], 9);
  expect_fault(on_16_lanes("8, 31, -1"), "must take part");
  expect_fault(on_16_lanes("1, 31, 0xff"), "the mask of its own");
  expect_fault(on_16_lanes("16, 31, 0xffff"), "lane 0 reads lane 16");
}

TEST(Scheduler, CountsEachThreadsInstructions) {
  Program program = test_kernel(R"(
      @%first bra skip;
      cvt.rn.f64.u32 %d0, %thread;
      mov.f64 %d1, %d0;
      rem.u32 %r0, %thread, 3;
      div.rn.f32 %r0, %r0, %r0;
    skip:)");
  TestMemory memory;
  const InstructionCounts counts =
      Interpreter(program, test_grid(40), memory).run_block(0);
  EXPECT_EQ(counts.all, 40 * 8 + 39 * 4);  // Six set up, and one returns.
  EXPECT_EQ(counts.float64, 39);
  EXPECT_EQ(counts.integer_divisions, 39);
}

TEST(AddressSpaces, AnAccessMustBeAlignedAndInBounds) {
  expect_fault("st.global.u64 [%own+520], 0;",
               "block 0, at `st.global.u64 [%own+520], 0`");
  expect_fault("st.global.u64 [%own+520], 0;", "thread 63 is out of bounds");
  expect_fault("st.shared.u32 [%cell+4], 0;", "thread 63 is out of bounds");
  expect_fault("st.shared.u32 [%cell+-4], 0;", "thread 0 is out of bounds");
  expect_fault("ld.param.u64 %d0, [given+8];", "out of bounds");
  expect_fault("ld.global.u32 %r0, [0];", "out of bounds");
  expect_fault("st.global.u32 [tile], 0;", "of its state space");
  expect_fault("st.u32 [given], 0;", "must not be written");
  expect_fault("ld.global.v2.u64 {%d0, %d1}, [%out+8];", "must be aligned");
  // `tile` is declared with an alignment of 4.
  expect_fault("st.shared.u64 [tile], 0;", "must be aligned");
}

TEST(AddressSpaces, AKernelMustBeWithinItsLimits) {
  EXPECT_NO_THROW(run(".shared .b8 more[48896];", 128));
  expect_fault(".shared .b8 more[48897];", "48 KiB");
  EXPECT_THAT([] { run("", 129); }, test::throws_with("launch bounds"));
}

}  // namespace
}  // namespace tandem::internal::cuda::ptx
