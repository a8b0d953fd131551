// Trace::splice. It writes the same key as Trace::append would, op for op, so
// the call that makes an excerpt and those that use it share a plan.
#include <algorithm>
#include <bit>
#include <span>

#include "compiler/record/pending_trace.h"

namespace tandem::internal::compiler {
namespace {

// For each slot, its storage. Those that the code made and dropped have none.
using Storages = RecycledVector<const std::shared_ptr<Storage>*>;

RecycledVector<Array> make_results(const Excerpt& excerpt,
                                   const Arguments& arguments,
                                   Storages& storages) {
  RecycledVector<Array> results;
  results.reserve(excerpt.results.size());  // `storages` points into it.
  for (const auto& [slot, layout, offset] : excerpt.results) {
    const Excerpt::Slot& type = excerpt.slots[slot];
    const bool is_argument = slot < std::ssize(arguments.storages);
    results.emplace_back(
        storages[slot] != nullptr
            ? *storages[slot]
            : make_recycled<Storage>(type.device, type.dtype, type.size),
        layout, offset + (is_argument ? arguments.storages[slot].offset : 0));
    storages[slot] = &results.back().storage();
    if (!is_argument) {
      results.back().storage()->shown = type.shown;
    }
  }
  return results;
}

// Returns where they start. With an allocator of its own, a vector's `insert`
// would copy them one by one.
int64_t* append(const Key& words, Key& to) {
  to.resize(to.size() + words.size());
  int64_t* start = to.data() + to.size() - words.size();
  std::ranges::copy(words, start);
  return start;
}

void append_words(const Excerpt& excerpt, std::span<const int> values,
                  Key& key) {
  int64_t* words = append(excerpt.words, key);
  for (const int place : excerpt.mentions) {
    auto fields = std::bit_cast<Fields>(words[place]);
    fields.third = values[fields.third];
    words[place] = std::bit_cast<int64_t>(fields);
  }
}

void append_immediates(const Excerpt& excerpt, const Arguments& arguments,
                       Immediates& all) {
  int64_t* immediates = append(excerpt.immediates, all);
  for (const auto& [place, argument, dtype, slot] : excerpt.holes) {
    if (dtype) {
      immediates[place] = scalar_word(arguments.scalars[argument], *dtype);
      continue;
    }
    if (argument != kNone) {
      immediates[place] += arguments.scalars[argument].to<int64_t>();
    }
    if (slot != kNone) {
      immediates[place] += arguments.storages[slot].offset;
    }
  }
}

}  // namespace

RecycledVector<Array> Trace::splice(const Excerpt& excerpt,
                                    const Arguments& arguments,
                                    const Recorder& owner) {
  Storages storages(excerpt.slots.size());
  for (size_t slot = 0; slot < arguments.storages.size(); ++slot) {
    storages[slot] = &arguments.storages[slot].storage;
  }
  RecycledVector<Array> results = make_results(excerpt, arguments, storages);

  Rewind rewind(*this);
  RecycledVector<int> values(excerpt.values.size());  // Their numbers here.
  for (size_t i = 0; i < values.size(); ++i) {
    const auto [argument, previous] = excerpt.values[i];
    values[i] = argument != kNone
                    ? value_of(*storages[argument])
                    : new_value({previous != kNone ? values[previous] : kNone});
  }
  append_words(excerpt, values, key_);
  append_immediates(excerpt, arguments, immediates_);
  for (const int slot : excerpt.written) {
    if (storages[slot] != nullptr && !(*storages[slot])->pending()) {
      const bool is_new = slot >= std::ssize(arguments.storages);
      written_.push_back({*storages[slot], is_new});
    }
  }
  rewind.keep();

  for (const int slot : excerpt.written) {
    if (storages[slot] == nullptr) {
      continue;
    }
    const Excerpt::Slot& after = excerpt.slots[slot];
    Storage& storage = **storages[slot];
    make_pending(storage, values[after.value], owner);
    if (after.versions != 0) {
      storage.version += after.versions;
      storage.last_writer = after.last_writer;
    }
  }
  op_count_ += excerpt.ops;
  return results;
}

}  // namespace tandem::internal::compiler
