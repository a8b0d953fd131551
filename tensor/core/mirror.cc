#include "tensor/core/mirror.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "tensor/core/out_of_memory.h"
#include "tensor/core/shown_layout.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/fork.h"
#include "tensor/runtime/recorder.h"
#include "tensor/runtime/recycled.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::internal {

struct Mirrors {
  // Of a storage that is a mirror: its elements lie at `own`, and those of the
  // original at `layout` and `offset`.
  struct Tie {
    std::weak_ptr<Storage> original;
    InternedLayout own, layout;
    int64_t offset = 0;
    bool is_snapshot = false;
    // The original, if that is itself tied: the chain must not break there.
    std::shared_ptr<Storage> link;
  };

  // What is tied to this storage, and the stretch of it that that spans.
  struct Copy {
    std::weak_ptr<Storage> storage;
    int64_t begin, end;
  };

  Tie tie;
  std::shared_ptr<Storage>
      successor;  // The original, once that has taken over.
  RecycledVector<Copy> copies;
};

void delete_mirrors(Mirrors* mirrors) { delete mirrors; }

namespace {

void count_write(Storage& storage, const char* writer) {
  ++storage.version;
  storage.unchecked_writes += this_thread.writes_unchecked ? 1 : 0;
  storage.last_writer = writer;
}

std::mutex ties_mutex;  // Threads may flatten one weight at the same time.

[[gnu::constructor]] void hold_mirrors_during_forks() {
  hold_during_fork(ties_mutex);
}

Mirrors& mirrors_of(Storage& storage) {
  if (storage.mirrors == nullptr) {
    storage.mirrors = new Mirrors;
  }
  return *storage.mirrors;
}

const Mirrors::Tie* tie_of(const Storage& storage) {
  const Mirrors* mirrors = storage.mirrors;
  return mirrors != nullptr && !mirrors->tie.original.expired() ? &mirrors->tie
                                                                : nullptr;
}

int64_t end_of(const Array& array) {
  return array.offset() + array.interned_layout().extent();
}

void tie(const Array& mirror, const Array& original, bool is_snapshot = false) {
  using_host_memory("view", [&] {
    const std::lock_guard lock(ties_mutex);
    auto& copies = mirrors_of(*original.storage()).copies;
    if (copies.size() == copies.capacity()) {
      std::erase_if(copies,
                    [](const auto& copy) { return copy.storage.expired(); });
      copies.reserve(2 * copies.size());
    }
    Mirrors::Tie& own = mirrors_of(*mirror.storage()).tie;
    if (own.original.lock() != original.storage()) {
      copies.push_back({mirror.storage(), original.offset(), end_of(original)});
    }
    own = {
        original.storage(),
        mirror.interned_layout(),
        original.interned_layout(),
        original.offset(),
        is_snapshot,
        tie_of(*original.storage()) != nullptr ? original.storage() : nullptr};
  });
}

void supersede(const Array& old, const Array& successor) {
  tie(old, successor);
  mirrors_of(*old.storage()).successor = successor.storage();
  old.storage()->superseded = true;
}

// The mirrors and snapshots of a storage that reach between two of its offsets.
RecycledVector<Reflection> reflections_in(
    const std::shared_ptr<Storage>& storage, int64_t begin = 0,
    int64_t end = INT64_MAX) {
  RecycledVector<Reflection> all;
  if (const Mirrors* mirrors = storage->mirrors) {
    const std::lock_guard lock(ties_mutex);
    for (const Mirrors::Copy& known : mirrors->copies) {
      const std::shared_ptr<Storage> copy =
          std::max(begin, known.begin) < std::min(end, known.end)
              ? known.storage.lock()
              : nullptr;
      const Mirrors::Tie* tie = copy != nullptr ? tie_of(*copy) : nullptr;
      if (tie != nullptr && tie->original.lock() == storage) {
        all.push_back(
            {{copy, tie->own, 0}, {storage, tie->layout, tie->offset}});
      }
    }
  }
  return all;
}

void outdate(const std::shared_ptr<Storage>& snapshot, const char* writer) {
  snapshot->outdated = true;
  ++snapshot->version;
  snapshot->last_writer = writer;
  for (const Reflection& further : reflections_in(snapshot)) {
    outdate(further.mirror.storage(), writer);
  }
}

// A failed storage has nothing to update, and another thread's pending one is
// that thread's to finish.
bool is_writable_here(const Storage& storage) {
  return storage.pending() ? storage.recorder == current_recorder()
                           : !storage.failed();
}

void spread(const Array& written, const Storage* source);

// Copies `from` to `to`, but only a box around `written`, so that a loop that
// writes one element at a time does not copy the whole each time.
void repeat_write(const Array& written, Array from, Array to) {
  if (written.numel() == 0 || !is_writable_here(*to.storage())) {
    return;
  }
  const int64_t last = end_of(written) - 1;
  bool is_one_slice = true;
  for (const int64_t d : memory_order(from.layout())) {
    const int64_t stride = from.strides()[d], size = from.shape()[d];
    const auto index = [&](int64_t position) {
      return std::clamp<int64_t>((position - from.offset()) / stride, 0,
                                 size - 1);
    };
    const bool narrows = stride > 0 && is_one_slice;
    const int64_t start = narrows ? index(written.offset()) : 0;
    const int64_t length = narrows       ? index(last) - start + 1
                           : stride == 0 ? 1
                                         : size;
    is_one_slice &= length == 1;
    from = from.slice(d, start, length);
    to = to.slice(d, start, length);
  }
  initialize(to, from);
  count_write(*to.storage(), from.storage()->last_writer);
  spread(to, from.storage().get());
}

// The ties form a tree, so a write reaches each storage once if it never goes
// back to the `source` that it came from.
void spread(const Array& written, const Storage* source) {
  if (const std::optional<Reflection> own = reflection_of(written);
      own && own->original.storage().get() != source) {
    repeat_write(written, own->mirror, own->original);
  }
  const Storage& storage = *written.storage();
  for (const auto& [mirror, original] :
       reflections_in(written.storage(), written.offset(), end_of(written))) {
    if (is_tied_snapshot(*mirror.storage())) {
      outdate(mirror.storage(), storage.last_writer);
    } else if (mirror.storage().get() != source) {
      repeat_write(written, original, mirror);
    }
  }
}

}  // namespace

Array make_mirror(const Array& original) {
  Array distinct = original;
  for (size_t d = 0; d < original.rank(); ++d) {
    if (original.strides()[d] == 0 && original.shape()[d] > 1) {
      distinct = distinct.slice(d, 0, 1);
    }
  }
  const Array mirror =
      copy(distinct, row_major(distinct.shape()), original.dtype());
  tie(mirror, distinct);
  return mirror.expand(original.shape());
}

void tie_snapshot(const Array& copy, const Array& original) {
  tie(copy, original, /*is_snapshot=*/true);
}

bool is_tied_snapshot(const Storage& storage) {
  const Mirrors::Tie* tie = tie_of(storage);
  return tie != nullptr && (tie->is_snapshot || (tie->link != nullptr &&
                                                 is_tied_snapshot(*tie->link)));
}

std::optional<Reflection> reflection_of(const Array& array) {
  const Mirrors::Tie* tie = tie_of(*array.storage());
  std::shared_ptr<Storage> original =
      tie != nullptr && !tie->is_snapshot ? tie->original.lock() : nullptr;
  if (original == nullptr) {
    return std::nullopt;
  }
  return Reflection{{array.storage(), tie->own, 0},
                    {std::move(original), tie->layout, tie->offset}};
}

bool has_live_ties(const Storage& storage) {
  const Mirrors* mirrors = storage.mirrors;
  if (mirrors == nullptr) {
    return false;
  }
  const std::lock_guard lock(ties_mutex);
  return tie_of(storage) != nullptr ||
         !std::ranges::all_of(mirrors->copies, [](const Mirrors::Copy& copy) {
           return copy.storage.expired();
         });
}

void finish_write(const Array& written, const char* writer) {
  count_write(*written.storage(), writer);
  update_mirrors(written);
}

void update_mirrors(const Array& written) {
  if (written.storage()->mirrors != nullptr) {
    spread(written, nullptr);
  }
}

void lay_out_as_shown(const Array& array) {
  std::shared_ptr<Storage> root = array.storage();
  while (const auto tie = reflection_of(Array(root, {}, 0))) {
    root = tie->original.storage();
  }
  const RecycledVector<Reflection> mirrors = reflections_in(root);
  if (const ShownOrder& shown = root->shown; shown.differs()) {
    const Array held(root, shown.held, 0);
    const Array moved = copy(held, shown.layout(), root->dtype);
    moved.storage()->shown = {};
    supersede(held, moved);
  }
  for (const auto& [mirror, original] : mirrors) {
    const std::optional<Array> moved =
        root->superseded ? successor_of(original) : original;
    if (moved && !is_tied_snapshot(*mirror.storage())) {
      supersede(mirror, *moved);
    }
  }
}

std::optional<Array> successor_of(const Array& array) {
  const Mirrors& mirrors = *array.storage()->mirrors;
  const Mirrors::Tie& tie = mirrors.tie;
  const std::optional<Placement> moved =
      translate(array, *tie.own, {*tie.layout, tie.offset});
  if (!moved) {
    return std::nullopt;
  }
  return Array(mirrors.successor, moved->layout, moved->offset);
}

}  // namespace tandem::internal
