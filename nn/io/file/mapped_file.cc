#include "nn/io/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "nn/io/file/input_file.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::MappedFile;

enum class Writes { kNone, kPrivate, kShared };

MappedFile map(const char* operation, const std::string& path,
               int64_t element_bytes, std::optional<int64_t> size,
               Writes writes) {
  const internal::InputFile file(operation, path);
  const int64_t file_bytes = file.regular_size();
  if (size && *size > file_bytes / element_bytes) {
    file.fail("has ", file_bytes, " bytes, too few for ", *size,
              " elements of ", element_bytes);
  }
  if (!size && file_bytes % element_bytes != 0) {
    file.fail("has ", file_bytes,
              " bytes, which is no whole number of elements of ",
              element_bytes);
  }
  const int64_t count = size.value_or(file_bytes / element_bytes);
  if (count == 0) {
    return {};
  }
  const int descriptor =
      open(path.c_str(),
           (writes == Writes::kShared ? O_RDWR : O_RDONLY) | O_CLOEXEC);
  if (descriptor < 0) {
    file.fail("cannot be opened: ", std::strerror(errno));
  }
  const absl::Cleanup close_it = [&] { close(descriptor); };
  const size_t bytes = count * element_bytes;
  // Without MAP_NORESERVE, a private mapping would have to fit in memory.
  void* data = mmap(
      nullptr, bytes,
      writes == Writes::kNone ? PROT_READ : PROT_READ | PROT_WRITE,
      writes == Writes::kPrivate ? MAP_PRIVATE | MAP_NORESERVE : MAP_SHARED,
      descriptor, 0);
  if (data == MAP_FAILED) {
    file.fail("cannot be mapped: ", std::strerror(errno));
  }
  return {std::shared_ptr<void>(data,
                                [bytes](void* start) { munmap(start, bytes); }),
          count};
}

}  // namespace

Tensor from_file(const std::string& path, FromFileOptions options) {
  if (options.size.value_or(0) < 0) {
    internal::fail("from_file: size may not be negative, but is ",
                   *options.size);
  }
  const MappedFile file =
      map("from_file", path, internal::size_of(options.dtype), options.size,
          options.shared ? Writes::kShared : Writes::kPrivate);
  return internal::from_memory(file.data.get(), options.dtype, {file.size},
                               file.data);
}

MappedFile internal::map_for_reading(const std::string& path,
                                     int64_t element_bytes) {
  return map("Memmap", path, element_bytes, {}, Writes::kNone);
}

void MappedFile::check_range(int64_t start, int64_t stop) const {
  if (start < 0 || stop < start || stop > size) {
    fail("Memmap: the slice from ", start, " to ", stop, " is outside its ",
         size, " elements");
  }
}

}  // namespace tandem
