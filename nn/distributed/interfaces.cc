#include "nn/distributed/interfaces.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "tensor/fail.h"

namespace tandem::internal {

Interfaces own_interfaces() {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) {
    fail("distributed: cannot list the network interfaces: ",
         std::strerror(errno));
  }
  const auto number = [](const sockaddr* address) {
    return ntohl(
        reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr);
  };
  Interfaces own;
  for (const ifaddrs* at = list; at != nullptr; at = at->ifa_next) {
    if (at->ifa_addr != nullptr && at->ifa_addr->sa_family == AF_INET &&
        (at->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP) {
      own.push_back(
          {at->ifa_name, number(at->ifa_addr), number(at->ifa_netmask)});
    }
  }
  freeifaddrs(list);
  return own;
}

std::vector<std::string> usable_interfaces(
    const Interfaces& own, const std::vector<Interfaces>& other_hosts) {
  std::vector<std::string> unique, common;
  for (const Interface& interface : own) {
    const auto has_address = [&](const Interfaces& host) {
      return std::ranges::count(host, interface.address, &Interface::address) >
             0;
    };
    const auto is_on_subnet = [&](const Interfaces& host) {
      return std::ranges::count(host, interface.subnet(), &Interface::subnet) >
             0;
    };
    if (std::ranges::none_of(other_hosts, has_address)) {
      unique.push_back(interface.name);
      if (std::ranges::all_of(other_hosts, is_on_subnet)) {
        common.push_back(interface.name);
      }
    }
  }
  return common.empty() ? unique : common;
}

}  // namespace tandem::internal
