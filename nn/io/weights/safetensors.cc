// A safetensors file is the header's length in eight little-endian bytes, the
// header, and then the tensors' bytes with no gaps.
#include "nn/io/safetensors.h"

#include <new>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "nn/io/file/atomic_file.h"
#include "nn/io/file/input_file.h"
#include "nn/io/weights/safetensors_header.h"
#include "nn/io/weights/stored_array.h"
#include "nn/io/weights/weight_formats.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::InputFile;
using internal::SafetensorsHeader;

constexpr size_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.

SafetensorsHeader read_header(InputFile& file) {
  std::vector<uint8_t> head = file.read(kLengthBytes + 1);
  if (head.size() <= kLengthBytes) {
    head.empty()
        ? file.fail("is empty")
        : file.fail(absl::StrCat("is cut off after ", head.size(), " bytes"));
  }
  const uint64_t length =
      internal::little_endian(std::span(head).first(kLengthBytes));
  const char first = static_cast<char>(head.back());
  // Text, and every other format's signature, make a length far beyond 32 bits.
  if (length == 0 || length >> 32 != 0 ||
      std::string_view("{ \t\r\n").find(first) == std::string_view::npos) {
    file.fail_as_not("a safetensors file", std::move(head));
  }
  if (length > kMaxHeaderBytes) {
    file.fail(absl::StrCat("claims a header of ", length,
                           " bytes, which is over the limit of ",
                           kMaxHeaderBytes));
  }
  std::vector<uint8_t> text = file.read_promised(length - 1);
  text.insert(text.begin(), first);
  return SafetensorsHeader::parse(file, text);
}

}  // namespace

internal::Entries internal::read_safetensors(InputFile& file,
                                             SafetensorsMetadata& metadata) {
  SafetensorsHeader header = read_header(file);
  file.expect_at_least(header.data_bytes);
  Entries entries;
  for (const auto& [name, array, packed_type] : header.arrays) {
    if (packed_type.empty()) {
      entries.add(name, array.decode(file.read_promised(array.bytes)));
    } else {
      file.skip(array.bytes);
      entries.add(name, Entry::left_out("has the type " + packed_type));
    }
  }
  file.expect_end();
  metadata = std::move(header.metadata);
  return entries;
}

StateDict internal::read_safetensors(const char* operation,
                                     const std::string& path,
                                     SafetensorsMetadata& metadata) try {
  InputFile file(operation, path);
  return read_safetensors(file, metadata).finish(operation, path);
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>(operation, ": out of memory for ", path);
}

void internal::write_safetensors(const char* operation, const StateDict& state,
                                 const std::string& path,
                                 const SafetensorsMetadata& metadata) try {
  std::vector<Tensor> order;
  std::string header;
  try {
    header = SafetensorsHeader::describe(state, metadata, order);
  } catch (const Error& error) {
    fail(operation, ": cannot write ", path, ": ", error.what());
  }
  if (header.size() > kMaxHeaderBytes) {
    fail(operation, ": cannot write ", path, ": its header of ", header.size(),
         " bytes would be over the limit of ", kMaxHeaderBytes);
  }
  std::string length;
  for (size_t i = 0; i < kLengthBytes; ++i) {
    length += static_cast<char>(header.size() >> 8 * i);
  }
  AtomicFile file(operation, path);
  file.write(length + header);
  for (const Tensor& tensor : order) {
    write_stored(file, tensor);
  }
  file.commit();
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>(operation, ": out of memory for ", path);
}

StateDict load_safetensors(const std::string& path) {
  SafetensorsMetadata unused;
  return internal::read_safetensors("load_safetensors", path, unused);
}

SafetensorsMetadata load_safetensors_metadata(const std::string& path) try {
  InputFile file("load_safetensors_metadata", path);
  return read_header(file).metadata;
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>(
      "load_safetensors_metadata: out of memory for ", path);
}

void save_safetensors(const StateDict& state, const std::string& path,
                      const SafetensorsMetadata& metadata) {
  internal::write_safetensors("save_safetensors", state, path, metadata);
}

}  // namespace tandem
