// A user's program. It fits a line, and fails unless it finds it.
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>

#include "tandem.h"

#ifdef OWN_ABSEIL
#include <absl/strings/str_cat.h>
static_assert(absl::kIsTheUsersOwn);
#endif

#ifdef OWN_LIBRARIES
// What a user's own zlib, libpng, libtiff, libzip and oneDNN would define.
// Tandem must not call them.
extern "C" {
void deflate() { std::abort(); }
void inflate() { std::abort(); }
void png_create_read_struct() { std::abort(); }
void zip_open() { std::abort(); }
void _TIFFmemset() { std::abort(); }
void dnnl_engine_create() { std::abort(); }
}
#endif

bool is_cut_off(void (*load)()) {
  try {
    load();
    return false;
  } catch (const tandem::FileError& error) {
    return std::string(error.what()).find("cut off") != std::string::npos;
  }
}

int main() {
  using namespace tandem;  // NOLINT(google-build-using-namespace)
  nn::Linear line(1, 1);
  optim::SGD optimizer(line.parameters(), {.lr = 0.1});
  auto step = compile([&](const Tensor& x) {
    optimizer.zero_grad();
    nn::mse_loss(line(x), 3 * x - 1).backward();
    optimizer.step();
  });
  for (int i = 0; i < 200; ++i) {
    step(randn({16, 1}));
  }
  save_image(full({1, 2, 2}, 9, {DType::kUInt8}), "picture.png");
  bool good =
      std::abs(line.weight.item<double>() - 3) < 1e-3 &&
      load_image("picture.png").sum().item<int>() == 108 &&
      matmul(ones({200, 200}), ones({200, 200})).amin().item<int>() == 200;
  try {
    line(ones({2, 2}));
    good = false;
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
  }
  SummaryWriter("logs").add_scalar("slope", line.weight);
  export_onnx(line, {ones({2, 1})}, "line.onnx");
  good = good && std::ifstream("line.onnx").peek() != EOF;
  // Files that end early, but only libzip and libtiff can tell.
  std::ofstream("cut.npz") << "PK\3\4";
  std::ofstream("cut.tif") << "II*" << '\0' << "\10\1\1\1";
  good = good && is_cut_off([] { load_weights("cut.npz"); }) &&
         is_cut_off([] { load_image("cut.tif"); });
  std::cout << (good ? "trained: " : "wrong: ") << line.weight << '\n'
            << step.stats() << '\n';
  return good ? 0 : 1;
}
