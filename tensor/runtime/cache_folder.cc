#include "tensor/runtime/cache_folder.h"

#include <cstdlib>
#include <utility>

namespace tandem::internal {

std::optional<std::filesystem::path> cache_folder() {
  constexpr std::pair<const char*, const char*> kChoices[] = {
      {"TANDEM_CACHE", ""},
      {"XDG_CACHE_HOME", "tandem"},
      {"HOME", ".cache/tandem"}};
  for (const auto& [variable, below] : kChoices) {
    if (const char* folder = std::getenv(variable);
        folder != nullptr && *folder != '\0') {
      return std::filesystem::absolute(folder) / below;
    }
  }
  return std::nullopt;
}

}  // namespace tandem::internal
