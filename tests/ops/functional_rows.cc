// The rows for the rarer activations, losses and norms, and for spectrograms.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/ops/reference.h"
#include "tests/ops/reference_layers.h"
#include "tests/ops/rows.h"

namespace tandem::test::functional_rows {
namespace {

using enum Draw;
using enum nn::Reduction;
using std::numbers::pi;

Cases plain() { return one({{3, 5}, {}}) + one({{4, 5}}, kTied); }
Cases pair(Draw b) { return many({{{3, 5}, {3, 5}}}, {kAny, b}); }

double ramp(double x) { return std::clamp(x / 6 + 0.5, 0.0, 1.0); }

double smooth_l1(double error, double beta) {
  return std::abs(error) < beta ? error * error / 2 / beta
                                : std::abs(error) - beta / 2;
}

// Each element over the root of the mean square of its row, plus `eps`.
Values over_rms(const Values& x, double eps) {
  const int64_t size = x.shape.back();
  return generate(x.shape, [&](const Index& i) {
    const size_t row = x.position(i) - i.back();
    const auto square = [&](int64_t k) { return std::pow(x.data[row + k], 2); };
    return x.at(i) / std::sqrt(sum_below(size, square) / size + eps);
  });
}

double cosine(const Values& a, const Values& b, int64_t row) {
  const auto dot = [&](const Values& x, const Values& y) {
    return sum_below(
        a.shape[1], [&](int64_t k) { return x.at({row, k}) * y.at({row, k}); });
  };
  return dot(a, b) / std::sqrt(dot(a, a) * dot(b, b));
}

double hann(int64_t place, int64_t period) {
  return std::pow(std::sin(pi * place / period), 2);
}

// Of [N, L], by the definition. The window is as long as a frame.
Values spectra(const Values& x, int64_t size, int64_t hop, int64_t frequencies,
               const std::function<double(int64_t)>& window) {
  const int64_t frames = (x.shape[1] - size) / hop + 1;
  return generate({x.shape[0], frequencies, frames, 2}, [&](const Index& i) {
    return sum_below(size, [&](int64_t t) {
      const double angle = -2 * pi * (i[1] * t % size) / size;
      return x.at({i[0], i[2] * hop + t}) * window(t) *
             (i[3] == 0 ? std::cos(angle) : std::sin(angle));
    });
  });
}

}  // namespace

std::vector<Sample> all() {
  using ref::average, ref::reduce, ref::total;
  // clang-format off
  return {
    // Activations. The factors put ties on the kinks.
    {"F.mish(a)", plain(), OP(nn::mish(a)), EACH(a * std::tanh(std::log1p(std::exp(a))))},
    {"F.relu6(a * 6)", plain(), OP(nn::relu6(a * 6)), EACH(std::clamp(a * 6, 0.0, 6.0))},
    {"F.hardsigmoid(a * 3)", plain(), OP(nn::hardsigmoid(a * 3)), EACH(ramp(a * 3))},
    {"F.hardswish(a * 3)", plain(), OP(nn::hardswish(a * 3)), EACH(a * 3 * ramp(a * 3))},
    {"F.elu(a, 0.5)", plain(), OP(nn::elu(a, {0.5})), EACH(a > 0 ? a : std::expm1(a) / 2)},
    {"F.glu(a, 1)", one({{2, 4, 3}}), OP(nn::glu(a, 1)), ELEMENTS(DIMS(2, 2, 3), a.at(i) / (1 + std::exp(-a.at({i[0], i[1] + 2, i[2]}))))},
    {"F.softmax(F.relu(a), -1)", one({{2, 3}}), OP(nn::softmax(nn::relu(a), -1)),
     TRUTH(ref::each({ref::log_softmax(ref::each(in, FORMULA(std::max(a, 0.0))), 1)}, FORMULA(std::exp(a))))},

    // Losses.
    {"F.smooth_l1_loss(a, b, reduction='none', beta=0.75)", pair(kAny), OP(nn::smooth_l1_loss(a, b, {kNone, 0.75})), EACH(smooth_l1(a - b, 0.75))},
    {"F.smooth_l1_loss(a, b, reduction='none', beta=0)", pair(kAny), OP(nn::smooth_l1_loss(a, b, {kNone, 0})), EACH(std::abs(a - b))},
    {"F.kl_div(a, b, reduction='batchmean')", pair(kPositive), OP(nn::kl_div(a, b, {kBatchMean})),
     TRUTH(reduce(ref::each(in, FORMULA(b * (std::log(b) - a) / 3)), total))},
    {"F.kl_div(a, b.to(a), reduction='none')", pair(kMask), OP(nn::kl_div(a, b.to(a), {kNone})), EACH(-a * b)},
    {"F.kl_div(a, b, log_target=True)", pair(kAny), OP(nn::kl_div(a, b, {.log_target = true})),
     TRUTH(reduce(ref::each(in, FORMULA(std::exp(b) * (b - a))), average))},
    {"F.cross_entropy(a, b)", many({{{4, 3}, {4, 3}}, {{2, 3, 2}, {2, 3, 2}}}, {kAny, kUnit}), OP(nn::cross_entropy(a, b)),
     TRUTH(reduce(ref::each({ref::log_softmax(a, 1), b}, FORMULA(-3 * a * b)), average))},
    {"F.cross_entropy(a, b, c, label_smoothing=0.3)", many({{{4, 3}, {4, 3}, {3}}}, {kAny, kUnit, kConstant}),
     OP(nn::cross_entropy(a, b, {.weight = c, .label_smoothing = 0.3})),
     TRUTH(reduce(ref::each({ref::log_softmax(a, 1), b, c}, FORMULA(-3 * a * (0.7 * b + 0.1) * c)), average))},

    // Norms.
    {"F.batch_norm(a, None, None, b, c, True)", many({{{4, 3}, {3}, {3}}, {{2, 3, 2, 2, 2}, {3}, {3}}}), OP(nn::batch_norm(a, {}, {}, {b, c, true})),
     TRUTH(ref::affine(ref::standardize(a, 1e-5), b, c))},
    {"F.batch_norm(a, b, c, eps=0.1)", many({{{2, 3, 4}, {3}, {3}}}, {kAny, kConstant, kConstant}), OP(nn::batch_norm(a, b, c, {.eps = 0.1})),
     TRUTH(ref::standardize(a, b, c, 0.1))},
    {"F.rms_norm(a, (5,), b, 0.1)", many({{{2, 3, 5}, {5}}}), OP(nn::rms_norm(a, 5, b, 0.1)), TRUTH(ref::each({over_rms(a, 0.1), b}, FORMULA(a * b)))},
    {"F.rms_norm(a, (3, 2))", one({{2, 3, 2}}), OP(nn::rms_norm(a, {3, 2})), TRUTH(ref::reshape(over_rms(ref::reshape(a, {2, 6}), 0), a.shape))},
    {"F.cosine_similarity(a, b)", many({{{3, 4}, {3, 4}}, {{3, 4}, {4}}}), OP(nn::cosine_similarity(a, b)), ELEMENTS(DIMS(3), cosine(a, b, i[0]))},

    // Spectrograms. A frame of 66 is transformed in two rounds.
    {"torch.hann_window(6)", one({{2}}), OP(hann_window(6, {.device = a.device()})), ELEMENTS(DIMS(6), hann(i[0], 6)), DType::kFloat32},
    {"torch.hann_window(5, False, dtype=a.dtype)", one({{2}}), OP(hann_window(5, {false, a.dtype(), a.device()})), ELEMENTS(DIMS(5), hann(i[0], 4))},
    {"torch.stft(a, 8, return_complex=False)", one({{2, 13}}), OP(stft(a, 8)),
     TRUTH(spectra(ref::pad(a, {4, 4, 0, 0}, nn::PadMode::kReflect), 8, 2, 5, [](int64_t) { return 1; }))},
    {"torch.stft(a, 66, 7, 5, b, False, normalized=True, onesided=False, return_complex=False)", many({{{1, 75}, {5}}}),
     OP(stft(a, 66, {.hop_length = 7, .win_length = 5, .window = b, .center = false, .normalized = true, .onesided = false})),
     TRUTH(spectra(a, 66, 7, 66, [&](int64_t t) { return t >= 30 && t < 35 ? b.data[t - 30] / std::sqrt(66) : 0; }))},
  };
  // clang-format on
}

}  // namespace tandem::test::functional_rows
