// A substitute for Python's __setattr__, which registers a module's attributes.
// C++20 has no reflection, but it can tell which bytes an object occupies. That
// is enough to find the member that holds a tensor, and the member modules.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace tandem::nn {
class Module;
}  // namespace tandem::nn

namespace tandem::internal {

using Bytes = std::span<const std::byte>;

// The bytes of the most derived object. During construction, that is the class
// whose constructor is running. Empty if that class is abstract.
Bytes bytes_of(const nn::Module& module);

// A temporary that lasts to the end of the statement which registers a tensor.
// It then looks for the member in which that statement has stored the tensor.
struct MemberSearch {
  ~MemberSearch();

  nn::Module* module = nullptr;
  std::string name;
};

// Candidates for the member holding a registered tensor, as module offsets.
struct MemberClues {
  ptrdiff_t result, argument;    // Of add_parameter() or add_buffer().
  std::vector<ptrdiff_t> older;  // These held the tensor before that call.
};

// Maintain the set of live modules that have no parent, for member_modules().
void note_parentless(nn::Module& module) noexcept;
void forget_parentless(nn::Module& module) noexcept;

// The modules without a parent that are members of `owner`, at any depth.
std::vector<nn::Module*> member_modules(const nn::Module& owner);

// Copies at most `size` bytes. With a `mask`, only the bits that are 0 in it.
void copy_bytes(const nn::Module& from, void* to, size_t size,
                const void* mask);

// Copies the padding bytes of `from`. False if the compiler cannot find them.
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

// The base of nn::Module, through which bytes_of() learns the size of the
// derived class. That class must not declare an operator delete of its own.
class Measurable {
 public:
  virtual ~Measurable() = default;  // bytes_of() needs it as the first virtual.

  // NOLINTBEGIN(misc-new-delete-overloads)
  [[gnu::always_inline]] static void operator delete(
      Measurable* object, std::destroying_delete_t /*tag*/, size_t size) {
    measure_or_delete(object, size, 0);
  }
  [[gnu::always_inline]] static void operator delete(
      Measurable* object, std::destroying_delete_t /*tag*/, size_t size,
      std::align_val_t alignment) {
    measure_or_delete(object, size, static_cast<size_t>(alignment));
  }
  // For a constructor that throws.
  [[gnu::always_inline]] static void operator delete(void* memory) {
    ::operator delete(memory);
  }
  // NOLINTEND(misc-new-delete-overloads)

 protected:
  // Constructs an M over a copy of `original`'s bytes. Uninitialised bytes then
  // match, so the two objects differ only where a member does.
  template <class M, class... Args>
  static std::unique_ptr<M> construct_over(const nn::Module& original,
                                           Args&&... args) {
    const auto release = [](M* room) {
      std::allocator<M>().deallocate(room, 1);
    };
    std::unique_ptr<M, decltype(release)> room(std::allocator<M>().allocate(1));
    copy_bytes(original, room.get(), sizeof(M), nullptr);
    if constexpr (sizeof...(Args) == 0) {
      ::new (room.get()) M;
    } else {
      ::new (room.get()) M(std::forward<Args>(args)...);
    }
    std::unique_ptr<M> made(room.release());
    // A struct argument may copy in uninitialised bytes (an empty optional).
    if constexpr ((std::is_scalar_v<std::remove_cvref_t<Args>> && ...)) {
      static_cast<Measurable&>(*made).is_comparable_ =
          copy_padding(original, *made);
    }
    return made;
  }

  // Whether construct_over() made this object comparable byte by byte.
  bool is_comparable_ = false;

 private:
  // What `delete object` does. An `alignment` of 0 is the default one.
  static void measure_or_delete(Measurable* object, size_t size,
                                size_t alignment);
};

}  // namespace tandem::internal
