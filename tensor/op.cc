#include "tensor/op.h"

namespace tandem::internal {
namespace {

constexpr OpInfo cheap(const char* name, Typing typing) {
  return {name, OpKind::kPointwise, typing, true};
}

constexpr OpInfo costly(const char* name, Typing typing) {
  return {name, OpKind::kPointwise, typing, false};
}

}  // namespace

OpInfo info(Op op) {
  switch (op) {
    case Op::kCopy:
      return cheap("copy", Typing::kSame);
    case Op::kNeg:
      return cheap("neg", Typing::kNumeric);
    case Op::kAbs:
      return cheap("abs", Typing::kNumeric);
    case Op::kSign:
      return cheap("sign", Typing::kSame);
    case Op::kRelu:
      return cheap("relu", Typing::kNumeric);
    case Op::kExp:
      return costly("exp", Typing::kFloating);
    case Op::kLog:
      return costly("log", Typing::kFloating);
    case Op::kLog1p:
      return costly("log1p", Typing::kFloating);
    case Op::kSqrt:
      return costly("sqrt", Typing::kFloating);
    case Op::kSin:
      return costly("sin", Typing::kFloating);
    case Op::kCos:
      return costly("cos", Typing::kFloating);
    case Op::kTanh:
      return costly("tanh", Typing::kFloating);
    case Op::kSigmoid:
      return costly("sigmoid", Typing::kFloating);
    case Op::kAdd:
      return cheap("add", Typing::kSame);
    case Op::kSub:
      return cheap("sub", Typing::kNumeric);
    case Op::kMul:
      return cheap("mul", Typing::kSame);
    case Op::kDiv:
      return costly("div", Typing::kFloating);
    case Op::kPow:
      return costly("pow", Typing::kNumeric);
    case Op::kMaximum:
      return cheap("maximum", Typing::kSame);
    case Op::kMinimum:
      return cheap("minimum", Typing::kSame);
    case Op::kEq:
      return cheap("eq", Typing::kBool);
    case Op::kNe:
      return cheap("ne", Typing::kBool);
    case Op::kLt:
      return cheap("lt", Typing::kBool);
    case Op::kLe:
      return cheap("le", Typing::kBool);
    case Op::kWhere:
      return cheap("where", Typing::kSame);
    case Op::kIota:
      return {"iota", OpKind::kGenerator};
    case Op::kUniform:
      return {"uniform", OpKind::kGenerator};
    case Op::kNormal:
      return {"normal", OpKind::kGenerator};
    case Op::kRandomInt:
      return {"random_int", OpKind::kGenerator};
    case Op::kSum:
      return {"sum", OpKind::kReduction};
    case Op::kMax:
      return {"max", OpKind::kReduction};
    case Op::kMatmul:
      return {"matmul", OpKind::kRoutine};
    case Op::kConv:
      return {"conv", OpKind::kRoutine};
    case Op::kConvInputGrad:
      return {"conv_input_grad", OpKind::kRoutine};
    case Op::kConvWeightGrad:
      return {"conv_weight_grad", OpKind::kRoutine};
    case Op::kPoolSelect:
      return {"pool_select", OpKind::kRoutine};
    case Op::kPoolScatter:
      return {"pool_scatter", OpKind::kRoutine};
    case Op::kGather:
      return {"gather", OpKind::kRoutine};
    case Op::kScatterAdd:
      return {"scatter_add", OpKind::kRoutine};
    case Op::kCheckIndices:
      return {"check_indices", OpKind::kRoutine};
  }
  __builtin_unreachable();
}

}  // namespace tandem::internal
