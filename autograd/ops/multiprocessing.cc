#include "autograd/multiprocessing.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "autograd/tape/tensor_impl.h"
#include "tensor/core/shared_memory.h"
#include "tensor/fail.h"

namespace tandem {
namespace internal {
namespace {

// The deleter of a buffer that maps a file, by which such buffers are known.
struct SharedFile {
  void operator()(Buffer* buffer) const {
    munmap(buffer->data(), buffer->bytes());
    close(descriptor);
    delete buffer;
  }

  int descriptor;
};

// The buffer closes `file`, and keeps `kept` alive.
std::shared_ptr<Buffer> map_buffer(int file, int64_t bytes,
                                   std::shared_ptr<void> kept = nullptr) {
  void* data =
      file >= 0 && ftruncate(file, bytes) == 0
          ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
          : MAP_FAILED;
  if (data == MAP_FAILED) {
    const int error = errno;
    if (file >= 0) {
      close(file);
    }
    fail("share_memory_: cannot map ", bytes, " bytes: ", std::strerror(error));
  }
  return {new Buffer(data, bytes, std::move(kept)), SharedFile{file}};
}

}  // namespace

int shared_file_of(const Tensor& x) {
  const auto* file =
      std::get_deleter<SharedFile>(array_of(x).storage()->buffer);
  return file != nullptr ? file->descriptor : -1;
}

Tensor map_shared_file(int file, DType dtype) {
  const int64_t bytes = lseek(file, 0, SEEK_END);
  const auto storage =
      std::make_shared<Storage>(Device::cpu(), dtype, bytes / size_of(dtype));
  storage->buffer = map_buffer(file, bytes);
  return wrap(Array::whole(storage));
}

}  // namespace internal

Tensor share_memory_(const Tensor& x) {
  internal::impl(x, "share_memory_");
  if (!x.device().is_cpu()) {
    internal::fail(
        "share_memory_: processes share only the CPU's memory, but "
        "this tensor is on ",
        x.device());
  }
  if (is_shared(x) || internal::array_of(x).storage()->size == 0) {
    return x;
  }
  internal::share_memory(x, "share_memory_()");
  const internal::Array& array = internal::array_of(x);
  stop_sharing(
      array);  // Only its waiting and its change of layout were wanted.

  // Exports of the old buffer will end on the new one, so it takes their count.
  internal::Storage& storage = *array.storage();
  const int exports = storage.buffer->sharers;
  const auto moved =
      internal::map_buffer(memfd_create("tandem", MFD_CLOEXEC), storage.bytes(),
                           exports > 0 ? storage.buffer : nullptr);
  std::memcpy(moved->data(), storage.data(), storage.bytes());
  moved->sharers += exports;
  storage.buffer = moved;
  return x;
}

bool is_shared(const Tensor& x) {
  internal::impl(x, "is_shared");
  return internal::shared_file_of(x) >= 0;
}

}  // namespace tandem
