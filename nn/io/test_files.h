// Files for tests of readers and writers.
#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "nn/io/example_files.h"
#include "tensor/error.h"

namespace tandem::test {

// A new, empty folder, which Bazel removes after the test.
std::string new_folder();

// Creates the folders on the way to `path` too.
void write_file(const std::string& path, std::string_view bytes);
std::string read_file(const std::string& path);
std::vector<std::string> names_in(const std::string& folder);

// Matches a callable that throws an Error with each of `parts` in its message.
template <class... Parts>
auto throws_with(const Parts&... parts) {
  return testing::ThrowsMessage<Error>(
      testing::AllOf(testing::HasSubstr(parts)...));
}

}  // namespace tandem::test
