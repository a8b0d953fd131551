// Runs a few lines of PTX as a kernel.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/substitute.h"
#include "tests/cuda/ptx/decoder.h"
#include "tests/cuda/ptx/interpreter.h"

namespace tandem::internal::cuda::ptx {

// One allocation of 128 words, which start as zeros.
struct TestMemory final : DeviceMemory {
  static constexpr uint64_t kStart = uint64_t{1} << 40;

  std::byte* find(uint64_t address, size_t bytes, bool /*writes*/) override {
    const auto all = std::as_writable_bytes(std::span(words));
    return address >= kStart && address + bytes <= kStart + all.size()
               ? &all[address - kStart]
               : nullptr;
  }

  std::vector<uint64_t> words = std::vector<uint64_t>(128);
};

// `body` may use the registers %p0-3, %h0-3, %r0-3 and %d0-3, of 1, 16, 32 and
// 64 bits, and `tile`, a shared array of 64 ints. These are set:
//   %thread, %block  Its coordinates.
//   %first           Whether it is thread 0.
//   %out             The address of the memory's first word.
//   %own             That of the word whose number is the thread's.
//   %cell            That of the element of `tile` whose number is.
// `outside` comes before the kernel.
inline Program test_kernel(std::string_view body,
                           std::string_view outside = "") {
  const std::string text = absl::Substitute(R"(
    .version 9.0
    .target sm_90
    .address_size 64
    $1
    .visible .entry kernel(.param .align 8 .b8 given[8]) .maxntid 128, 1, 1 {
      .reg .pred %p<4>, %first;
      .reg .b16 %h<4>;
      .reg .b32 %r<4>, %thread, %block, %cell;
      .reg .b64 %d<4>, %out, %own;
      .shared .align 4 .b8 tile[256];
      ld.param.u64 %out, [given];
      mov.u32 %thread, %tid.x;
      mov.u32 %block, %ctaid.x;
      setp.eq.u32 %first, %thread, 0;
      mad.wide.u32 %own, %thread, 8, %out;
      mad.lo.u32 %cell, %thread, 4, tile;
      $0
      ret;
    })",
                                            body, outside);
  return decode(parse(text), "kernel");
}

inline Grid test_grid(uint32_t threads, uint32_t blocks = 1) {
  return {
      {blocks}, {threads}, std::as_bytes(std::span(&TestMemory::kStart, 1))};
}

// Returns the memory's words.
inline std::vector<uint64_t> run(std::string_view body, uint32_t threads,
                                 uint32_t blocks = 1,
                                 std::string_view outside = "") {
  Program program = test_kernel(body, outside);
  TestMemory memory;
  Interpreter(program, test_grid(threads, blocks), memory).run_all_blocks();
  return memory.words;
}

}  // namespace tandem::internal::cuda::ptx
