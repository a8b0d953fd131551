// Python sees every attribute that a module is given, and C++20 has no such
// reflection. But it can tell which bytes an object occupies. That is enough to
// find the member that holds a tensor, and the modules that are members.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

namespace tandem::nn {
class Module;
}  // namespace tandem::nn

namespace tandem::internal {

using Bytes = std::span<const std::byte>;

// The whole derived object. During construction that is the class whose
// constructor is running, and nothing if that class is abstract.
Bytes bytes_of(const nn::Module& module);

// What `delete module` does. An `alignment` of 0 is the default one.
void measure_or_delete(nn::Module* module, size_t size, size_t alignment);

// Modules are noted for as long as they live and have no parent.
void note_parentless(nn::Module& module) noexcept;
void forget_parentless(nn::Module& module) noexcept;

// The modules without a parent that are members of `owner`, at any depth.
std::vector<nn::Module*> member_modules(const nn::Module& owner);

// Copies at most `size` bytes. With a `mask`, only the bits that are 0 in it.
void copy_bytes(const nn::Module& from, void* to, size_t size,
                const void* mask);

// Returns false if the compiler cannot tell where an M has padding.
template <class M>
bool copy_padding([[maybe_unused]] const nn::Module& from,
                  [[maybe_unused]] M& to) {
#if __has_builtin(__builtin_clear_padding)
  union Mask {
    Mask() {}
    ~Mask() {}
    M unconstructed;
  } mask;
  std::memset(static_cast<void*>(&mask), 0xFF, sizeof mask);
  __builtin_clear_padding(&mask);
  copy_bytes(from, &to, sizeof(M), &mask);
  return true;
#else
  return false;
#endif
}

}  // namespace tandem::internal
