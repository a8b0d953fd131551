#include "nn/module_bytes.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <new>
#include <set>

#include "absl/base/no_destructor.h"
#include "nn/module.h"

namespace tandem::internal {
namespace {

thread_local size_t* measured_size = nullptr;

// An abstract class has no deleting destructor: in the second slot of its
// virtual table GCC leaves a null, and Clang a trap. A table's end is not
// marked, but the next one starts with an offset that is not positive.
[[gnu::no_sanitize_address]] bool is_abstract(const nn::Module& module) {
  const intptr_t* slots = nullptr;
  std::memcpy(static_cast<void*>(&slots), static_cast<const void*>(&module),
              sizeof slots);
  for (const intptr_t* slot = slots; *slot > 0; ++slot) {
    if (*slot == reinterpret_cast<intptr_t>(&abi::__cxa_pure_virtual)) {
      return true;
    }
  }
  return slots[1] == 0;
}

struct Parentless {
  std::mutex mutex;
  std::set<nn::Module*, std::less<const void*>> modules;  // By address.
};

Parentless& parentless() {
  static absl::NoDestructor<Parentless> all;  // A module may be a global.
  return *all;
}

}  // namespace

// Gets the size from a `delete` that destroys nothing: a destroying operator
// delete is passed the most derived class's size, and here only records it.
Bytes bytes_of(const nn::Module& module) {
  if (is_abstract(module)) {
    return {};
  }
  const void* start = dynamic_cast<const void*>(&module);
  size_t size = 0;
  measured_size = &size;
  delete &module;
  measured_size = nullptr;
  return {static_cast<const std::byte*>(start), size};
}

void Measurable::measure_or_delete(Measurable* object, size_t size,
                                   size_t alignment) {
  if (measured_size != nullptr) {
    *measured_size = size;
    return;
  }
  void* start = dynamic_cast<void*>(object);
  object->~Measurable();
  alignment > __STDCPP_DEFAULT_NEW_ALIGNMENT__
      ? ::operator delete(start, std::align_val_t{alignment})
      : ::operator delete(start);
}

void note_parentless(nn::Module& module) noexcept try {
  const std::lock_guard lock(parentless().mutex);
  parentless().modules.insert(&module);
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
  // A move must not throw. The cost is that member_modules() misses this one.
}

void forget_parentless(nn::Module& module) noexcept {
  const std::lock_guard lock(parentless().mutex);
  parentless().modules.erase(&module);
}

std::vector<nn::Module*> member_modules(const nn::Module& owner) {
  const Bytes object = bytes_of(owner);
  const auto as_key = [](const std::byte* address) {
    return reinterpret_cast<nn::Module*>(const_cast<std::byte*>(address));
  };
  const std::lock_guard lock(parentless().mutex);
  const auto& all = parentless().modules;
  std::vector<nn::Module*> members(
      all.lower_bound(as_key(object.data())),
      all.lower_bound(as_key(object.data() + object.size())));
  std::erase(members, &owner);
  return members;
}

void copy_bytes(const nn::Module& from, void* to, size_t size,
                const void* mask) {
  const Bytes source = bytes_of(from);
  auto* target = static_cast<std::byte*>(to);
  for (size_t i = 0; i < std::min(size, source.size()); ++i) {
    const std::byte kept =
        mask == nullptr ? std::byte{0} : static_cast<const std::byte*>(mask)[i];
    target[i] = (target[i] & kept) | (source[i] & ~kept);
  }
}

}  // namespace tandem::internal
