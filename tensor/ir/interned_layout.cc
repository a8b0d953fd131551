#include "tensor/ir/interned_layout.h"

#include <array>
#include <atomic>

#include "tensor/core/out_of_memory.h"
#include "tensor/runtime/recycled.h"

namespace tandem::internal {
namespace {

constexpr int kSlots = 2 * InternedLayout::kCapacity;

int first_slot(const Layout& layout) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  uint64_t hash = layout.shape.size();
  const int64_t* stride = layout.strides.begin();
  for (const uint64_t size : layout.shape) {
    hash = (hash ^ size ^ static_cast<uint64_t>(*stride++) << 24) * kOdd;
    hash ^= hash >> 32;
  }
  return static_cast<int>((hash * kOdd >> 32) % kSlots);
}

}  // namespace

// Open addressing. A slot is filled once and for good, so no lock is needed. An
// entry's number is its slot's, plus 1.
struct InternedLayout::Table {
  static inline constinit std::array<std::atomic<const Entry*>, kSlots> slots{};
  static inline constinit std::atomic<int> size = 0;
};

constinit const InternedLayout::Entry InternedLayout::kNoDimensions{};

InternedLayout::InternedLayout(const Layout& layout) {
  if (layout.shape.empty()) {
    return;
  }
  for (int slot = first_slot(layout);; slot = (slot + 1) % kSlots) {
    entry_ = Table::slots[slot].load(std::memory_order_acquire);
    if (entry_ == nullptr) {
      const bool is_full = Table::size >= kCapacity;
      const Entry entry{layout,
                        is_full ? kUnnumbered : slot + 1,
                        internal::numel(layout.shape),
                        internal::distinct(layout),
                        internal::extent(layout),
                        equivalent(layout, row_major(layout.shape))};
      if (is_full) {
        owner_ = make_recycled<Entry>(entry);
        entry_ = owner_.get();
        return;
      }
      auto made = using_host_memory(
          "a shape", [&] { return std::make_unique<Entry>(entry); });
      if (Table::slots[slot].compare_exchange_strong(entry_, made.get())) {
        entry_ = made.release();
        ++Table::size;
        return;
      }
    }
    if (entry_->layout == layout) {
      return;
    }
  }
}

InternedLayout InternedLayout::numbered(int number) {
  InternedLayout layout;
  if (number > 0) {
    layout.entry_ = Table::slots[number - 1].load(std::memory_order_acquire);
  }
  return layout;
}

}  // namespace tandem::internal
