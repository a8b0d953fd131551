// The short-time Fourier transform, for spectrograms.
#pragma once

#include <cstdint>
#include <optional>

#include "autograd/conv.h"
#include "autograd/tensor.h"

namespace tandem {

struct WindowOptions {
  bool periodic = true;
  std::optional<DType> dtype;
  std::optional<Device> device;
};

Tensor hann_window(int64_t length, const WindowOptions& options = {});

struct StftOptions {
  std::optional<int64_t> hop_length;  // By default, n_fft / 4.
  std::optional<int64_t> win_length;  // By default, n_fft.
  Tensor window;                      // By default, ones.
  bool center = true;
  nn::PadMode pad_mode = nn::PadMode::kReflect;
  bool normalized = false;
  bool onesided = true;
  bool return_complex =
      false;  // There is no complex type, so true is an error.
};

// [L] or [N, L] to [..., frequencies, frames, 2]: the real and imaginary parts,
// as PyTorch gives them with return_complex=False. A frame costs n_fft times
// the sum of its factors, so a large prime is slow.
Tensor stft(const Tensor& input, int64_t n_fft,
            const StftOptions& options = {});

}  // namespace tandem
