// The flat run of elements that arrays are views of.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "tensor/device.h"
#include "tensor/dtype.h"
#include "tensor/ir/interned_layout.h"
#include "tensor/runtime/allocator.h"

namespace tandem::internal {

class Recorder;

struct Mirrors;  // See mirror.h.
void delete_mirrors(Mirrors* mirrors);

// The order in which a storage's elements are shown; see shown_layout.h.
struct ShownOrder {
  // Both layouts are dense, and have one shape.
  static ShownOrder of(const InternedLayout& held, const Layout& shown);
  static ShownOrder row_major(const InternedLayout& held) {
    return held.is_row_major() ? ShownOrder() : ShownOrder{held, 0x9876543210};
  }

  bool differs() const { return dims != 0; }  // From the order in memory.
  Layout layout() const;

  InternedLayout held;  // How the elements really lie.
  uint64_t dims = 0;    // Four bits for each, with the outermost lowest.
};

// A storage is in one of four states:
//   blank    nothing has written it, and it has no buffer yet;
//   ready    `buffer` holds its elements;
//   pending  a recording will produce them, and calls them `value`;
//   failed   that recording made it, and threw `failure` before writing it.
struct Storage {
  Storage(Device device, DType dtype, int64_t size)
      : device(device), dtype(dtype), size(size) {}
  ~Storage() {
    if (mirrors != nullptr) {
      delete_mirrors(mirrors);
    }
  }

  int64_t bytes() const { return size * size_of(dtype); }
  bool pending() const {
    return recorder.load(std::memory_order_acquire) != nullptr;
  }

  bool failed() const { return !pending() && failure != nullptr; }

  // Whether other code may write its memory, as through DLPack.
  bool is_shared() const { return buffer != nullptr && buffer->is_shared(); }

  // What a tensor that is saved for a backward pass must find unchanged.
  int64_t checked_version() const { return version - unchecked_writes; }

  // Throws unless this thread may use it. Overwriting all of a failed storage
  // is allowed, and makes it good again.
  void check_access(bool reads) const;

  // The buffer, allocated first if there is none.
  std::byte* data();

  const Device device;
  const DType dtype;
  const int64_t size;

  std::shared_ptr<Buffer> buffer;
  std::atomic<const Recorder*> recorder = nullptr;
  int value = 0;
  std::shared_ptr<const std::string> failure;

  // In-place writes so far, and the op that made the last.
  int64_t version = 0;
  int64_t unchecked_writes = 0;  // Those of them made through Python's `.data`.
  const char* last_writer = nullptr;

  // Of its integers as they were made; see bounds.h. The lowest may be a label
  // that is to be ignored, so the next one up counts too.
  struct Bounds {
    int32_t lowest, second, highest;  // Narrow, since every op makes a storage.
  };
  std::optional<Bounds> bounds;

  // See mirror.h for the first three.
  bool outdated = false;    // It is a snapshot of what has since changed.
  bool superseded = false;  // Tensors on it move to its successor.
  std::atomic<Mirrors*> mirrors = nullptr;
  ShownOrder shown;
};

}  // namespace tandem::internal
