// A strided view of a storage: a tensor without a history.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "tensor/core/storage.h"
#include "tensor/ir/interned_layout.h"
#include "tensor/ir/layout.h"

namespace tandem::internal {

// A handle: copies share the storage, and so do the views below. Dimensions and
// ranges given to those must be valid.
class Array {
 public:
  Array() = default;
  Array(std::shared_ptr<Storage> storage, InternedLayout layout, int64_t offset)
      : storage_(std::move(storage)),
        layout_(std::move(layout)),
        offset_(offset) {}

  // A new blank storage, just large enough. It takes no memory until written.
  static Array blank(InternedLayout layout, DType dtype, Device device);

  // All of a storage, as a vector.
  static Array whole(const std::shared_ptr<Storage>& storage) {
    return {storage, row_major({storage->size}), 0};
  }

  // Copies row-major elements from the host.
  static Array upload(const void* elements, const Shape& shape, DType dtype,
                      Device device);

  bool defined() const { return storage_ != nullptr; }
  const std::shared_ptr<Storage>& storage() const { return storage_; }
  const InternedLayout& interned_layout() const { return layout_; }
  const Layout& layout() const { return *layout_; }
  const Shape& shape() const { return layout_->shape; }
  const Shape& strides() const { return layout_->strides; }
  int64_t offset() const { return offset_; }
  size_t rank() const { return shape().size(); }
  int64_t numel() const { return layout_.numel(); }
  DType dtype() const { return storage_->dtype; }
  Device device() const { return storage_->device; }

  // Whether it reaches every element of the storage, so that its offset is 0.
  bool covers_storage() const { return layout_.distinct() == storage_->size; }

  // The first element. The storage must be blank or ready.
  void* data() const { return storage_->data() + offset_ * size_of(dtype()); }

  // `offset` counts from this array's first element.
  Array view(const Layout& layout, int64_t offset = 0) const {
    return {storage_, layout, offset_ + offset};
  }
  Array expand(const Shape& shape) const {
    return view(broadcast(*layout_, shape));
  }
  Array permute(const Shape& order) const;
  Array slice(size_t dim, int64_t start, int64_t length,
              int64_t step = 1) const;

 private:
  std::shared_ptr<Storage> storage_;
  InternedLayout layout_;
  int64_t offset_ = 0;
};

}  // namespace tandem::internal
