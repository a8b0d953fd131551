// Each racy kernel here is a correct one less a single line.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "nn/io/test_files.h"
#include "tests/cuda/ptx/test_kernel.h"

namespace tandem::internal::cuda::ptx {
namespace {

// Runs it on blocks of 64 threads, and returns the error, if any.
std::string finding_in(std::string_view body, uint32_t blocks = 1) {
  try {
    run(body, 64, blocks);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

using testing::HasSubstr;

// Some of these would give the right values.
TEST(Races, ABarrierMustSeparateThreadsWhicheverRunsFirst) {
  for (const char* thread : {"0", "1", "63"}) {
    const std::string alone = absl::StrCat("setp.eq.u32 %p0, %thread, ", thread,
                                           "; st.shared.u32 [%cell], 7;"
                                           "bar.sync 0;");
    const std::string write = "@%p0 st.shared.u32 [tile], 1;";
    const std::string read = "ld.shared.u32 %r0, [tile];";
    const std::string overwrite = "@!%p0 st.shared.u32 [tile], 2;";
    for (const auto& [one, other] :
         {std::pair{write, read}, {read, write}, {write, overwrite}}) {
      EXPECT_EQ(finding_in(absl::StrCat(alone, one, "bar.sync 0;", other)), "");
      EXPECT_THAT(finding_in(absl::StrCat(alone, one, other)),
                  HasSubstr("a data race"));
    }
  }
}

TEST(Races, AWarpIsOrderedByItsBarrierButNotByAShuffle) {
  const auto swapping = [](const char* wait, const char* gap) {
    return finding_in(absl::StrCat("st.global.u32 [%own], 1;", wait,
                                   "xor.b64 %d0, %own, ", gap,
                                   "; ld.global.u32 %r0, [%d0];"));
  };
  EXPECT_EQ(swapping("bar.warp.sync -1;", "8"), "");
  EXPECT_THAT(swapping("bar.warp.sync -1;", "256"), HasSubstr("a data race"));
  EXPECT_THAT(swapping("shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1;", "8"),
              HasSubstr("thread 32 reads what thread 33 of block 0 wrote"));
}

TEST(Races, OnlyBytesThatOverlapRace) {
  const auto after_own_words = [](const char* load) {
    return finding_in(
        absl::StrCat("st.global.u32 [%own], 1; @%first ld.global.", load, ";"));
  };
  EXPECT_EQ(after_own_words("u8 %h0, [%out+12]"), "");
  EXPECT_THAT(after_own_words("u8 %h0, [%out+11]"), HasSubstr("a data race"));
  EXPECT_THAT(after_own_words("v2.u64 {%d0, %d1}, [%out]"),
              HasSubstr("a data race"));
}

TEST(Races, SharedMemoryStartsUnwrittenInEachBlock) {
  constexpr char kBody[] = R"(
      sub.u32 %r1, %nctaid.x, 1;
      setp.eq.u32 %p0, %block, %r1;
      @%p0 st.shared.u32 [%cell], 1;
      ld.shared.u32 %r0, [%cell];)";
  EXPECT_EQ(finding_in(kBody), "");
  EXPECT_THAT(finding_in(kBody, 2), HasSubstr("has not written"));
  EXPECT_THAT(finding_in("red.shared.add.u32 [tile], 1;"),
              HasSubstr("has not written"));
}

TEST(Races, BlocksMayShareOnlyReadsAtomicsAndFlags) {
  EXPECT_EQ(finding_in("ld.global.u32 %r0, [%own];", 2), "");
  EXPECT_EQ(finding_in("red.global.add.u32 [%out], 1;", 2), "");
  EXPECT_EQ(finding_in("st.global.u8 [%out], 1;", 2), "");
  for (const char* racy :
       {"bar.sync 0; st.global.u32 [%own], %block; bar.sync 0;",
        "red.global.add.u32 [%own], 1; ld.global.u32 %r0, [%own];",
        "setp.eq.u32 %p0, %block, 0; ld.global.u32 %r0, [%own];"
        "@%p0 st.global.u32 [%own], 1;"}) {
    EXPECT_EQ(finding_in(racy), "");
    EXPECT_THAT(finding_in(racy, 2), HasSubstr("a data race")) << racy;
  }
}

TEST(Races, TheLastBlockNeedsEveryFenceAndBarrier) {
  constexpr char kBody[] = R"(
      mad.wide.u32 %d0, %block, 8, %out;
      setp.eq.u32 %p1, %thread, 40;
      @%p1 st.global.u32 [%d0+8], 1;
      membar.gl; // Release.
      bar.sync 0; // Gather.
      @%first atom.global.inc.u32 %r0, [%out], 2;
      @%first st.shared.u32 [tile], %r0;
      bar.sync 0;
      @%first membar.gl; // Acquire.
      bar.sync 0; // Spread.
      ld.shared.u32 %r0, [tile];
      setp.eq.u32 %p0, %r0, 2;
      @%p0 ld.volatile.global.u32 %r1, [%out+16];
      @%p0 ld.volatile.global.u32 %r1, [%out+24];)";
  EXPECT_EQ(finding_in(kBody, 3), "");
  for (const char* line :
       {"membar.gl; // Release.", "bar.sync 0; // Gather.",
        "@%first membar.gl; // Acquire.", "bar.sync 0; // Spread."}) {
    EXPECT_THAT(finding_in(absl::StrReplaceAll(kBody, {{line, ""}}), 3),
                HasSubstr("what thread 40 of block 1 wrote"))
        << line;
  }
}

TEST(Races, TheNonCoherentCacheIsForWhatStaysUnwritten) {
  const std::string load = "ld.global.nc.u32 %r0, [%own];";
  const std::string store = "st.global.u32 [%own], 1;";
  EXPECT_EQ(finding_in(load + "st.global.u32 [%own+4], 1;"), "");
  EXPECT_THAT(finding_in(store + load), HasSubstr("non-coherent"));
  EXPECT_THAT(finding_in(load + store), HasSubstr("non-coherent"));
}

}  // namespace
}  // namespace tandem::internal::cuda::ptx
