// Chooses the network interfaces that lead to the other hosts. Left to itself,
// Open MPI also tries those such as Docker's bridge, which has one address on
// every host, and so connects a rank to its own host.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tandem::internal {

struct Interface {
  uint32_t subnet() const { return address & mask; }

  std::string name;
  uint32_t address, mask;  // IPv4.
};

using Interfaces = std::vector<Interface>;

Interfaces own_interfaces();  // Those that are up, less the loopback.

// The names of those of `own` whose address no other host has. If some of those
// are on a subnet that every other host is on, it gives only them.
std::vector<std::string> usable_interfaces(
    const Interfaces& own, const std::vector<Interfaces>& other_hosts);

}  // namespace tandem::internal
