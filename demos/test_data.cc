// Writes what demos_test.sh needs to the current folder.
#include <filesystem>
#include <string>

#include "demos/resnet.h"
#include "tandem.h"

namespace tandem::demos {
namespace {

// Noisy pictures of mixed sizes around one colour.
void save_pictures(const std::string& folder, const Tensor& color) {
  std::filesystem::create_directories(folder);
  for (int64_t i = 0; i < 10; ++i) {
    save_image((color.reshape({-1, 1, 1}) + 40 * rand({20 + i, 40 - i}))
                   .to(DType::kUInt8),
               folder + "/" + std::to_string(i) + ".png");
  }
}

void save_all() {
  manual_seed(0);
  save_pictures("colour/rosé wine", tensor({200, 50, 80}, {3}));
  save_pictures("colour/grass", tensor({20, 180, 30}, {3}));
  save_pictures("grey", tensor({100}, {1}));
  ResNet18 model;
  model.to(DType::kBFloat16);
  save_safetensors(model.state_dict(), "resnet.safetensors");
}

}  // namespace
}  // namespace tandem::demos

int main() { tandem::demos::save_all(); }
