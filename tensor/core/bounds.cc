#include "tensor/core/bounds.h"

#include <algorithm>
#include <optional>
#include <span>

namespace tandem::internal {
namespace {

// More are likely to be pixels, and would take the host longer than a wait.
constexpr int64_t kMaxScanned = 1 << 18;

bool has_integers_on_gpu(const Array& array) {
  return array.device().is_cuda() && !is_floating(array.dtype()) &&
         array.dtype() != DType::kBool;
}

// Null once something may have written to the storage.
const Storage::Bounds* bounds_of(const Array& array) {
  const Storage& storage = *array.storage();
  return storage.bounds && storage.version == 0 && !storage.is_shared()
             ? &*storage.bounds
             : nullptr;
}

std::optional<Storage::Bounds> narrowed(int64_t lowest, int64_t second,
                                        int64_t highest) {
  if (lowest < INT32_MIN || highest > INT32_MAX) {
    return std::nullopt;
  }
  return Storage::Bounds{static_cast<int32_t>(lowest),
                         static_cast<int32_t>(second),
                         static_cast<int32_t>(highest)};
}

template <class T>
std::optional<Storage::Bounds> scan(std::span<const T> values) {
  const auto [lowest, highest] = std::ranges::minmax(values);
  T second = highest;
  for (const T value : values) {
    second = value != lowest ? std::min(second, value) : second;
  }
  return narrowed(lowest, second, highest);
}

}  // namespace

void note_bounds(const Array& array, int64_t lowest, int64_t highest) {
  if (array.device().is_cuda() && array.dtype() == DType::kInt64) {
    array.storage()->bounds = narrowed(lowest, lowest, highest);
  }
}

void note_uploaded(const Array& array, const void* elements) {
  if (has_integers_on_gpu(array) && array.numel() <= kMaxScanned) {
    array.storage()->bounds = visit_dtype(array.dtype(), [&](auto zero) {
      return scan(std::span(static_cast<const decltype(zero)*>(elements),
                            array.numel()));
    });
  }
}

void note_copied(const Array& array, const Array& source) {
  if (has_integers_on_gpu(array) &&
      promote(array.dtype(), source.dtype()) == array.dtype()) {
    if (const Storage::Bounds* bounds = bounds_of(source)) {
      array.storage()->bounds = *bounds;
    }
  }
}

void note_shifted(const Array& array, Op op,
                  std::span<const Operand> operands) {
  if (!array.device().is_cuda() || array.dtype() != DType::kInt64 ||
      operands[0].array == nullptr || operands[1].array != nullptr) {
    return;
  }
  if (const Storage::Bounds* bounds = bounds_of(*operands[0].array)) {
    // A larger shift leaves bounds that are too wide to be kept.
    constexpr int64_t kFar = int64_t{1} << 40;
    const int64_t shift =
        std::clamp(operands[1].scalar.to<int64_t>(), -kFar, kFar) *
        (op == Op::kSub ? -1 : 1);
    array.storage()->bounds =
        narrowed(bounds->lowest + shift, bounds->second + shift,
                 bounds->highest + shift);
  }
}

bool has_bounds(const Array& array) { return bounds_of(array) != nullptr; }

bool is_known_to_keep(const Array& array, const RangeRule& rule) {
  const Storage::Bounds* bounds = bounds_of(array);
  return bounds != nullptr && bounds->highest <= rule.last &&
         (bounds->lowest == rule.exempt ? bounds->second : bounds->lowest) >=
             rule.first;
}

}  // namespace tandem::internal
