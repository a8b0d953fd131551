// The primitives. Everything that Tandem computes is made of these, and of
// views, which compute nothing.
#pragma once

#include <array>
#include <cstdint>

#include "tensor/dtype.h"
#include "tensor/shape.h"

namespace tandem::internal {

enum class Op : uint8_t {
  // Pointwise. Inputs broadcast.
  kCopy,  // Also converts, and fills from a scalar.
  kNeg,
  kAbs,
  kSign,
  kRelu,
  kExp,
  kLog,
  kLog1p,
  kLog2,
  kExpm1,
  kSqrt,
  kCube,
  kSin,
  kCos,
  kTan,
  kTanh,
  kSigmoid,
  kErf,
  kErfc,
  kFloor,
  kRound,  // Ties go to the even integer.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kFloorDivide,
  kRemainder,  // With the sign of the divisor.
  kAtan2,
  kPow,
  kMaximum,
  kMinimum,
  kBitwiseAnd,  // Of integers or bools.
  kEq,
  kNe,
  kLt,
  kLe,
  kWhere,
  kLerp,  // (start, end, weight)
  // Generators: pointwise functions of an element's row-major index.
  kIota,
  kUniform,    // (key, counter), in [0, 1).
  kNormal,     // (key, counter)
  kRandomInt,  // (key, counter, range), in [0, range).
  // Reductions, over the dimensions where the output has size 1.
  kSum,
  kMax,
  // Routines. Images and weights are dense and channels-last.
  kMatmul,          // [B, M, K] by [B, K, N], laid out as matrices.h says.
  kMatmulSum,       // (a, b, c, d, ...): a b + c d + ..., with B = 1.
  kPackMatrix,      // [1, K, N], in the order that the CPU multiplies it.
  kPackedMatmul,    // (a, packed b): the same bits as kMatmul gives.
  kConv,            // (input, weight)
  kConvInputGrad,   // (output gradient, weight)
  kConvWeightGrad,  // (output gradient, input)
  kPoolSelect,      // (values, image): values where image peaks in a window.
  kPoolScatter,     // (pooled, image): adds pooled to where image peaks.
  // Both of these index the middle one of three dimensions. Values are dense.
  kGather,      // (table, indices)
  kScatterAdd,  // (picks, indices): adds the picks to a table of zeros.
  // (picks [P, N], row numbers [P]): writes the picks to those rows of a table
  // [R, N], in order, and leaves its other rows as they are. All are dense.
  kPutRows,
  // [outer, size, inner] to the largest value along the middle dimension, and
  // its position: two outputs, each [outer, 1, inner].
  kExtremum,
  // Dense [lines, size] to int64 [lines, count]: where the first `count` values
  // of each line's stable order are. A NaN is the largest value.
  kArgsort,
  // (terms, factors), both dense [outer, size, inner], to the recurrence
  // y[i] = factors[i] y[i - 1] + terms[i] along the middle dimension. Without
  // factors it is a running sum.
  kScan,
  // (query [B, H, L, E], key [B, K, S, E], value [B, K, S, V]), then a mask
  // [B, H, L, S] if it has one, then the RNG's key and counter if it has
  // dropout. Each H / K heads of the query in a row share a key and a value.
  // The mask is added to the scores, or is bool and true for the keys to see.
  // It gives the result as [B, L, H, V], and [B, H, 2, L]: each query's
  // log-sum-exp, kept as its largest score and the weight of that score.
  // Unless it is `fused`, both are float32 for inputs of a half type.
  kAttention,
  // kAttention's inputs, the result's gradient [B, H, L, V], and its outputs,
  // to the gradients [B, L, H, E], [B, S, K, E] and [B, S, K, V].
  kAttentionGrad,
  // (logits [N, C], int64 labels [N]) to each row's loss [N], and [N, 2]: its
  // largest logit, and the sum of its exponentials relative to that. Both are
  // float32 for a half type. Each row of logits is dense.
  kCrossEntropy,
  // kCrossEntropy's inputs, its second output, and the losses' gradient [N], to
  // the logits' gradient [N, C]. Each row of that is dense.
  kCrossEntropyGrad,
  // Pads or interpolates the middle two of [outer, height, width, inner].
  kResample,
  // One recurrent layer in one direction: (input [L, N, in], h [N, H]), an
  // LSTM's c, weight_ih and weight_hh, then those that it has of the two
  // biases, weight_hr and the int64 lengths [N]. It gives every h as [L, N, H],
  // the last h, and an LSTM's last c. N may be left out throughout.
  kRecurrent,
  // (image) -> the mean of each window. Back ends leave it to its composite.
  kAvgPool,
  kCheckRange,  // Throws for a value that breaks a RangeRule.
};

// The attributes of routines: what each needs beside its operands. Every field
// fills 8 bytes.

// For pooling: how a window slides over an image.
struct Window {
  Size2d kernel = 1;
  Size2d stride = 1;
  Size2d padding = 0;
  Size2d dilation = 1;
  int64_t groups = 1;
};

struct AvgPoolAttributes {
  Window window;
  int64_t counts_padding = 1;
};

struct ConvAttributes {
  Window window;
  int64_t allow_winograd = 1;  // `cpu::Settings` when the op was called.
};

struct ExtremumAttributes {
  int64_t smallest = 0;  // Whether it looks for the minimum.
};

struct ArgsortAttributes {
  int64_t descending = 0;
};

struct ScanAttributes {
  int64_t reversed = 0;  // Whether it starts from the last element.
};

struct AttentionAttributes {
  // The factor on the weights that dropout keeps.
  double boost() const { return dropout < 1 ? 1 / (1 - dropout) : 0; }

  double scale = 1;
  double dropout = 0;
  int64_t causal = 0;
  int64_t has_bias = 0;
  // Whether only a vendor's fused kernel may run it, in a half type. That draws
  // a dropout mask of its own, and keeps the log-sum-exp as a float32
  // [B, H, 1, L].
  int64_t fused = 0;
};

struct CrossEntropyAttributes {
  double label_smoothing = 0;
};

enum class Resampling : int64_t {
  kConstant,
  kReflect,
  kReplicate,
  kCircular,
  kNearest,
  kLinear,
  kLinearAligned,  // The first and last elements keep their places.
};

struct ResampledAxis {
  int64_t from = 1, to = 1;  // The axis's size before and after.
  int64_t before = 0;        // What padding adds at the start.
  double step = 0;           // Between interpolated elements, in the input's.
};

struct ResampleAttributes {
  Resampling mode = Resampling::kConstant;
  ResampledAxis height, width;
  double fill = 0;
  int64_t transposed = 0;  // Whether it is the gradient, from `to` to `from`.
};

enum class RecurrentCell : int64_t { kTanh, kReLU, kGRU, kLSTM };

struct RecurrentAttributes {
  RecurrentCell cell = RecurrentCell::kTanh;
  int64_t reversed = 0;  // Whether it starts from the last step.
  int64_t has_biases = 0;
  int64_t has_projection = 0;
  int64_t has_lengths = 0;
};

// Values must lie from `first` to `last`, both included, or equal `exempt`.
// That serves labels, indices and probabilities alike. Bools are conditions
// that must hold, and `subject` then says what is wrong where one does not.
struct RangeRule {
  // Throws for the first that breaks the rule.
  void check(DType dtype, const void* values, int64_t count) const;

  const char* subject = nullptr;  // A literal that opens the error message.
  int64_t first = 0;
  int64_t last = 0;
  int64_t exempt = first;
};

enum class OpKind : uint8_t {
  kPointwise,
  kGenerator,
  kReduction,
  kRoutine,  // A back end's own code or a vendor's, outside any kernel.
};

// How a pointwise op's result type follows from its inputs' common type.
enum class Typing : uint8_t {
  kSame,
  kNumeric,   // The same, but bool is refused.
  kFloating,  // Integers take the default type.
  kBool,
};

// What an op does beside computing its outputs. Passes ask this, and never
// name an op.
enum class Effect : uint8_t {
  kNone,
  // It throws for some data, and its output means nothing. So it is never dead
  // code, and no write that a user could see may move past it.
  kChecks,
  // It writes as many elements of its output as its first input has, at places
  // that depend on data, and keeps the rest.
  kScatters,
};

struct OpInfo {
  const char* name;
  OpKind kind;
  Typing typing = Typing::kSame;
  bool cheap = false;  // Quicker to compute again than to read from memory.
  Effect effect = Effect::kNone;
};

// Past the last op, the name is null.
constexpr OpInfo describe(Op op) {
  using enum Op;
  using enum OpKind;
  using enum Typing;
  using enum Effect;
  constexpr bool kCheap = true;
  // clang-format off
  switch (op) {
    case kCopy:           return {"copy", kPointwise, kSame, kCheap};
    case kNeg:            return {"neg", kPointwise, kNumeric, kCheap};
    case kAbs:            return {"abs", kPointwise, kNumeric, kCheap};
    case kSign:           return {"sign", kPointwise, kSame, kCheap};
    case kRelu:           return {"relu", kPointwise, kNumeric, kCheap};
    case kExp:            return {"exp", kPointwise, kFloating};
    case kLog:            return {"log", kPointwise, kFloating};
    case kLog1p:          return {"log1p", kPointwise, kFloating};
    case kLog2:           return {"log2", kPointwise, kFloating};
    case kExpm1:          return {"expm1", kPointwise, kFloating};
    case kSqrt:           return {"sqrt", kPointwise, kFloating};
    case kCube:           return {"cube", kPointwise, kFloating, kCheap};
    case kSin:            return {"sin", kPointwise, kFloating};
    case kCos:            return {"cos", kPointwise, kFloating};
    case kTan:            return {"tan", kPointwise, kFloating};
    case kTanh:           return {"tanh", kPointwise, kFloating};
    case kSigmoid:        return {"sigmoid", kPointwise, kFloating};
    case kErf:            return {"erf", kPointwise, kFloating};
    case kErfc:           return {"erfc", kPointwise, kFloating};
    case kFloor:          return {"floor", kPointwise, kFloating};
    case kRound:          return {"round", kPointwise, kFloating};
    case kAdd:            return {"add", kPointwise, kSame, kCheap};
    case kSub:            return {"sub", kPointwise, kNumeric, kCheap};
    case kMul:            return {"mul", kPointwise, kSame, kCheap};
    case kDiv:            return {"div", kPointwise, kFloating};
    case kFloorDivide:    return {"floor_divide", kPointwise, kNumeric};
    case kRemainder:      return {"remainder", kPointwise, kNumeric};
    case kAtan2:          return {"atan2", kPointwise, kFloating};
    case kPow:            return {"pow", kPointwise, kNumeric};
    case kMaximum:        return {"maximum", kPointwise, kSame, kCheap};
    case kMinimum:        return {"minimum", kPointwise, kSame, kCheap};
    case kBitwiseAnd:     return {"bitwise_and", kPointwise, kSame, kCheap};
    case kEq:             return {"eq", kPointwise, kBool, kCheap};
    case kNe:             return {"ne", kPointwise, kBool, kCheap};
    case kLt:             return {"lt", kPointwise, kBool, kCheap};
    case kLe:             return {"le", kPointwise, kBool, kCheap};
    case kWhere:          return {"where", kPointwise, kSame, kCheap};
    case kLerp:           return {"lerp", kPointwise, kFloating};
    case kIota:           return {"iota", kGenerator};
    case kUniform:        return {"uniform", kGenerator};
    case kNormal:         return {"normal", kGenerator};
    case kRandomInt:      return {"random_int", kGenerator};
    case kSum:            return {"sum", kReduction};
    case kMax:            return {"max", kReduction};
    case kMatmul:         return {"matmul", kRoutine};
    case kMatmulSum:      return {"matmul_sum", kRoutine};
    case kPackMatrix:     return {"pack_matrix", kRoutine};
    case kPackedMatmul:   return {"packed_matmul", kRoutine};
    case kConv:           return {"conv", kRoutine};
    case kConvInputGrad:  return {"conv_input_grad", kRoutine};
    case kConvWeightGrad: return {"conv_weight_grad", kRoutine};
    case kPoolSelect:     return {"pool_select", kRoutine};
    case kPoolScatter:    return {"pool_scatter", kRoutine};
    case kGather:         return {"gather", kRoutine};
    case kScatterAdd:     return {"scatter_add", kRoutine};
    case kPutRows:        return {.name = "put_rows", .kind = kRoutine, .effect = kScatters};
    case kExtremum:       return {"extremum", kRoutine};
    case kArgsort:        return {"argsort", kRoutine};
    case kScan:           return {"scan", kRoutine};
    case kAttention:      return {"attention", kRoutine};
    case kAttentionGrad:  return {"attention_grad", kRoutine};
    case kCrossEntropy:   return {"cross_entropy", kRoutine};
    case kCrossEntropyGrad: return {"cross_entropy_grad", kRoutine};
    case kResample:       return {"resample", kRoutine};
    case kRecurrent:      return {"recurrent", kRoutine};
    case kAvgPool:        return {"avg_pool", kRoutine};
    case kCheckRange:     return {.name = "check_range", .kind = kRoutine, .effect = kChecks};
  }
  // clang-format on
  return {};
}

// Each op call asks for its info several times, so that comes from a table.
inline constexpr auto kOpInfos = [] {
  std::array<OpInfo, 256> all{};
  for (size_t op = 0; op < all.size(); ++op) {
    all[op] = describe(static_cast<Op>(op));
  }
  return all;
}();

constexpr const OpInfo& info(Op op) {
  return kOpInfos[static_cast<size_t>(op)];
}

}  // namespace tandem::internal
