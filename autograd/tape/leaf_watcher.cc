#include "autograd/tape/leaf_watcher.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/base/no_destructor.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal {
namespace {

constinit std::mutex watchers_mutex;
constinit std::atomic<bool> has_waiting_watchers = false;
constinit thread_local Watchers* outermost_watchers = nullptr;

std::vector<std::weak_ptr<LeafWatcher>>& waiting_watchers() {
  static absl::NoDestructor<std::vector<std::weak_ptr<LeafWatcher>>> all;
  return *all;
}

// Maps each node behind `unvisited` to the oldest node that has it as an input,
// and so sends it the last part of its gradient. A start may have none.
HashMap<const Node*, const Node*> last_users(
    std::vector<const Node*> unvisited) {
  HashMap<const Node*, const Node*> users;
  for (const Node* start : unvisited) {
    users[start] = nullptr;
  }
  while (!unvisited.empty()) {
    const Node* node = unvisited.back();
    unvisited.pop_back();
    for (const Edge& edge : node->inputs) {
      if (!edge) {
        continue;
      }
      const auto [user, is_new] = users.try_emplace(edge.node.get(), node);
      if (is_new) {
        unvisited.push_back(edge.node.get());
      } else if (user->second == nullptr ||
                 node->sequence < user->second->sequence) {
        user->second = node;
      }
    }
  }
  return users;
}

// A pause for each stage but the last, or nothing if no leaf is in `users`.
std::optional<std::vector<Watchers::Pause>> pauses_of(
    LeafWatcher& watcher, const HashMap<const Node*, const Node*>& users) {
  std::vector<Watchers::Pause> pauses;
  Watchers::Pause pause{UINT64_MAX, nullptr, {}, &watcher, 0};
  bool is_reached = false;
  for (const Tensors& stage : watcher.stages()) {
    for (const Tensor& leaf : stage) {
      const std::lock_guard lock(impl(leaf).mutex);
      const auto found = users.find(impl(leaf).accumulator.lock().get());
      if (found == users.end()) {
        continue;
      }
      is_reached = true;
      const auto [node, user] = *found;
      pause.leaves.push_back(node);
      if (user != nullptr && user->sequence < pause.sequence) {
        pause.sequence = user->sequence;
        pause.group = user->group.get();
      }
    }
    pauses.push_back(pause);
    pause.leaves.clear();
    ++pause.stage;
  }
  if (!is_reached) {
    return std::nullopt;
  }
  pauses.pop_back();
  return pauses;
}

}  // namespace

void watch_next_pass(const std::shared_ptr<LeafWatcher>& watcher) {
  const std::lock_guard lock(watchers_mutex);
  std::erase_if(waiting_watchers(),
                [&](const auto& other) { return other.lock() == watcher; });
  waiting_watchers().push_back(watcher);
  has_waiting_watchers = true;
}

bool Watchers::any_waiting() { return has_waiting_watchers; }

Watchers::Watchers(std::vector<const Node*> starts) {
  const auto users = last_users(std::move(starts));
  Watchers& owner = outermost_watchers != nullptr ? *outermost_watchers : *this;
  const std::lock_guard lock(watchers_mutex);
  std::erase_if(waiting_watchers(), [&](const auto& waiting) {
    std::shared_ptr<LeafWatcher> watcher = waiting.lock();
    const auto own = watcher ? pauses_of(*watcher, users) : std::nullopt;
    if (own) {
      owner.taken_.push_back(watcher);
    }
    if (own && &owner == this) {
      pauses.insert(pauses.end(), own->begin(), own->end());
    }
    return own || watcher == nullptr;
  });
  has_waiting_watchers = !waiting_watchers().empty();
  std::ranges::stable_sort(pauses, std::greater(), &Pause::sequence);
  outermost_watchers = &owner;
}

Watchers::~Watchers() {
  if (outermost_watchers == this) {
    outermost_watchers = nullptr;
  }
}

void Watchers::end() {
  for (const auto& watcher : std::exchange(taken_, {})) {
    watcher->on_end();
  }
}

}  // namespace tandem::internal
