#include "autograd/stft.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "autograd/ops/common.h"
#include "autograd/resize.h"

namespace tandem {
namespace {

using nn::fail;
using std::numbers::pi;

// Up to this size, a transform is one product with the DFT matrix.
constexpr int64_t kMaxDirect = 32;

// An imaginary part that is undefined is zero.
struct Complex {
  template <class F>
  Complex each(F f) const {
    return {f(real), imaginary.defined() ? f(imaginary) : Tensor()};
  }

  template <class Multiply>
  Complex times(const Complex& other, Multiply multiply) const {
    Complex product{multiply(real, other.real),
                    multiply(real, other.imaginary)};
    if (imaginary.defined()) {
      product.real = product.real - multiply(imaginary, other.imaginary);
      product.imaginary = product.imaginary + multiply(imaginary, other.real);
    }
    return product;
  }

  Tensor real, imaginary;
};

// exp(-2 pi i row column / n), as [rows, columns].
Complex roots_of_unity(int64_t rows, int64_t columns, int64_t n,
                       const Tensor& like) {
  const TensorOptions exact{DType::kFloat64, like.device()};
  const Tensor angles =
      outer(arange(rows, exact), arange(columns, exact)) % n * (-2 * pi / n);
  return {angles.cos().to(like.dtype()), angles.sin().to(like.dtype())};
}

// The discrete Fourier transform of the last dimension, after Cooley and Tukey:
// one of size p q is made of those of sizes p and q.
Complex fourier(const Complex& x) {
  const int64_t n = x.real.size(-1);
  int64_t p = std::min(n, kMaxDirect);
  while (n % p != 0) {
    --p;
  }
  if (p == n || p == 1) {
    return x.times(
        roots_of_unity(n, n, n, x.real),
        [](const Tensor& a, const Tensor& b) { return matmul(a, b); });
  }
  const int64_t q = n / p;
  const auto turned = [](const Tensor& y) { return y.transpose(-2, -1); };
  const Complex columns = fourier(x.each([&](const Tensor& y) {
    return turned(y.reshape({y.numel() / n, p, q}));
  }));
  const Complex twiddled =
      columns.times(roots_of_unity(q, p, n, x.real),
                    [](const Tensor& a, const Tensor& b) { return a * b; });
  return fourier(twiddled.each(turned)).each([&](const Tensor& y) {
    return turned(y).reshape(x.real.shape());
  });
}

}  // namespace

Tensor hann_window(int64_t length, const WindowOptions& options) {
  const DType dtype = options.dtype.value_or(get_default_dtype());
  if (!is_floating(dtype)) {
    fail("hann_window: needs a floating-point type, not ", dtype);
  }
  const Tensor places = arange(length, {DType::kFloat64, options.device});
  const int64_t period = options.periodic ? length : length - 1;
  const Tensor window =
      length <= 1 ? places + 1 : 0.5 - 0.5 * (places * (2 * pi / period)).cos();
  return window.to(dtype);
}

Tensor stft(const Tensor& input, int64_t n_fft, const StftOptions& options) {
  if (options.return_complex) {
    fail(
        "stft: there is no complex type; without return_complex, the last "
        "dimension holds both parts");
  }
  check_floating("stft", input);
  const int64_t hop = options.hop_length.value_or(n_fft / 4);
  const int64_t length = options.win_length.value_or(n_fft);
  if (input.dim() < 1 || input.dim() > 2 || hop < 1 || length < 1 ||
      length > n_fft || n_fft > INT32_MAX) {
    fail(
        "stft: needs input [L] or [N, L], a positive hop_length, and a "
        "win_length from 1 to n_fft, but got ",
        input.shape(), ", ", hop, ", ", length, " and ", n_fft);
  }
  if (options.window.defined() && options.window.shape() != Shape{length}) {
    fail("stft: the window must be [", length, "], but is ",
         options.window.shape());
  }
  const int64_t margin = options.center ? n_fft / 2 : 0;
  if (input.size(-1) + 2 * margin < n_fft) {
    fail("stft: input ", input.shape(), " is shorter than n_fft, ", n_fft);
  }
  return in_float32("stft", input, [&](const Tensor& x) {
    const AutocastGuard off(DType::kFloat32);
    const Tensor window =
        options.window.defined() ? options.window : x.new_ones({length});
    const int64_t before = (n_fft - length) / 2;
    const Tensor frames = nn::pad(x, {margin, margin}, {options.pad_mode})
                              .unfold(-1, n_fft, hop) *
                          nn::pad(window, {before, n_fft - length - before});
    const Complex spectra = fourier({frames}).each([&](const Tensor& part) {
      return part.narrow(-1, 0, options.onesided ? n_fft / 2 + 1 : n_fft)
          .transpose(-2, -1);
    });
    const Tensor both = stack({spectra.real, spectra.imaginary}, -1);
    return options.normalized ? both / std::sqrt(n_fft) : both;
  });
}

}  // namespace tandem
