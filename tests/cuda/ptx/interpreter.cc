#include "tests/cuda/ptx/interpreter.h"

#include <vector>

#include "tensor/fail.h"
#include "tests/cuda/ptx/address_spaces.h"
#include "tests/cuda/ptx/scheduler.h"

namespace tandem::internal::cuda::ptx {
namespace {

int warps_of(const Grid& grid) {
  return (grid.threads.count() + kLanes - 1) / kLanes;
}

void set_coordinates(const Warp& warp, const Grid& grid, int64_t block) {
  Lanes* registers = warp.registers;
  uint32_t x = warp.first_thread % grid.threads.x;
  uint32_t y = warp.first_thread / grid.threads.x;
  for (int lane = 0; lane < kLanes; ++lane) {
    registers[kThreadX][lane] = x;
    registers[kThreadY][lane] = y;
    registers[kLaneNumber][lane] = lane;
    if (++x == grid.threads.x) {
      x = 0;
      ++y;
    }
  }
  registers[kBlockX].fill(block % grid.blocks.x);
  registers[kBlockY].fill(block / grid.blocks.x);
  registers[kBlockSizeX].fill(grid.threads.x);
  registers[kBlockSizeY].fill(grid.threads.y);
  registers[kGridSizeX].fill(grid.blocks.x);
  registers[kGridSizeY].fill(grid.blocks.y);
}

}  // namespace

// Registers start with whatever was there, as a GPU's do. Most of a large
// kernel's are never touched, so clearing them would be most of the work.
Interpreter::Interpreter(Program& program, const Grid& grid,
                         DeviceMemory& device)
    : program_(program),
      grid_(grid),
      memory_(std::make_unique<AddressSpaces>(program, grid, device)),
      constants_(program.constants.size()),
      registers_(std::make_unique_for_overwrite<Lanes[]>(
          size_t{program.registers} * warps_of(grid))) {
  if (std::cmp_greater(grid.threads.count(), program.max_threads)) {
    fail("PTX: a block must be within the kernel's launch bounds");
  }
  for (size_t i = 0; i < constants_.size(); ++i) {
    constants_[i].fill(program.constants[i]);
  }
}

Interpreter::~Interpreter() = default;

InstructionCounts Interpreter::run_block(int64_t block) {
  std::vector<Warp> warps(warps_of(grid_));
  for (int i = 0; i < std::ssize(warps); ++i) {
    warps[i] = {&registers_[size_t{program_.registers} * i], constants_.data(),
                memory_.get(), i * kLanes};
    set_coordinates(warps[i], grid_, block);
  }
  memory_->races().start_block(block);
  try {
    return schedule_block(program_.code, warps, grid_.threads.count());
  } catch (const Error& error) {
    fail("PTX: in block ", block, ", ", error.what());
  }
}

void Interpreter::run_all_blocks() {
  for (int64_t block = grid_.blocks.count() - 1; block >= 0; --block) {
    run_block(block);
  }
}

bool Interpreter::wrote_globals() const { return memory_->wrote_globals(); }

}  // namespace tandem::internal::cuda::ptx
