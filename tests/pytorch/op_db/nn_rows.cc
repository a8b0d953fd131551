// The rows for the functions of namespace nn, and for stft.
#include "tests/pytorch/op_db/rows.h"

namespace tandem::op_db {
namespace {

using namespace nn;  // NOLINT(google-build-using-namespace)

Reduction reduction(Arguments& a) {
  return a.choice<Reduction>("reduction", {"none", "mean", "sum", "batchmean"});
}

PadMode pad_mode(Arguments& a, const char* name) {
  return a.choice<PadMode>(name,
                           {"constant", "reflect", "replicate", "circular"});
}

InterpolateMode interpolate_mode(Arguments& a) {
  return a.choice<InterpolateMode>("mode", {"nearest", "bilinear", "bicubic"});
}

// A convolution's padding: by name, or else what `sizes` reads.
template <class Size>
Size padding(Arguments& a, Size (Arguments::*sizes)(const std::string&)) {
  if (!a.is("padding", "text")) {
    return (a.*sizes)("padding");
  }
  return a.choice<bool>("padding", {"valid", "same"}) ? kSamePadding : 0;
}

Results call_pad(Arguments& a) {
  return pad(a.input(), a.integers("pad"),
             {pad_mode(a, "mode"), a.optional_real("value").value_or(0)});
}

Results call_interpolate(Arguments& a) {
  return interpolate(
      a.input(), {a.optional_size2d("size"), a.optional_real("scale_factor"),
                  interpolate_mode(a), a.flag("align_corners")});
}

}  // namespace

// clang-format off
#define F "nn.functional."
#define UNARY(name) {F #name, "input", CALL(nn::name(a.input()))}
#define LOSS(name, more, ...) {F #name, "input, target, *, reduction='mean'" more, CALL(name(a.input(), a.tensor("target"), {__VA_ARGS__}))}
#define CONV(name, more, ...) {F #name, "input, weight, bias=None, stride=1, padding=0, " more, CALL(name(a.input(), a.tensor("weight"), a.optional_tensor("bias"), {__VA_ARGS__}))}

std::vector<Row> nn_rows() {
  const std::string pads = "input, pad, mode='constant', value=None";
  const std::string interpolates = "input, size=None, scale_factor=None, mode='nearest', align_corners=None, recompute_scale_factor=False, antialias=False";
  const std::string max_pools = "input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False";
  const std::string avg_pools = "input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None";
  return {
    // Activations.
    UNARY(relu), UNARY(relu6), UNARY(silu), UNARY(mish), UNARY(logsigmoid), UNARY(softplus), UNARY(hardsigmoid), UNARY(hardswish),
    {F "leaky_relu", "input, negative_slope=0.01", CALL(leaky_relu(a.input(), a.real("negative_slope")))},
    {F "elu", "input, alpha=1.0", CALL(elu(a.input(), {a.real("alpha")}))},
    {F "glu", "input, dim=-1", CALL(glu(a.input(), a.integer("dim")))},
    {F "gelu", "input, approximate='none'", CALL(gelu(a.input(), {a.choice<Approximate>("approximate", {"none", "tanh"})}))},
    {F "prelu", "input, weight", CALL(prelu(a.input(), a.tensor("weight")))},
    {F "dropout", "input, p=0.5, training=True", CALL(dropout(a.input(), a.real("p"), a.flag("training")))},
    {F "dropout2d", "input, p=0.5, training=True", CALL(dropout2d(a.input(), a.real("p"), a.flag("training")))},

    // Losses.
    LOSS(mse_loss, "", reduction(a)), LOSS(l1_loss, "", reduction(a)),
    LOSS(huber_loss, ", delta=1.0", reduction(a), a.real("delta")),
    LOSS(smooth_l1_loss, ", beta=1.0", reduction(a), a.real("beta")),
    LOSS(kl_div, ", log_target=False", reduction(a), a.flag("log_target")),
    LOSS(nll_loss, ", weight=None, ignore_index=-100", a.optional_tensor("weight"), a.integer("ignore_index"), reduction(a)),
    LOSS(cross_entropy, ", weight=None, ignore_index=-100, label_smoothing=0.0", a.optional_tensor("weight"), a.integer("ignore_index"), reduction(a), a.real("label_smoothing")),
    LOSS(binary_cross_entropy, ", weight=None", a.optional_tensor("weight"), reduction(a)),
    LOSS(binary_cross_entropy_with_logits, ", weight=None, pos_weight=None", a.optional_tensor("weight"), reduction(a), a.optional_tensor("pos_weight")),

    // Functions with weights.
    {F "linear", "input, weight, bias=None", CALL(linear(a.input(), a.tensor("weight"), a.optional_tensor("bias")))},
    {F "embedding", "weight, input, padding_idx=None", CALL(embedding(a.input(), a.tensor("weight"), {a.optional_integer("padding_idx")}))},
    {F "one_hot", "input, num_classes", CALL(one_hot(a.input(), a.integer("num_classes")))},
    CONV(conv1d, "dilation=1, groups=1", a.integer("stride"), padding(a, &Arguments::integer), a.integer("dilation"), a.integer("groups")),
    CONV(conv2d, "dilation=1, groups=1", a.size2d("stride"), padding(a, &Arguments::size2d), 0, a.size2d("dilation"), a.integer("groups")),
    CONV(conv3d, "dilation=1, groups=1", a.size3d("stride"), padding(a, &Arguments::size3d), a.size3d("dilation"), a.integer("groups")),
    CONV(conv_transpose1d, "output_padding=0, groups=1, dilation=1", a.integer("stride"), a.integer("padding"), a.integer("output_padding"), a.integer("groups"), true, a.integer("dilation")),
    CONV(conv_transpose2d, "output_padding=0, groups=1, dilation=1", a.size2d("stride"), a.size2d("padding"), a.size2d("output_padding"), a.size2d("dilation"), a.integer("groups")),
    {F "scaled_dot_product_attention", "input, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False",
     CALL(scaled_dot_product_attention(a.input(), a.tensor("key"), a.tensor("value"), {a.optional_tensor("attn_mask"), a.real("dropout_p"), a.flag("is_causal"), a.optional_real("scale"), a.flag("enable_gqa")}))},

    // Normalisation.
    {F "batch_norm", "input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5",
     CALL(batch_norm(a.input(), a.optional_tensor("running_mean"), a.optional_tensor("running_var"), {a.optional_tensor("weight"), a.optional_tensor("bias"), a.flag("training"), a.real("momentum"), a.real("eps")}))},
    {F "instance_norm", "input, running_mean=None, running_var=None, weight=None, bias=None, use_input_stats=True, momentum=0.1, eps=1e-5",
     CALL(instance_norm(a.input(), {a.optional_tensor("running_mean"), a.optional_tensor("running_var"), a.optional_tensor("weight"), a.optional_tensor("bias"), a.flag("use_input_stats"), a.real("momentum"), a.real("eps")}))},
    {F "layer_norm", "input, shape, weight=None, bias=None, eps=1e-5", CALL(layer_norm(a.input(), a.dims("shape"), a.optional_tensor("weight"), a.optional_tensor("bias"), a.real("eps")))},
    {F "group_norm", "input, groups, weight=None, bias=None, eps=1e-5", CALL(group_norm(a.input(), a.integer("groups"), a.optional_tensor("weight"), a.optional_tensor("bias"), a.real("eps")))},
    {F "rms_norm", "input, shape, weight=None, eps=None", CALL(rms_norm(a.input(), a.dims("shape"), a.optional_tensor("weight"), a.optional_real("eps")))},
    {F "normalize", "input, p=2.0, dim=1, eps=1e-12", CALL(normalize(a.input(), {a.real("p"), a.integer("dim"), a.real("eps")}))},
    {F "cosine_similarity", "input, other, dim=1, eps=1e-8", CALL(cosine_similarity(a.input(), a.tensor("other"), a.integer("dim"), {a.real("eps")}))},

    // Pooling.
    {F "max_pool1d", max_pools, CALL(max_pool1d(a.input(), a.integer("kernel_size"), {a.optional_integer("stride"), a.integer("padding"), a.flag("ceil_mode")}))},
    {F "max_pool2d", max_pools, CALL(max_pool2d(a.input(), a.size2d("kernel_size"), {a.optional_size2d("stride"), a.size2d("padding"), a.flag("ceil_mode")}))},
    {F "avg_pool1d", avg_pools, CALL(avg_pool1d(a.input(), a.integer("kernel_size"), {a.optional_integer("stride"), a.integer("padding"), a.flag("ceil_mode"), a.flag("count_include_pad")}))},
    {F "avg_pool2d", avg_pools, CALL(avg_pool2d(a.input(), a.size2d("kernel_size"), {a.optional_size2d("stride"), a.size2d("padding"), a.flag("count_include_pad"), a.flag("ceil_mode")}))},
    {F "adaptive_avg_pool2d", "input, size", CALL(adaptive_avg_pool2d(a.input(), a.size2d("size")))},
    {F "adaptive_max_pool2d", "input, size, return_indices=False", CALL(adaptive_max_pool2d(a.input(), a.size2d("size")))},

    // Resampling.
    {F "pad.constant", pads, call_pad}, {F "pad.reflect", pads, call_pad}, {F "pad.circular", pads, call_pad},
    {F "pad.replicate", pads, call_pad}, {F "pad.replicate_negative", pads, call_pad},
    {"constant_pad_nd", "input, pad, value=None, mode='constant'", call_pad},
    {F "interpolate.nearest", interpolates, call_interpolate}, {F "interpolate.bilinear", interpolates, call_interpolate},
    {F "interpolate.bicubic", interpolates, call_interpolate},
    {F "pixel_shuffle", "input, upscale_factor", CALL(pixel_shuffle(a.input(), a.integer("upscale_factor")))},
    {F "pixel_unshuffle", "input, downscale_factor", CALL(pixel_unshuffle(a.input(), a.integer("downscale_factor")))},
    {F "unfold", "input, kernel_size, dilation=1, padding=0, stride=1", CALL(nn::unfold(a.input(), a.size2d("kernel_size"), {a.size2d("dilation"), a.size2d("padding"), a.size2d("stride")}))},
    {F "grid_sample", "input, grid, mode='bilinear', padding_mode='zeros', align_corners=False",
     CALL(grid_sample(a.input(), a.tensor("grid"), {interpolate_mode(a), a.choice<GridPadding>("padding_mode", {"zeros", "border", "reflection"}), a.flag("align_corners")}))},

    // Spectrograms. A complex result is compared as its two parts.
    {"signal.windows.hann", "length, *, sym=True, dtype=None, device='cpu', requires_grad=False",
     CALL(hann_window(a.integer("length"), {!a.flag("sym"), a.optional_dtype("dtype")}).requires_grad_(a.flag("requires_grad")))},
    {"stft", "input, n_fft, hop_length=None, win_length=None, window=None, center=True, pad_mode='reflect', normalized=False, onesided=True, return_complex=True",
     CALL(a.ignore("return_complex"), stft(a.input(), a.integer("n_fft"), {a.optional_integer("hop_length"), a.optional_integer("win_length"), a.optional_tensor("window"), a.flag("center"), pad_mode(a, "pad_mode"), a.flag("normalized"), a.flag("onesided")}))},
  };
}
// clang-format on

#undef F
#undef UNARY

}  // namespace tandem::op_db
