#include "tensor/core/out_of_memory.h"

#include <string>

#include "tensor/error.h"

namespace tandem::internal {
namespace {

constexpr const char* kMessage = "out of memory: the host has none left";

// Copying an Error takes no memory. This one is made at start, and never freed.
const OutOfMemoryError* const kPrepared = new OutOfMemoryError(kMessage);

}  // namespace

void fail_out_of_host_memory(const char* op) {
  try {
    throw OutOfMemoryError(std::string(kMessage) + " for " + op);
  } catch (const std::bad_alloc&) {
    throw OutOfMemoryError(*kPrepared);
  }
}

}  // namespace tandem::internal
