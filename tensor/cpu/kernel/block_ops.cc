// Turns each body of pointwise_bodies.h into a loop over a block. Where simd.h
// has a vectorized version, that is used instead.
#include "tensor/cpu/kernel/block_ops.h"

// Unlike <cmath>, this declares exp(float) etc. globally, as CUDA does.
#include <math.h>  // NOLINT(modernize-deprecated-headers)

#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "tensor/cpu/kernel/simd.h"
#include "tensor/fail.h"
#include "tensor/ir/half.h"
#include "tensor/ir/random_bits.h"

namespace tandem::internal::cpu {
namespace {

#define __device__  // NOLINT(readability-identifier-naming)
#include "tensor/ir/pointwise_bodies.h"

template <class To, class From>
To op_copy(From x) {
  return convert<To>(x);
}
template <class T>
T op_uniform(uint64_t key, uint64_t counter) {
  return to_uniform<T>(random_bits(key, counter));
}
template <class T>
T op_normal(uint64_t key, uint64_t counter) {
  return to_normal<T>(random_bits(key, counter));
}
uint64_t op_random_int(uint64_t key, uint64_t counter, uint64_t range) {
  return to_range(random_bits(key, counter), range);
}

// Pass `kBody` as the argument too, so that its signature can be deduced.
template <auto kBody, class Out, class... In>
constexpr BlockFn loop_over(Out (* /*body*/)(In...)) {
  return [](int64_t count, void* out, const void* a, const void* b,
            const void* c, unsigned uniform) {
    const void* const operands[] = {a, b, c};
    [&]<size_t... kI>(std::index_sequence<kI...>) {
      const int64_t masks[] = {(uniform >> kI & 1) != 0 ? 0 : -1 ...};
      for (int64_t i = 0; i < count; ++i) {
        static_cast<Out*>(out)[i] =
            kBody(static_cast<const In*>(operands[kI])[i & masks[kI]]...);
      }
    }(std::index_sequence_for<In...>{});
  };
}

template <auto kBody>
constexpr BlockFn kLoop = loop_over<kBody>(kBody);

constexpr Op op_named(std::string_view name) {
  int op = 0;
  while (info(static_cast<Op>(op)).name != name) {
    ++op;
  }
  return static_cast<Op>(op);
}

template <class T>
constexpr std::optional<BlockFn> plain_loop(Op op) {
  constexpr bool kFloating = std::is_floating_point_v<T>;
#define TANDEM_OFFER(name)                                            \
  if constexpr (constexpr Op kOp = op_named(#name);                   \
                kFloating || info(kOp).typing != Typing::kFloating) { \
    if (op == kOp) {                                                  \
      return kLoop<&op_##name<T>>;                                    \
    }                                                                 \
  }
  TANDEM_POINTWISE_BODIES(TANDEM_OFFER)
  if constexpr (kFloating) {
    if (op == Op::kUniform || op == Op::kNormal) {
      return op == Op::kUniform ? kLoop<&op_uniform<T>> : kLoop<&op_normal<T>>;
    }
  }
  return op == Op::kRandomInt ? std::optional(kLoop<&op_random_int>)
                              : std::nullopt;
}

// kIota needs no body: in a kernel it has become a kCopy.
constexpr bool every_op_has_a_body() {
  for (Op op{}; info(op).name != nullptr;
       op = static_cast<Op>(static_cast<int>(op) + 1)) {
    const OpKind kind = info(op).kind;
    if ((kind == OpKind::kPointwise || kind == OpKind::kGenerator) &&
        op != Op::kCopy && op != Op::kIota && !plain_loop<double>(op)) {
      return false;
    }
  }
  return true;
}
static_assert(every_op_has_a_body(),
              "a pointwise op is missing from tensor/ir/pointwise_bodies.h");

BlockFn find_vectorized(Op op, DType dtype, DType first) {
  if (BlockFn found = find_simd_function(op, dtype)) {
    return found;
  }
  if (dtype == DType::kFloat64) {
    return find_simd_double_op(op, first);
  }
  if (BlockFn found = find_simd_exact_op(op, dtype, first);
      found != nullptr || dtype != DType::kFloat32) {
    return found;
  }
  return op == Op::kPow                        ? find_simd_pow()
         : info(op).kind == OpKind::kGenerator ? find_simd_draw(op)
                                               : find_simd_op(op, first);
}

}  // namespace

BlockFn find_block_op(Op op, DType dtype, DType first) {
  if (BlockFn simd = find_vectorized(op, dtype, first)) {
    return simd;
  }
  if (op == Op::kCopy) {
    return visit_stored_dtype(dtype, [&](auto to) {
      return visit_stored_dtype(first, [](auto from) {
        return kLoop<&op_copy<decltype(to), decltype(from)>>;
      });
    });
  }
  const std::optional<BlockFn> plain = visit_dtype(
      dtype, [&](auto zero) { return plain_loop<decltype(zero)>(op); });
  if (!plain) {
    fail(info(op).name, ": not defined for ", dtype);
  }
  return *plain;
}

}  // namespace tandem::internal::cpu
