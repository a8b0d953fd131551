#include "tensor/runtime/recycled.h"

#include <array>
#include <new>

#include "tensor/core/out_of_memory.h"

namespace tandem::internal {
namespace {

constexpr size_t kGrain = 64;
constexpr size_t kSizes = 32;

// AddressSanitizer sees a use after free only if the block is really freed.
#ifdef __SANITIZE_ADDRESS__
constexpr size_t kMaxKeptBytes = 0;
#else
constexpr size_t kMaxKeptBytes = 6 << 20;
#endif

struct Free {
  Free* next;
};

// It has no destructor, since tensors may die after a thread's variables have.
struct Lists {
  std::array<Free*, kSizes> by_grains;
  size_t room;  // Nothing before the thread's first use, or after its end.
};
constinit thread_local Lists lists{};

struct Keeper {
  Keeper() { lists.room = kMaxKeptBytes; }
  ~Keeper() {
    for (Free*& list : lists.by_grains) {
      while (list != nullptr) {
        ::operator delete(std::exchange(list, list->next));
      }
    }
    lists.room = 0;
  }
};

size_t grains_of(size_t bytes) { return (bytes + kGrain - 1) / kGrain; }

}  // namespace

void* take_block(size_t bytes) {
  const size_t grains = grains_of(bytes);
  if (grains >= kSizes || lists.by_grains[grains] == nullptr) {
    thread_local const Keeper keeper;
    return using_host_memory("the record of an op",
                             [&] { return ::operator new(grains * kGrain); });
  }
  lists.room += grains * kGrain;
  Free*& list = lists.by_grains[grains];
  return std::exchange(list, list->next);
}

void give_block(void* block, size_t bytes) noexcept {
  const size_t grains = grains_of(bytes);
  if (grains >= kSizes || lists.room < grains * kGrain) {
    return ::operator delete(block);
  }
  lists.room -= grains * kGrain;
  lists.by_grains[grains] = new (block) Free{lists.by_grains[grains]};
}

}  // namespace tandem::internal
