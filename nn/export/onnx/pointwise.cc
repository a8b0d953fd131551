// The pointwise primitives and the generators. Those that ONNX lacks follow the
// formulas in tensor/ir/pointwise_bodies.h.
#include <numbers>

#include "nn/export/onnx/steps.h"

namespace tandem::internal::onnx {
namespace {

[[noreturn]] void refuse_random(const char* op) {
  refuse(op,
         " draws random numbers, which no runtime would repeat; call eval() to "
         "turn dropout off, and make any noise an input");
}

// Builds formulas whose numbers all have one type.
class PointwiseOps {
 public:
  PointwiseOps(OnnxGraph& graph, DType dtype) : graph_(graph), dtype_(dtype) {}

  OnnxValue of(const OpSpec& spec, const std::vector<OnnxValue>& in);

 private:
  OnnxValue number(Scalar value) { return graph_.scalar(value, dtype_); }
  OnnxValue op(const char* type, const std::vector<OnnxValue>& in) {
    return graph_.map(type, in);
  }
  OnnxValue equal(const OnnxValue& a, const OnnxValue& b) {
    return graph_.test("Equal", {a, b});
  }
  OnnxValue less(const OnnxValue& a, const OnnxValue& b) {
    return graph_.test("Less", {a, b});
  }
  bool is_single() const { return dtype_ == DType::kFloat32; }
  OnnxValue is_zero(const OnnxValue& x) { return equal(x, number(0)); }
  OnnxValue is_negative(const OnnxValue& x) { return less(x, number(0)); }
  OnnxValue count(const OnnxValue& condition) {
    return graph_.cast(condition, dtype_);
  }

  // The quotient makes up for the rounding of 1 + x.
  OnnxValue log1p(const OnnxValue& x) {
    const OnnxValue sum = op("Add", {x, number(1)});
    const OnnxValue kept = op("Sub", {sum, number(1)});
    const OnnxValue log = op("Log", {sum});
    const OnnxValue mended = op("Mul", {log, op("Div", {x, kept})});
    return op("Where",
              {is_zero(kept), x, op("Where", {equal(kept, x), log, mended})});
  }

  // Near zero it is tanh(x / 2) (exp(x) + 1), in which nothing cancels.
  OnnxValue expm1(const OnnxValue& x) {
    const OnnxValue exp = op("Exp", {x});
    const OnnxValue near = op("Mul", {op("Tanh", {op("Mul", {x, number(0.5)})}),
                                      op("Add", {exp, number(1)})});
    return op("Where", {less(op("Abs", {x}), number(1)), near,
                        op("Sub", {exp, number(1)})});
  }

  // ONNX Runtime has no Cos, Tan or Erf in float64.
  OnnxValue cos(const OnnxValue& x) {
    return is_single()
               ? op("Cos", {x})
               : op("Sin", {op("Add", {x, number(std::numbers::pi / 2)})});
  }

  // 2 x exp(-x²) / sqrt(pi) times the sum of (2 x²)^n / (2 n + 1)!!. Past 6 it
  // rounds to 1.
  OnnxValue erf(const OnnxValue& any) {
    if (is_single()) {
      return op("Erf", {any});
    }
    const OnnxValue x = op("Clip", {any, number(-6), number(6)});
    const OnnxValue square = op("Mul", {x, x});
    OnnxValue sum = number(1);
    for (int n = 100; n > 0; --n) {
      sum = op("Add", {op("Div", {op("Mul", {sum, square}), number(n + 0.5)}),
                       number(1)});
    }
    const OnnxValue slope = op("Mul", {op("Exp", {op("Neg", {square})}),
                                       number(2 * std::numbers::inv_sqrtpi)});
    return op("Mul", {op("Mul", {x, slope}), sum});
  }

  // ONNX Runtime would fuse x Sigmoid(x) into an operator that has no float64.
  OnnxValue sigmoid(const OnnxValue& x) {
    return is_single()
               ? op("Sigmoid", {x})
               : op("Reciprocal",
                    {op("Add", {op("Exp", {op("Neg", {x})}), number(1)})});
  }

  // Runtimes raise integers in float64, where they do not wrap.
  OnnxValue pow(DType dtype, const std::vector<OnnxValue>& in) {
    if (!is_floating(dtype) && size_of(dtype) < 4) {
      refuse("pow cannot be exported in ", dtype);
    }
    return op("Pow", in);
  }

  OnnxValue atan2(const OnnxValue& y, const OnnxValue& x) {
    const auto sign_bit = [&](const OnnxValue& v) {  // It is set in -0.
      return is_negative(op("Add", {v, op("Reciprocal", {v})}));
    };
    const OnnxValue angle =
        op("Atan", {op("Where", {is_zero(y), y, op("Div", {y, x})})});
    const OnnxValue turn = op("Where", {sign_bit(y), number(-std::numbers::pi),
                                        number(std::numbers::pi)});
    return op("Where", {sign_bit(x), op("Add", {angle, turn}), angle});
  }

  OnnxValue lerp(const OnnxValue& a, const OnnxValue& b,
                 const OnnxValue& weight) {
    const OnnxValue is_near_a = less(op("Abs", {weight}), number(0.5));
    const OnnxValue from_near =
        op("Where", {is_near_a, weight, op("Sub", {weight, number(1)})});
    return op("Add", {op("Where", {is_near_a, a, b}),
                      op("Mul", {from_near, op("Sub", {b, a})})});
  }

  // Python's a % b, or a // b.
  OnnxValue divide(const OnnxValue& a, const OnnxValue& b, bool gives_rest) {
    if (!is_floating(dtype_)) {
      const OnnxValue rest = op("Mod", {a, b});
      return gives_rest ? rest : op("Div", {op("Sub", {a, rest}), b});
    }
    const OnnxValue rest = graph_.map("Mod", {a, b}, {{"fmod", 1}});
    const OnnxValue rounded_up =
        is_negative(op("Mul", {op("Sign", {rest}), b}));
    if (gives_rest) {
      return op("Where", {rounded_up, op("Add", {rest, b}), rest});
    }
    const OnnxValue whole = op("Round", {op("Div", {op("Sub", {a, rest}), b})});
    return op("Where", {is_zero(b), op("Div", {a, b}),
                        op("Sub", {whole, count(rounded_up)})});
  }

  OnnxGraph& graph_;
  DType dtype_;
};

OnnxValue PointwiseOps::of(const OpSpec& spec,
                           const std::vector<OnnxValue>& in) {
  using enum Op;
  const Shape& shape = spec.output().layout.shape;
  // clang-format off
  switch (spec.op) {
    case kNeg:         return op("Neg", in);
    case kAbs:         return op("Abs", in);
    case kSign:        return op("Sub", {count(less(number(0), in[0])), count(is_negative(in[0]))});
    case kRelu:        return is_floating(dtype_) ? op("Relu", in) : op("Max", {in[0], number(0)});
    case kExp:         return op("Exp", in);
    case kLog:         return op("Log", in);
    case kLog1p:       return log1p(in[0]);
    case kLog2:        return op("Mul", {op("Log", in), number(std::numbers::log2e)});
    case kExpm1:       return expm1(in[0]);
    case kSqrt:        return op("Sqrt", in);
    case kCube:        return op("Mul", {op("Mul", {in[0], in[0]}), in[0]});
    case kSin:         return op("Sin", in);
    case kCos:         return cos(in[0]);
    case kTan:         return is_single() ? op("Tan", in) : op("Div", {op("Sin", in), cos(in[0])});
    case kTanh:        return op("Tanh", in);
    case kSigmoid:     return sigmoid(in[0]);
    case kErf:         return erf(in[0]);
    case kErfc:        return op("Sub", {number(1), erf(in[0])});
    case kFloor:       return op("Floor", in);
    case kRound:       return op("Round", in);
    case kAdd:         return op("Add", in);
    case kSub:         return op("Sub", in);
    case kMul:         return op("Mul", in);
    case kDiv:         return op("Div", in);
    case kFloorDivide: return divide(in[0], in[1], /*gives_rest=*/false);
    case kRemainder:   return divide(in[0], in[1], /*gives_rest=*/true);
    case kAtan2:       require_float32("atan2", spec.dtype); return atan2(in[0], in[1]);
    case kPow:         return pow(spec.dtype, in);
    case kMaximum:     return op("Max", in);
    case kMinimum:     return op("Min", in);
    case kBitwiseAnd:  return op("BitwiseAnd", in);
    case kEq:          return equal(in[0], in[1]);
    case kNe:          return op("Not", {equal(in[0], in[1])});
    case kLt:          return less(in[0], in[1]);
    case kLe:          return graph_.test("LessOrEqual", in);
    case kWhere:       return op("Where", in);
    case kLerp:        return lerp(in[0], in[1], in[2]);
    case kIota:        return graph_.reshape(graph_.range(numel(shape)), shape);
    case kUniform:
    case kNormal:
    case kRandomInt:   refuse_random(info(spec.op).name);
    default:           refuse(info(spec.op).name, " has no counterpart in ONNX");
  }
  // clang-format on
}

}  // namespace

void add_pointwise(const OpNode& node, OnnxGraph& graph, Memory& memory) {
  const OpSpec& spec = node.spec;
  const DType working =
      spec.op == Op::kCopy ? spec.dtype : working_type(widened(spec.dtype));
  std::vector<OnnxValue> in;
  for (const ValueRef& input : node.inputs) {
    const size_t i = in.size();
    const DType dtype = input_dtype(spec.op, spec.dtype, i);
    const OnnxValue x = graph.cast(
        input.is_array()
            ? memory.read_unexpanded(memory.view(input, spec.inputs[i]))
            : graph.scalar(memory.immediate(input), dtype),
        dtype);
    in.push_back(spec.op == Op::kWhere && i == 0 ? x : graph.cast(x, working));
  }
  const OnnxValue result =
      spec.op == Op::kCopy ? in[0] : PointwiseOps(graph, working).of(spec, in);
  memory.write(memory.view(node.output(), spec.output()),
               graph.cast(result, result_dtype(spec.op, spec.dtype)));
}

}  // namespace tandem::internal::onnx
