// The rows for resampling, pooling, normalisation, attention and the like.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/ops/reference.h"
#include "tests/ops/reference_layers.h"
#include "tests/ops/rows.h"

namespace tandem::test::model_rows {
namespace {

using Draw::kAny, Draw::kLabel, Draw::kMask, Draw::kTied, Draw::kUnit;
using enum nn::InterpolateMode;
using enum nn::PadMode;
using enum nn::Reduction;

Cases picture() { return one({{2, 3, 5, 7}}); }
Cases pictures() { return one({{2, 3, 5, 7}, {0, 2, 4, 4}, {2, 4, 6}}); }
Cases plain() { return one({{3, 5}, {}}) + one({{4, 5}}, kTied); }
Cases pairs() {
  return many({{{3, 5}, {3, 5}}}) + many({{{4, 5}, {4, 5}}}, {kTied, kTied});
}
Cases attended() {
  return many(
      {{{2, 2, 3, 4}, {2, 2, 5, 4}, {2, 2, 5, 3}}, {{4, 2}, {3, 2}, {3, 2}}});
}

// Each head of [B, H, rows, columns] twice.
Values in_pairs(const Values& heads) {
  Shape shape = heads.shape;
  shape[1] *= 2;
  return generate(shape, [&](const Index& i) {
    return heads.at({i[0], i[1] / 2, i[2], i[3]});
  });
}

double huber(double error, double delta) {
  return std::abs(error) <= delta ? error * error / 2
                                  : delta * std::abs(error) - delta * delta / 2;
}

double surprise(double p, double target) {
  return -target * std::log(p) - (1 - target) * std::log(1 - p);
}

}  // namespace

std::vector<Sample> all() {
  using ref::average, ref::largest, ref::reduce, ref::total;
  using std::numbers::pi, std::numbers::sqrt2;
  // clang-format off
  return {
    // Padding and resampling.
    {"F.pad(a, (1, 2, 0, 1), value=0.5)", pictures(), OP(nn::pad(a, {1, 2, 0, 1}, {.value = 0.5})),
     TRUTH(ref::pad(a, {1, 2, 0, 1}, kConstant, 0.5))},
    {"F.pad(a, (-1, 2, 1, -2))", picture(), OP(nn::ZeroPad2d({-1, 2, 1, -2})(a)),
     TRUTH(ref::pad(a, {-1, 2, 1, -2}, kConstant))},
    {"F.pad(a, (3, 1, 2, 3), 'reflect')", pictures(), OP(nn::ReflectionPad2d({3, 1, 2, 3})(a)),
     TRUTH(ref::pad(a, {3, 1, 2, 3}, kReflect))},
    {"F.pad(a, (2, 2, 2, 2), 'replicate')", picture(), OP(nn::ReplicationPad2d(2)(a)),
     TRUTH(ref::pad(a, {2, 2, 2, 2}, kReplicate))},
    {"F.pad(a, (7, 1, 0, 2), 'circular')", picture(), OP(nn::pad(a, {7, 1, 0, 2}, {kCircular})),
     TRUTH(ref::pad(a, {7, 1, 0, 2}, kCircular))},
    {"F.interpolate(a, scale_factor=2)", picture(), OP(nn::Upsample({.scale_factor = 2})(a)),
     TRUTH(ref::nearest(a, {10, 14}))},
    {"F.interpolate(a, scale_factor=2.1)", picture(), OP(nn::interpolate(a, {.scale_factor = 2.1})),
     TRUTH(ref::nearest(a, {10, 14}))},
    {"F.interpolate(a, scale_factor=1.1, mode='bilinear')", picture(),
     OP(nn::interpolate(a, {.scale_factor = 1.1, .mode = kBilinear})), TRUTH(a)},
    {"F.pad(a, (-1, 2, 0, 0), 'circular')", picture(), OP(nn::pad(a, {-1, 2, 0, 0}, {kCircular})),
     TRUTH(ref::pad(ref::slice(a, 3, 1, 6), {0, 2, 0, 0}, kCircular))},
    {"F.interpolate(a, (3, 9))", picture(), OP(nn::interpolate(a, {Size2d(3, 9)})), TRUTH(ref::nearest(a, {3, 9}))},
    {"F.interpolate(a, scale_factor=1.5, mode='bilinear')", picture(),
     OP(nn::interpolate(a, {.scale_factor = 1.5, .mode = kBilinear})),
     TRUTH(ref::bilinear(a, {7, 10}, [](size_t, double i) { return (i + 0.5) / 1.5 - 0.5; }))},
    {"F.interpolate(a, (2, 14), mode='bilinear')", picture(),
     OP(nn::interpolate(a, {.size = Size2d(2, 14), .mode = kBilinear})),
     TRUTH(ref::bilinear(a, {2, 14}, [](size_t axis, double i) { return (i + 0.5) * (axis == 0 ? 2.5 : 0.5) - 0.5; }))},
    {"F.interpolate(a, 9, mode='bilinear', align_corners=True)", picture(),
     OP(nn::interpolate(a, {.size = 9, .mode = kBilinear, .align_corners = true})),
     TRUTH(ref::bilinear(a, 9, [](size_t axis, double i) { return i * (axis == 0 ? 4 : 6) / 8; }))},
    {"F.pixel_shuffle(a, 2)", one({{2, 8, 3, 2}, {4, 1, 3}}), OP(nn::PixelShuffle(2)(a)), TRUTH(ref::pixel_shuffle(a, 2))},
    {"F.pixel_unshuffle(a, 2)", one({{2, 3, 4, 2}}), OP(nn::pixel_unshuffle(a, 2)),
     TRUTH(generate({2, 12, 2, 1}, [&](const Index& i) {
       return a.at({i[0], i[1] / 4, 2 * i[2] + i[1] / 2 % 2, 2 * i[3] + i[1] % 2}); }))},

    // Pooling.
    {"F.avg_pool2d(a, 2)", pictures(), OP(nn::AvgPool2d(2)(a)), TRUTH(ref::avg_pool(a, 2, 2, 0, true))},
    {"F.avg_pool2d(a, (3, 2), (2, 1), 1)", picture(), OP(nn::avg_pool2d(a, {3, 2}, {Size2d(2, 1), 1})),
     TRUTH(ref::avg_pool(a, {3, 2}, {2, 1}, 1, true))},
    {"F.avg_pool2d(a, 3, 2, 1, count_include_pad=False)", picture(), OP(nn::avg_pool2d(a, 3, {2, 1, false})),
     TRUTH(ref::avg_pool(a, 3, 2, 1, false))},
    {"F.adaptive_avg_pool2d(a, 1)", picture(), OP(nn::AdaptiveAvgPool2d(1)(a)), TRUTH(reduce(a, average, {2, 3}, true))},
    {"F.adaptive_avg_pool2d(a, (6, 3))", one({{2, 3, 5, 7}, {2, 4, 6}}), OP(nn::adaptive_avg_pool2d(a, {6, 3})),
     TRUTH(ref::adaptive_pool(a, {6, 3}, average))},
    {"F.adaptive_max_pool2d(a, 2)", one({{2, 3, 5, 4}}) + one({{2, 3, 5, 4}}, kTied), OP(nn::AdaptiveMaxPool2d(2)(a)),
     TRUTH(ref::adaptive_pool(a, 2, largest))},

    // Normalisation.
    {"F.layer_norm(a, (5,), b, c)", many({{{2, 3, 5}, {5}, {5}}, {{0, 5}, {5}, {5}}}), OP(nn::layer_norm(a, 5, b, c)),
     TRUTH(ref::each({ref::standardize_runs(a, 5, 1e-5), b, c}, FORMULA(a * b + c)))},
    {"F.layer_norm(a, (5, 7), eps=0.1)", picture(), OP(nn::LayerNorm({5, 7}, {0.1, false})(a)),
     TRUTH(ref::standardize_runs(a, 35, 0.1))},
    {"F.group_norm(a, 2, b, c)", many({{{2, 4, 3, 2}, {4}, {4}}, {{3, 12}, {12}, {12}}}), OP(nn::group_norm(a, 2, b, c)),
     TRUTH(ref::affine(ref::standardize_runs(a, count_of(a.shape) / a.shape[0] / 2, 1e-5), b, c))},
    {"F.instance_norm(a)", picture(), OP(nn::InstanceNorm2d(3)(a)), TRUTH(ref::standardize_runs(a, 35, 1e-5))},
    {"F.normalize(a)", one({{3, 5}}), OP(nn::normalize(a)),
     TRUTH(ref::each({a, reduce(a, ref::length, 1, true)}, FORMULA(a / b)))},

    // Embedding and attention.
    {"F.embedding(b, a)", many({{{3, 4}, {2, 5}}, {{3, 4}, {}}}, {kAny, kLabel}), OP(nn::embedding(b, a)),
     TRUTH(ref::embedding(b, a))},
    // PyTorch's own embedding has no second derivative for no indices.
    {"a[b]", many({{{3, 4}, {0}}}, {kAny, kLabel}), OP(nn::embedding(b, a)), TRUTH(ref::embedding(b, a))},
    {"F.one_hot(a, 4)", one({{2, 3}}, kLabel), OP(nn::one_hot(a, 4)),
     TRUTH(generate({2, 3, 4}, [&](const Index& i) { return a.at({i[0], i[1]}) == double(i[2]); })), DType::kInt64},
    {"F.scaled_dot_product_attention(a, b, c, is_causal=True)", attended(),
     OP(nn::scaled_dot_product_attention(a, b, c, {.is_causal = true})),
     TRUTH(ref::attention(a, b, c, std::pow(a.shape.back(), -0.5),
                          [](int64_t query, int64_t key) { return key <= query ? 0 : -INFINITY; }))},
    {"F.scaled_dot_product_attention(a, b, c, d, scale=0.3)", many({{{2, 3, 4}, {2, 5, 4}, {2, 5, 3}, {3, 5}}}),
     OP(nn::scaled_dot_product_attention(a, b, c, {.attn_mask = d, .scale = 0.3})),
     TRUTH(ref::attention(a, b, c, 0.3, [&](int64_t query, int64_t key) { return d.at({query, key}); }))},
    {"F.scaled_dot_product_attention(a, b, c, enable_gqa=True)", many({{{2, 4, 2, 4}, {2, 2, 3, 4}, {2, 2, 3, 2}}}),
     OP(nn::scaled_dot_product_attention(a, b, c, {.enable_gqa = true})),
     TRUTH(ref::attention(a, in_pairs(b), in_pairs(c), 0.5, [](int64_t, int64_t) { return 0; }))},
    {"F.scaled_dot_product_attention(a, b, c, d)", many({{{9, 4}, {2, 4}, {2, 3}, {9, 2}}}, {kAny, kAny, kAny, kMask}),
     OP(nn::scaled_dot_product_attention(a, b, c, {d})),
     TRUTH(ref::attention(a, b, c, 0.5, [&](int64_t query, int64_t key) { return std::log(d.at({query, key})); }))},

    // Activations.
    {"F.gelu(a)", plain(), OP(nn::GELU()(a)), EACH(a * std::erfc(-a / sqrt2) / 2)},
    {"F.gelu(a, approximate='tanh')", plain(), OP(nn::GELU({nn::Approximate::kTanh})(a)),
     EACH(a / 2 * (1 + std::tanh(std::sqrt(2 / pi) * (a + 0.044715 * a * a * a))))},
    {"F.silu(a)", plain(), OP(nn::SiLU()(a)), EACH(a / (1 + std::exp(-a)))},
    {"F.sigmoid(a)", one({{3, 5}}), OP(nn::Sigmoid()(a)), EACH(1 / (1 + std::exp(-a)))},
    {"F.logsigmoid(a)", plain(), OP(nn::logsigmoid(a)), EACH(-std::log(1 + std::exp(-a)))},
    {"F.prelu(a, b)", many({{{2, 3, 4}, {3}}, {{5}, {1}}}) + many({{{4, 5}, {5}}}, {kTied}), OP(nn::prelu(a, b)),
     TRUTH(generate(a.shape, [&](const Index& i) { return a.at(i) * (a.at(i) > 0 ? 1 : b.at({i[i.size() > 1]})); }))},
    {"F.dropout2d(a, 1.0)", picture(), OP(nn::dropout2d(a, 1)), EACH(0)},

    // Losses.
    {"F.l1_loss(a, b)", pairs(), OP(nn::l1_loss(a, b)), TRUTH(reduce(ref::each(in, FORMULA(std::abs(a - b))), average))},
    {"F.smooth_l1_loss(a, b)", many({{{3, 5}, {3, 5}}}), OP(nn::huber_loss(a, b)),
     TRUTH(reduce(ref::each(in, FORMULA(huber(a - b, 1))), average))},
    {"F.huber_loss(a, b, 'none', 1.5)", pairs(), OP(nn::huber_loss(a, b, {kNone, 1.5})), EACH(huber(a - b, 1.5))},
    {"F.binary_cross_entropy(a / 2 + 0.25, b)", many({{{3, 5}, {3, 5}}}, {kUnit, kUnit}),
     OP(nn::binary_cross_entropy(a / 2 + 0.25, b)),
     TRUTH(reduce(ref::each(in, FORMULA(surprise(a / 2 + 0.25, b))), average))},
    {"F.binary_cross_entropy(a.sigmoid(), b, c, reduction='sum')", many({{{3, 5}, {3, 5}, {5}}}, {kAny, kUnit, Draw::kConstant}),
     OP(nn::binary_cross_entropy(a.sigmoid(), b, {c, kSum})),
     TRUTH(reduce(ref::each(in, FORMULA(c * ref::binary_cross_entropy(a, b))), total))},
    {"F.nll_loss(a, b, c, ignore_index=1)", many({{{7, 3}, {7}, {3}}}, {kAny, kLabel, Draw::kConstant}),
     OP(nn::nll_loss(a, b, {c, 1})), TRUTH(ref::nll(a, b, c, 1))},
  };
  // clang-format on
}

}  // namespace tandem::test::model_rows
