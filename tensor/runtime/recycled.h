// Memory for the small objects that every op makes and drops: storages,
// buffers, tensors and tape nodes. A training step frees hundreds at once,
// which is far more than malloc keeps at hand, so each thread keeps lists of
// its own.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace tandem::internal {

// A block may be given back on any thread, with the size that it was taken for.
void* take_block(size_t bytes);
void give_block(void* block, size_t bytes) noexcept;

template <class T>
struct Recycling {
  using value_type = T;

  Recycling() = default;
  template <class U>
  explicit Recycling(const Recycling<U>& /*other*/) {}

  T* allocate(size_t count) {
    return static_cast<T*>(take_block(count * sizeof(T)));
  }
  void deallocate(T* block, size_t count) {
    give_block(static_cast<void*>(block), count * sizeof(T));
  }
  bool operator==(const Recycling&) const = default;
};

template <class T>
using RecycledVector = std::vector<T, Recycling<T>>;

// std::make_shared, from those lists.
template <class T, class... Args>
std::shared_ptr<T> make_recycled(Args&&... args) {
  return std::allocate_shared<T>(Recycling<T>(), std::forward<Args>(args)...);
}

}  // namespace tandem::internal
