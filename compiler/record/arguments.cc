#include "compiler/record/arguments.h"

#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal::compiler {
namespace {

const char* obstacle_in(const Storage& storage) {
  const Recorder* owner = storage.recorder.load(std::memory_order_acquire);
  if (owner != nullptr) {
    return owner == current_recorder() ? nullptr : "a tensor has no value";
  }
  if (storage.buffer == nullptr || storage.failure != nullptr) {
    return storage.size == 0 ? nullptr : "a tensor has no value";
  }
  return storage.is_shared() ? "a tensor is shared through DLPack" : nullptr;
}

}  // namespace

Arguments::Arguments(size_t arrays) {
  key.reserve(4 * arrays + 8);
  storages.reserve(arrays);
  scalars.reserve(arrays + 4);
  numbers_.reserve(arrays);
  key.push_back(settings_code());
}

void Arguments::add(const Array& array, bool consumable) {
  if (!array.defined()) {
    return key.push_back(-1);
  }
  const Storage& storage = *array.storage();
  const int number = numbers_.number(&storage);
  key.push_back(Fields::pack(
      device_code(storage.device),
      (consumable ? 1 : 0) | (storage.shown.differs() ? 2 : 0), number));
  encode_type(storage.dtype, array.interned_layout(), key);
  if (number < std::ssize(storages)) {
    return key.push_back(array.offset() - storages[number].offset);
  }
  key.push_back(storage.size);
  if (storage.shown.differs()) {  // It decides what `reshape` copies.
    key.push_back(static_cast<int64_t>(storage.shown.dims));
  }
  // A setting decides which ops a half type's products are.
  if (is_half(storage.dtype) && !storage.device.is_meta()) {
    key.push_back(backend(storage.device).takes_halves(Op::kMatmul) ? 1 : 0);
  }
  storages.push_back({array.storage(), array.offset(), consumable});
  if (obstacle == nullptr) {
    obstacle = obstacle_in(storage);
  }
}

void Arguments::add_blank(const Array& array) {
  const char* earlier = obstacle;
  add(array);
  obstacle = earlier;
}

Scalar Arguments::add(Scalar scalar) {
  key.push_back(static_cast<int64_t>(scalar.dtype()));
  return scalars.emplace_back(ScalarTag::set(scalar, scalars.size()));
}

}  // namespace tandem::internal::compiler
