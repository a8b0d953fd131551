#include "tests/cuda/ptx/address_spaces.h"

#include <cstring>

#include "tensor/fail.h"

namespace tandem::internal::cuda::ptx {

AddressSpaces::AddressSpaces(Program& program, const Grid& grid,
                             DeviceMemory& device)
    : program_(program),
      device_(device),
      races_(grid.threads.count()),
      detects_races_(!grid.is_dry_run) {
  storage_.reserve(program.variables.size());
  for (const auto& [space, address, bytes] : program.variables) {
    const size_t copies = space == Space::kLocal ? grid.threads.count() : 1;
    if (space == Space::kParam) {
      if (grid.arguments.size() != bytes.size()) {
        fail("PTX: the kernel takes ", bytes.size(),
             " bytes of arguments, but was given ", grid.arguments.size());
      }
      storage_.emplace_back(grid.arguments.begin(), grid.arguments.end());
    } else if (space == Space::kLocal || space == Space::kShared) {
      storage_.emplace_back(copies * bytes.size(), std::byte{0xff});
    } else {
      storage_.push_back(grid.is_dry_run ? bytes : std::vector<std::byte>());
    }
  }
}

const std::byte* AddressSpaces::load(Request request, bool is_noncoherent) {
  const std::byte* place = locate(request, /*writes=*/false);
  if (can_race(request)) {
    races_.load(request, is_noncoherent);
  }
  return place;
}

void AddressSpaces::store(Request request, const void* from) {
  std::byte* place = locate(request, /*writes=*/true);
  if (can_race(request)) {
    races_.store(request, std::memcmp(place, from, request.bytes) != 0);
  }
  std::memcpy(place, from, request.bytes);
}

std::byte* AddressSpaces::update(Request request) {
  locate(request, /*writes=*/false);
  std::byte* place = locate(request, /*writes=*/true);
  if (can_race(request)) {
    races_.atomic(request);
  }
  return place;
}

std::byte* AddressSpaces::locate(Request& request, bool writes) {
  if ((request.address & (request.bytes - 1)) != 0) {
    fail("an address must be aligned to the ", request.bytes,
         " bytes that thread ", request.thread, " accesses");
  }
  // A shared address may be in a 32-bit register, whose upper bits mean
  // nothing.
  if (request.space == Space::kShared) {
    request.address %= Program::kFirstDeviceAddress;
  }
  std::byte* place = nullptr;
  if (request.address < Program::kFirstDeviceAddress) {
    place = locate_in_variable(request, writes);
  } else if (request.space == Space::kGeneric ||
             request.space == Space::kGlobal) {
    request.space = Space::kGlobal;
    place = device_.find(request.address, request.bytes, writes);
  }
  if (place == nullptr) {
    fail(
        "an access must stay inside one live allocation or variable of its "
        "state space, but thread ",
        request.thread, " is out of bounds");
  }
  return place;
}

std::byte* AddressSpaces::locate_in_variable(Request& request, bool writes) {
  const size_t index = (request.address >> Program::kVariableBits) - 1;
  if (index >= program_.variables.size()) {
    return nullptr;
  }
  auto& [space, address, bytes] = program_.variables[index];
  if (request.address < address ||
      request.address + request.bytes > address + bytes.size() ||
      (request.space != Space::kGeneric && request.space != space)) {
    return nullptr;
  }
  if (writes && (space == Space::kParam || space == Space::kConst)) {
    fail("arguments and constants must not be written");
  }
  request.space = space;
  wrote_globals_ |= writes && space == Space::kGlobal;
  return (storage_[index].empty() ? bytes : storage_[index]).data() +
         (space == Space::kLocal ? request.thread * bytes.size() : 0) +
         (request.address - address);
}

bool AddressSpaces::can_race(const Request& request) const {
  return detects_races_ &&
         (request.space == Space::kGlobal || request.space == Space::kShared);
}

}  // namespace tandem::internal::cuda::ptx
