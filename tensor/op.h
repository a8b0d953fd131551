// The primitives. Everything that Tandem computes is made of these, and of
// views, which compute nothing.
#pragma once

#include <cstdint>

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
  kSqrt,
  kSin,
  kCos,
  kTanh,
  kSigmoid,
  kAdd,
  kSub,
  kMul,
  kDiv,
  kPow,
  kMaximum,
  kMinimum,
  kEq,
  kNe,
  kLt,
  kLe,
  kWhere,
  // Generators: pointwise functions of an element's row-major index.
  kIota,
  kUniform,    // (key, counter), in [0, 1).
  kNormal,     // (key, counter)
  kRandomInt,  // (key, counter, range), in [0, range).
  // Reductions, over the dimensions where the output has size 1.
  kSum,
  kMax,
  // Routines. Images and weights are dense and channels-last.
  kMatmul,          // [B, M, K] by [B, K, N], each row- or column-major.
  kConv,            // (input, weight)
  kConvInputGrad,   // (output gradient, weight)
  kConvWeightGrad,  // (output gradient, input)
  kPoolSelect,      // (values, image): values where image peaks in a window.
  kPoolScatter,     // (pooled, image): adds pooled to where image peaks.
  // Both of these index the middle one of three dimensions. Values are dense.
  kGather,        // (table, indices)
  kScatterAdd,    // (picks, indices): adds the picks to a table of zeros.
  kCheckIndices,  // Throws for an index out of range.
};

enum class OpKind : uint8_t {
  kPointwise,
  kGenerator,
  kReduction,
  kRoutine,  // A back end's own code or a vendor's, which nothing fuses with.
};

// How a pointwise op's result type follows from its inputs' common type.
enum class Typing : uint8_t {
  kSame,
  kNumeric,   // The same, but bool is refused.
  kFloating,  // Integers become float32.
  kBool,
};

struct OpInfo {
  const char* name;
  OpKind kind;
  Typing typing = Typing::kSame;
  bool cheap = false;  // Quicker to compute again than to read from memory.
};

OpInfo info(Op op);

}  // namespace tandem::internal
