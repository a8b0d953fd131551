#include <algorithm>
#include <functional>

#include "absl/container/flat_hash_map.h"
#include "cuda/runtime/launch.h"

namespace tandem::internal::cuda {

Predecessors find_hazards(
    std::span<const Launch> launches,
    absl::FunctionRef<const void*(const void*)> block_of) {
  struct History {
    int writer = -1;
    absl::InlinedVector<int, 4> readers;
  };
  absl::flat_hash_map<const void*, History> blocks;
  blocks.reserve(launches.size());
  // A launch with an empty footprint writes this, and all others read it.
  History everything;
  Predecessors hazards(launches.size());
  for (int i = 0; i < std::ssize(launches); ++i) {
    auto& earlier = hazards[i];
    const auto touch = [&](History& history, bool writes) {
      earlier.push_back(history.writer);
      if (writes) {
        earlier.insert(earlier.end(), history.readers.begin(),
                       history.readers.end());
        history.writer = i;
        history.readers.clear();
      } else {
        history.readers.push_back(i);
      }
    };
    const Footprint& footprint = footprint_of(launches[i]);
    touch(everything, footprint.empty());
    for (const auto& [address, writes] : footprint) {
      if (address != nullptr) {
        touch(blocks[block_of(address)], writes);
      }
    }
    earlier.erase(std::remove_if(earlier.begin(), earlier.end(),
                                 [&](int j) { return j < 0 || j == i; }),
                  earlier.end());
  }
  return hazards;
}

Ordering::Ordering(const Predecessors& hazards, int lanes)
    : edges_(hazards.size()) {
  Clock none;
  none.fill(-1);
  std::vector<int> tails(lanes, -1);
  for (int i = 0; i < std::ssize(hazards); ++i) {
    Clock& clock = clocks_.emplace_back(none);
    // The latest first, since it may imply the others.
    auto earlier = hazards[i];
    std::ranges::sort(earlier, std::greater<>());
    for (int j : earlier) {
      if (!follows(i, j)) {
        add_edge(i, j);
      }
    }
    // Put launch i in the newest lane whose tail it already follows, or an
    // empty one. Failing that, the oldest lane will delay it the least.
    int lane = -1;
    for (int l = 0; l < lanes; ++l) {
      if (clock[l] == tails[l] && (lane < 0 || tails[l] > tails[lane])) {
        lane = l;
      }
    }
    if (lane < 0) {
      lane = std::ranges::min_element(tails) - tails.begin();
      add_edge(i, tails[lane]);
    }
    lanes_.push_back(lane);
    clock[lane] = tails[lane] = i;
  }
}

bool Ordering::implies(const Predecessors& hazards) const {
  for (int i = 0; i < std::ssize(hazards); ++i) {
    if (!std::ranges::all_of(hazards[i],
                             [&](int j) { return follows(i, j); })) {
      return false;
    }
  }
  return true;
}

void Ordering::add_edge(int later, int earlier) {
  edges_[later].push_back(earlier);
  std::ranges::transform(clocks_[later], clocks_[earlier],
                         clocks_[later].begin(), std::ranges::max);
}

}  // namespace tandem::internal::cuda
