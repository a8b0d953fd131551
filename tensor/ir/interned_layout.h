// A layout that is stored once for the whole process. A training loop uses the
// same few hundred again and again, so an array holds a pointer and not 176
// bytes, facts about a layout are worked out once, and a key names it by its
// number.
#pragma once

#include <cstdint>
#include <memory>

#include "tensor/ir/layout.h"

namespace tandem::internal {

class InternedLayout {
 public:
  // The table never forgets, so it takes only this many, or 7 MB. Later ones
  // work alike but have no number, and last only as long as they are used.
  static constexpr int kCapacity = 1 << 15;
  static constexpr int kUnnumbered = -1;

  InternedLayout() = default;  // Of no dimensions.
  // NOLINTNEXTLINE(google-explicit-constructor)
  InternedLayout(const Layout& layout);

  static InternedLayout numbered(int number);

  const Layout& operator*() const { return entry_->layout; }
  const Layout* operator->() const { return &entry_->layout; }

  int number() const { return entry_->number; }
  int64_t numel() const { return entry_->numel; }
  int64_t distinct() const { return entry_->distinct; }  // As in layout.h.
  int64_t extent() const { return entry_->extent; }
  bool is_row_major() const { return entry_->is_row_major; }

 private:
  struct Entry {
    Layout layout;
    int number = 0;
    int64_t numel = 1, distinct = 1, extent = 1;
    bool is_row_major = true;
  };
  struct Table;

  static const Entry kNoDimensions;

  const Entry* entry_ = &kNoDimensions;
  std::shared_ptr<const Entry> owner_;  // If it has no number.
};

}  // namespace tandem::internal
