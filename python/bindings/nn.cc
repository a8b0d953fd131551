// nn.functional, and what nn.init, nn.utils and the recurrent layers call.
#include "absl/strings/str_split.h"
#include "python/bindings/adapters.h"

namespace tandem::python {

// The names of an enum's values, in their order. Bars separate synonyms.
template <class E>
constexpr const char* kNames = nullptr;
#define NAMES(E, text) \
  template <>          \
  constexpr const char* kNames<nn::E> = text
NAMES(Approximate, "none tanh");
NAMES(GridPadding, "zeros border reflection");
NAMES(InterpolateMode, "nearest linear|bilinear|trilinear bicubic area");
NAMES(PadMode, "constant|zeros reflect replicate circular");
NAMES(Reduction, "none mean sum batchmean");
NAMES(init::FanMode, "fan_in fan_out");
NAMES(init::Nonlinearity,
      "linear|conv1d|conv2d|conv3d|conv_transpose1d|conv_transpose2d sigmoid "
      "tanh relu leaky_relu selu");

template <class E>
  requires(kNames<E> != nullptr)
struct Python<E> : Python<std::string> {
  static std::optional<E> from(PyObject* given) {
    const std::string text = Object::borrow(given).str();
    for (int i = 0; const auto names : absl::StrSplit(kNames<E>, ' ')) {
      for (const auto name : absl::StrSplit(names, '|')) {
        if (name == text) {
          return static_cast<E>(i);
        }
      }
      ++i;
    }
    raise(PyExc_ValueError, "Tandem lacks '", text, "'; it has: ", kNames<E>);
  }
};

// A size for each of kCount dimensions. "same" and None are nn::kSamePadding.
template <size_t kCount, class Size>
struct Sizes : std::array<int64_t, kCount> {
  Shape shape() const { return {this->begin(), this->end()}; }
  operator Size() const {  // NOLINT(google-explicit-constructor)
    return std::make_from_tuple<Size>(std::array<int64_t, kCount>(*this));
  }
};

template <size_t kCount, class Size>
struct Python<Sizes<kCount, Size>> : Python<Object> {
  static std::optional<Sizes<kCount, Size>> from(PyObject* given) {
    using List = std::vector<std::optional<int64_t>>;
    List list = Python<List>::from(given).value_or(List());
    if (const auto all = Python<int64_t>::from(given)) {
      list = {all};
    } else if (const auto text = Python<std::string>::from(given)) {
      list = {choice<List::value_type>("padding", *text,
                                       {{"valid", 0}, {"same", {}}})};
    }
    Sizes<kCount, Size> sizes{};
    for (size_t i = 0; i < kCount && !list.empty(); ++i) {
      sizes[i] = list[i % list.size()].value_or(nn::kSamePadding);
    }
    return list.size() == 1 || list.size() == kCount ? std::optional(sizes)
                                                     : std::nullopt;
  }
};

// These structs of tensors are tuples. None is a state without tensors.
#define TUPLE(X, ...)                                             \
  template <>                                                     \
  struct Python<nn::X> : Python<Object> {                         \
    static Object to(const nn::X& value) {                        \
      const auto& [__VA_ARGS__] = value;                          \
      return to_python(Tensors{__VA_ARGS__});                     \
    }                                                             \
    static std::optional<nn::X> from(PyObject* given) {           \
      Optional __VA_ARGS__;                                       \
      if (given != Py_None) {                                     \
        std::tie(__VA_ARGS__) =                                   \
            expect<decltype(std::tuple(__VA_ARGS__))>(#X, given); \
      }                                                           \
      return nn::X{__VA_ARGS__};                                  \
    }                                                             \
  }
TUPLE(AttentionOutput, output, weights);
TUPLE(LSTMOutput, output, h, c);
TUPLE(LSTMState, h, c);
TUPLE(RNNOutput, output, h);
TUPLE(utils::rnn::PackedSequence, data, sizes, sorted, unsorted);

namespace {

using namespace nn;  // NOLINT(google-build-using-namespace)
namespace rnn = utils::rnn;
using O = const Optional&;
using Int = int64_t;
using Real = double;
using Flag = std::optional<bool>;
using MaybeInt = std::optional<int64_t>;
using MaybeReal = std::optional<double>;

void lacks(bool asked, const char* what) { asked ? unsupported(what) : void(); }

template <auto kOp, class... A>
constexpr auto kInplace = [](T x, A... a, bool inplace) {
  const auto op = [&](T y) { return kOp(y, {a}...); };
  return inplace ? in_place("inplace=True", x, op) : op(x);
};

// Without a `dim`, PyTorch picks the first or the second by the rank.
template <auto kOp>
Tensor along(T x, MaybeInt dim, Int /*level*/, std::optional<DType> dtype) {
  const Int usual = x.dim() < 2 || x.dim() == 3 ? 0 : 1;
  return (x.*kOp)(dim.value_or(usual), {dtype});
}

const Rows kNnLayers(kFunctional, [](Table& t) {
  t("sigmoid(input)", &Tensor::sigmoid);
  t("tanh(input)", &Tensor::tanh);
  t("logsigmoid(input)", logsigmoid);
  t("softsign(input)", softsign);
  t("glu(input, dim=-1)", glu);
  t("prelu(input, weight)", prelu);
  t("gelu(input, approximate='none')", kWith<gelu, Approximate>);
  t("softplus(input, beta=1, threshold=20)",
    kFields<softplus, void(), Real, Real>);
  t("relu(input, inplace=False)", kInplace<[](T x) { return x.relu(); }>);
  t("relu6(input, inplace=False)", kInplace<relu6>);
  t("selu(input, inplace=False)", kInplace<selu>);
  t("silu(input, inplace=False)", kInplace<silu>);
  t("mish(input, inplace=False)", kInplace<mish>);
  t("hardsigmoid(input, inplace=False)", kInplace<hardsigmoid>);
  t("hardswish(input, inplace=False)", kInplace<hardswish>);
  t("elu(input, alpha=1.0, inplace=False)", kInplace<elu, Real>);
  t("celu(input, alpha=1.0, inplace=False)", kInplace<celu, Real>);
  t("leaky_relu(input, negative_slope=0.01, inplace=False)",
    kInplace<leaky_relu, Real>);
  t("hardtanh(input, min_val=-1.0, max_val=1.0, inplace=False)",
    kInplace<hardtanh, Real, Real>);
  t("threshold(input, threshold, value, inplace=False)",
    kInplace<threshold, Scalar, Scalar>);
  const std::string dim = "(input, dim=None, _stacklevel=3, dtype=None)";
  t("softmax" + dim, along<&Tensor::softmax>);
  t("log_softmax" + dim, along<&Tensor::log_softmax>);
  t("gumbel_softmax(logits, tau=1, hard=False, *, dim=-1)",
    kFields<gumbel_softmax, void(), Real, bool, Int>);
  const std::string drop = "(input, p=0.5, training=True, inplace=False)";
  t("dropout" + drop, kInplace<dropout, Real, bool>);
  t("dropout1d" + drop, kInplace<dropout1d, Real, bool>);
  t("dropout2d" + drop, kInplace<dropout2d, Real, bool>);
  t("dropout3d" + drop, kInplace<dropout3d, Real, bool>);

  t("batch_norm(input, running_mean, running_var, weight=None, bias=None, "
    "training=False, momentum=0.1, eps=1e-5)",
    kFields<batch_norm, void(O, O), O, O, bool, Real, Real>);
  t("instance_norm(input, running_mean=None, running_var=None, weight=None, "
    "bias=None, use_input_stats=True, momentum=0.1, eps=1e-5)",
    kFields<instance_norm, void(), O, O, O, O, bool, Real, Real>);
  t("layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5)",
    kWith<layer_norm, Dims, O, O, Real>);
  t("group_norm(input, num_groups, weight=None, bias=None, eps=1e-5)",
    kWith<group_norm, Int, O, O, Real>);
  t("rms_norm(input, normalized_shape, weight=None, eps=None)",
    kWith<rms_norm, Dims, O, MaybeReal>);
  t("local_response_norm(input, size, alpha=1e-4, beta=0.75, k=1.0)",
    kFields<local_response_norm, void(Int), Real, Real, Real>);
  t("normalize(input, p=2.0, dim=1, eps=1e-12)",
    kFields<normalize, void(), Real, Int, Real>);
  t("cosine_similarity(x1, x2, dim=1, eps=1e-8)",
    kWith<cosine_similarity, T, Int, Real>);
  t("pairwise_distance(x1, x2, p=2.0, eps=1e-6, keepdim=False)",
    kFields<pairwise_distance, void(T), Real, Real, bool>);
  t("linear(input, weight, bias=None)", kWith<linear, T, O>);
  t("bilinear(input1, input2, weight, bias=None)", kWith<bilinear, T, T, O>);
  t("one_hot(tensor, num_classes=-1)", one_hot);
  t("embedding(input, weight, padding_idx=None, max_norm=None, norm_type=2.0, "
    "scale_grad_by_freq=False, sparse=False)",
    [](T x, T w, MaybeInt row, MaybeReal most, Real, bool scale, bool sparse) {
      lacks(most || scale || sparse, "max_norm, scale_grad_by_freq or sparse");
      return embedding(x, w, {row});
    });
  t("scaled_dot_product_attention(query, key, value, attn_mask=None, "
    "dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False)",
    kFields<scaled_dot_product_attention, void(T, T), O, Real, bool, MaybeReal,
            bool>);
  t("multi_head_attention_forward(query, key, value, embed_dim_to_check, "
    "num_heads, in_proj_weight, in_proj_bias, bias_k, bias_v, add_zero_attn, "
    "dropout_p, out_proj_weight, out_proj_bias, training=True, "
    "key_padding_mask=None, need_weights=True, attn_mask=None, "
    "use_separate_proj_weight=False, q_proj_weight=None, k_proj_weight=None, "
    "v_proj_weight=None, *, average_attn_weights=True, is_causal=False, "
    "batch_first=False)",
    kFields<multi_head_attention_forward,
            void(T, T, Int, Int, O, O, O, O, bool, Real, T, O), bool, O, bool,
            O, bool, O, O, O, bool, bool, bool>);
});

// The rows for `n` spatial dimensions, whose sizes are S.
template <class S, auto kConv, auto kMax, auto kAvg, auto kAdaptiveMax,
          auto kAdaptiveAvg>
void add_windows(Table& t, int n) {
  t(concat("conv", n,
           "d(input, weight, bias=None, stride=1, padding=0, dilation=1, "
           "groups=1, padding_mode='zeros')"),
    [](T x, T w, O b, S s, S p, S d, Int groups, PadMode mode) {
      return kConv(x, w, b,
                   {.stride = s,
                    .padding = p,
                    .dilation = d,
                    .groups = groups,
                    .padding_mode = mode});
    });
  const auto pool =
      concat("_pool", n, "d(input, kernel_size, stride=None, padding=0, ");
  t("max" + pool + "dilation=1, ceil_mode=False, return_indices=False)",
    [](T x, S k, std::optional<S> s, S p, S d, bool ceil, bool indices) {
      if (!indices && std::ranges::count(d, 1) == std::ssize(d)) {
        return to_python(kMax(x, k, {s.value_or(k), p, ceil}));
      }
      const Extrema found = max_pool_with_indices(
          x, k.shape(), {s.value_or(k).shape(), p.shape(), d.shape(), ceil});
      return indices ? to_python(found) : to_python(found.values);
    });
  t("avg" + pool +
        "ceil_mode=False, count_include_pad=True, divisor_override=None)",
    [](T x, S k, std::optional<S> s, S p, bool a, bool b, MaybeInt divisor) {
      lacks(divisor.has_value(), "divisor_override");
      const bool swap = k.size() == 2;  // AvgPoolOptions has another order.
      return kAvg(x, k, {s.value_or(k), p, swap ? b : a, swap ? a : b});
    });
  const auto adaptive = concat("_pool", n, "d(input, output_size");
  t("adaptive_avg" + adaptive + ")", kWith<kAdaptiveAvg, S>);
  t("adaptive_max" + adaptive + ", return_indices=False)", [](T x, S size,
                                                              bool indices) {
    return indices ? to_python(adaptive_max_pool_with_indices(x, size.shape()))
                   : to_python(kAdaptiveMax(x, size));
  });
}

const Rows kNnImages(kFunctional, [](Table& t) {
  using S = Sizes<1, Int>;
  using P = Size2d;
  add_windows<S, conv1d, max_pool1d, avg_pool1d, adaptive_max_pool1d,
              adaptive_avg_pool1d>(t, 1);
  add_windows<Sizes<2, P>, conv2d, max_pool2d, avg_pool2d, adaptive_max_pool2d,
              adaptive_avg_pool2d>(t, 2);
  add_windows<Sizes<3, Size3d>, conv3d, max_pool3d, avg_pool3d,
              adaptive_max_pool3d, adaptive_avg_pool3d>(t, 3);
  const std::string all =
      "d(input, weight, bias=None, stride=1, padding=0, output_padding=0, "
      "groups=1, dilation=1)";
  t("conv_transpose1" + all, [](T x, T w, O b, S s, S p, S more, Int g, S d) {
    return conv_transpose1d(x, w, b, {s, p, more, g, true, d});
  });
  t("conv_transpose2" + all, [](T x, T w, O b, P s, P p, P more, Int g, P d) {
    return conv_transpose2d(x, w, b, {s, p, more, d, g});
  });
  t("pad(input, pad, mode='constant', value=None)",
    [](T x, const std::vector<Int>& amounts, PadMode mode, MaybeReal value) {
      return pad(x, amounts, {mode, value.value_or(0)});
    });
  t("interpolate(input, size=None, scale_factor=None, mode='nearest', "
    "align_corners=None, recompute_scale_factor=None, antialias=False)",
    [](T x, Dims size, const Object& factor, InterpolateMode mode, Flag aligns,
       Flag recomputes, bool antialias) {
      lacks(antialias, "interpolate with antialias");
      using Reals = std::vector<Real>;
      const auto one = Python<Real>::from(factor.get());
      const Reals all = one ? Reals{*one}
                        : factor.is_none()
                            ? Reals()
                            : expect<Reals>("scale_factor", factor.get());
      return interpolate_nd(
          x, {size, all, mode, aligns == true, recomputes == true});
    });
  t("pixel_shuffle(input, upscale_factor)", pixel_shuffle);
  t("pixel_unshuffle(input, downscale_factor)", pixel_unshuffle);
  const std::string window = "kernel_size, dilation=1, padding=0, stride=1)";
  t("unfold(input, " + window, kFields<nn::unfold, void(P), P, P, P>);
  t("fold(input, output_size, " + window, kFields<fold, void(P, P), P, P, P>);
  t("affine_grid(theta, size, align_corners=None)",
    [](T x, Shape s, Flag a) { return affine_grid(x, s, {a == true}); });
  t("grid_sample(input, grid, mode='bilinear', padding_mode='zeros', "
    "align_corners=None)",
    [](T x, T grid, InterpolateMode mode, GridPadding padding, Flag aligns) {
      return grid_sample(x, grid, {mode, padding, aligns == true});
    });
});

// size_average and reduce are PyTorch's older way to choose, and come first.
Reduction chosen(Flag average, Flag reduce, Reduction reduction) {
  using enum Reduction;
  const Reduction all = average == false ? kSum : kMean;
  return reduce == false ? kNone : average || reduce ? all : reduction;
}

// A loss whose options are the types of void(A...), the reduction, and B.
template <auto kOp, class Before = void(), class... B>
constexpr auto kLoss = nullptr;
template <auto kOp, class... A, class... B>
constexpr auto kLoss<kOp, void(A...), B...> =
    [](T x, T y, A... a, Flag average, Flag reduce, Reduction r, B... b) {
      return kOp(x, y, {a..., chosen(average, reduce, r), b...});
    };
template <auto kOp, class... A>
constexpr auto kLossOf3 =
    [](T x, T y, T z, A... a, Flag average, Flag reduce, Reduction r) {
      return kOp(x, y, z, {a..., chosen(average, reduce, r)});
    };
template <auto kOp, class... B>
constexpr auto kClassLoss = [](T x, T y, O w, Flag average, Int skip,
                               Flag reduce, Reduction r, B... b) {
  return kOp(x, y, {w, skip, chosen(average, reduce, r), b...});
};

const Rows kNnLosses(kFunctional, [](Table& t) {
  const std::string r = ", size_average=None, reduce=None, reduction='mean'";
  const std::string pair = "_loss(input1, input2, target, margin=0" + r + ")";
  const std::string swap = "p=2, eps=1e-6, swap=False" + r + ")";
  const std::string bce = "(input, target, weight=None" + r;
  const std::string classes =
      "(input, target, weight=None, size_average=None, ignore_index=-100, "
      "reduce=None, reduction='mean'";
  t("mse_loss(input, target" + r + ")", kLoss<mse_loss>);
  t("l1_loss(input, target" + r + ")", kLoss<l1_loss>);
  t("soft_margin_loss(input, target" + r + ")", kLoss<soft_margin_loss>);
  t("smooth_l1_loss(input, target" + r + ", beta=1.0)",
    kLoss<smooth_l1_loss, void(), Real>);
  t("huber_loss(input, target, reduction='mean', delta=1.0)",
    kFields<huber_loss, void(T), Reduction, Real>);
  t("kl_div(input, target" + r + ", log_target=False)",
    kLoss<kl_div, void(), bool>);
  t("binary_cross_entropy" + bce + ")", kLoss<binary_cross_entropy, void(O)>);
  t("binary_cross_entropy_with_logits" + bce + ", pos_weight=None)",
    kLoss<binary_cross_entropy_with_logits, void(O), O>);
  t("nll_loss" + classes + ")", kClassLoss<nll_loss>);
  t("cross_entropy" + classes + ", label_smoothing=0.0)",
    kClassLoss<cross_entropy, Real>);
  t("hinge_embedding_loss(input, target, margin=1.0" + r + ")",
    kLoss<hinge_embedding_loss, void(Real)>);
  t("margin_ranking" + pair, kLossOf3<margin_ranking_loss, Real>);
  t("cosine_embedding" + pair, kLossOf3<cosine_embedding_loss, Real>);
  t("triplet_margin_loss(anchor, positive, negative, margin=1.0, " + swap,
    kLossOf3<triplet_margin_loss, Real, Real, Real, bool>);
  t("gaussian_nll_loss(input, target, var, full=False, eps=1e-6, "
    "reduction='mean')",
    kFields<gaussian_nll_loss, void(T, T), bool, Real, Reduction>);
});

template <auto kOp, class State>
constexpr auto kLayers =
    kFields<kOp, void(State, Tensors, bool, Int, Real, bool, bool, bool), O>;

const Rows kNnPrivate(kPrivate, [](Table& t) {
  using namespace init;  // NOLINT(google-build-using-namespace)
  const std::string g = ", generator=None)", gain = "(tensor, gain=1.0" + g;
  const auto fan = "(tensor, a=0, mode='fan_in', nonlinearity='leaky_relu'" + g;
  t("_calculate_gain(nonlinearity, param=0.01)", calculate_gain);
  t("_constant_(tensor, val)", constant_);
  t("_zeros_(tensor)", zeros_);
  t("_ones_(tensor)", ones_);
  t("_eye_(tensor)", eye_);
  t("_uniform_(tensor, a=0.0, b=1.0" + g, kDraw<uniform_, Real, Real>);
  t("_normal_(tensor, mean=0.0, std=1.0" + g, kDraw<normal_, Real, Real>);
  t("_trunc_normal_(tensor, mean=0.0, std=1.0, a=-2.0, b=2.0" + g,
    kDraw<trunc_normal_, Real, Real, Real, Real>);
  t("_xavier_uniform_" + gain, kDraw<xavier_uniform_, Real>);
  t("_xavier_normal_" + gain, kDraw<xavier_normal_, Real>);
  t("_orthogonal_" + gain, kDraw<orthogonal_, Real>);
  t("_kaiming_uniform_" + fan,
    kDraw<kaiming_uniform_, Real, FanMode, Nonlinearity>);
  t("_kaiming_normal_" + fan,
    kDraw<kaiming_normal_, Real, FanMode, Nonlinearity>);
  t("_default_uniform_(tensor, fan_in)", default_uniform_);
  t("_causal_mask(sz, **options)", generate_square_subsequent_mask);
  t("_conv_weight(outer, inner, kernel, groups, **options)",
    [](Int outer, Int inner, Shape kernel, Int groups, const TensorOptions& o) {
      return make_conv_weight("convolution", outer, inner, kernel, groups, o);
    });
  t("_total_norm(tensors, norm_type)", utils::get_total_norm);
  t("_clip_with_norm(parameters, max_norm, norm)",
    utils::clip_grads_with_norm_);
  t("_clip_grad_norm(parameters, max_norm, norm_type)", utils::clip_grad_norm_);
  t("_clip_grad_value(parameters, limit)", utils::clip_grad_value_);
  t("_norm_except_dim(v, dim)", kWith<norm_except_dim, Int>);
  t("_weight_norm(v, g, dim)", kWith<weight_norm, T, Int>);
  t("_singular_vectors(weight, iterations, eps, dim)",
    kFields<random_singular_vectors, void(), Int, Real, Int>);
  t("_spectral_norm(weight, u, v, iterations, eps, dim)",
    kFields<spectral_norm, void(T, T), Int, Real, Int>);

  const std::string layers =
      "(x, hx, weights, bias, layers, p, train, both, first, lengths)";
  const std::string cell = "_cell(input, hx, w_ih, w_hh, b_ih, b_hh)";
  t("_rnn_tanh" + layers, kLayers<rnn_tanh, O>);
  t("_rnn_relu" + layers, kLayers<rnn_relu, O>);
  t("_gru" + layers, kLayers<gru, O>);
  t("_lstm" + layers, kLayers<lstm, LSTMState>);
  t("_rnn_tanh" + cell, kWith<rnn_tanh_cell, O, T, T, O, O>);
  t("_rnn_relu" + cell, kWith<rnn_relu_cell, O, T, T, O, O>);
  t("_gru" + cell, kWith<gru_cell, O, T, T, O, O>);
  t("_lstm" + cell, kWith<lstm_cell, LSTMState, T, T, O, O>);
  t("_pack(input, lengths, batch_first, enforce_sorted)",
    kFields<rnn::pack_padded_sequence, void(T), bool, bool>);
  t("_pack_like(input, like)", rnn::pack_like);
  t("_pad_packed_sequence(sequence, batch_first=False, padding_value=0.0, "
    "total_length=None)",
    [](const rnn::PackedSequence& x, bool first, Real value, MaybeInt length) {
      return rnn::pad_packed_sequence(x, {first, value, length});
    });
  t("_pad_sequence(sequences, batch_first, padding_value, pad_left)",
    [](const Tensors& all, bool first, Real value, bool left) {
      return rnn::pad_sequence(all, {first, value, left});
    });
});

}  // namespace
}  // namespace tandem::python
