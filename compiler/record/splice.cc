// PendingTrace::splice. It writes the same words as `append` would, op for op,
// so the call that makes an excerpt and those that use it share a plan.
#include <algorithm>

#include "compiler/record/pending_trace.h"

namespace tandem::internal::compiler {
namespace {

// Returns where they start. With an allocator of its own, a vector's `insert`
// would copy them one by one.
int64_t* append_all(const Key& words, Key& to) {
  to.resize(to.size() + words.size());
  int64_t* start = to.data() + to.size() - words.size();
  std::ranges::copy(words, start);
  return start;
}

void fill_holes(const Excerpt& excerpt, const Arguments& arguments,
                int64_t* immediates) {
  for (const auto& [place, kind, argument, dtype] : excerpt.holes) {
    switch (kind) {
      case Excerpt::Hole::kScalar:
        immediates[place] = scalar_word(arguments.scalars[argument], dtype);
        break;
      case Excerpt::Hole::kAddsScalar:
        immediates[place] +=
            scalar_word(arguments.scalars[argument], DType::kInt64);
        break;
      case Excerpt::Hole::kAddsOffset:
        immediates[place] += arguments.storages[argument].offset;
        break;
    }
  }
}

}  // namespace

RecycledVector<Array> PendingTrace::splice(const Excerpt& excerpt,
                                           const Arguments& arguments,
                                           const Recorder& owner) {
  RecycledVector<std::shared_ptr<Storage>> made;
  made.reserve(excerpt.new_storages.size());
  for (const auto& [device, dtype, size, shown] : excerpt.new_storages) {
    made.push_back(make_recycled<Storage>(device, dtype, size));
    made.back()->shown = shown;
  }
  const int given = static_cast<int>(arguments.storages.size());
  const auto storage = [&](int number) -> const std::shared_ptr<Storage>& {
    return number < given ? arguments.storages[number].storage
                          : made[number - given];
  };
  RecycledVector<Array> results;
  results.reserve(excerpt.results.size());
  for (const auto& [number, layout, offset] : excerpt.results) {
    results.emplace_back(
        storage(number), layout,
        offset + (number < given ? arguments.storages[number].offset : 0));
  }

  Rewind rewind(*this);
  RecycledVector<int> values(excerpt.values.size());  // Their numbers here.
  for (size_t i = 0; i < values.size(); ++i) {
    const auto [argument, previous] = excerpt.values[i];
    values[i] =
        argument != kNone
            ? value_of(storage(argument))
            : trace_.add_value({previous != kNone ? values[previous] : kNone,
                                Trace::kCostly});
  }
  int64_t* words = append_all(excerpt.words, trace_.words);
  for (const int place : excerpt.mentions) {
    rename_value(words[place], values[value_in(words[place])]);
  }
  fill_holes(excerpt, arguments,
             append_all(excerpt.immediates, trace_.immediates));
  for (const Excerpt::Write& write : excerpt.writes) {
    if (const auto& target = storage(write.storage); !target->pending()) {
      written_.push_back({target, /*is_new=*/target->buffer == nullptr});
    }
  }
  rewind.keep();

  for (const auto& [number, value, versions, last_writer] : excerpt.writes) {
    Storage& target = *storage(number);
    make_pending(target, values[value], owner);
    if (versions != 0) {
      target.version += versions;
      target.last_writer = last_writer;
    }
  }
  op_count_ += excerpt.ops;
  return results;
}

}  // namespace tandem::internal::compiler
