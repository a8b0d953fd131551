// The memory of one launch. Every access is checked here: for its alignment,
// its bounds and its state space, and then for races.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tests/cuda/ptx/interpreter.h"
#include "tests/cuda/ptx/program.h"
#include "tests/cuda/ptx/races.h"

namespace tandem::internal::cuda::ptx {

class AddressSpaces {
 public:
  AddressSpaces(Program& program, const Grid& grid, DeviceMemory& device);

  // These three throw an Error for a bad access.
  const std::byte* load(Request request, bool is_noncoherent);
  void store(Request request, const void* from);
  std::byte* update(Request request);  // For an atomic to read and write.

  RaceDetector& races() { return races_; }
  bool wrote_globals() const { return wrote_globals_; }

 private:
  // Returns the host's copy of the bytes, and replaces a generic space in
  // `request` with the one that the address is in.
  std::byte* locate(Request& request, bool writes);
  std::byte* locate_in_variable(Request& request, bool writes);
  bool can_race(const Request& request) const;

  Program& program_;
  DeviceMemory& device_;
  // By variable, for those that last no longer than the launch. A local one has
  // a copy for each thread.
  std::vector<std::vector<std::byte>> storage_;
  RaceDetector races_;
  bool detects_races_;
  bool wrote_globals_ = false;
};

}  // namespace tandem::internal::cuda::ptx
