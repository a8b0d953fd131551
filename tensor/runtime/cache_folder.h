// The folder of everything that Tandem downloads or compiles.
#pragma once

#include <filesystem>
#include <optional>

namespace tandem::internal {

// $TANDEM_CACHE, $XDG_CACHE_HOME/tandem or ~/.cache/tandem, as for bazelw. It
// may not exist yet.
std::optional<std::filesystem::path> cache_folder();

}  // namespace tandem::internal
