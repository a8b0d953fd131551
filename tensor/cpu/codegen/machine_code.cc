#include "tensor/cpu/codegen/machine_code.h"

#include <algorithm>
#include <optional>

#include "absl/base/no_destructor.h"
#include "tensor/cpu/codegen/vector_code.h"
#include "tensor/cpu/kernel/simd.h"
#include "tensor/runtime/fork.h"
#include "tensor/runtime/lru_cache.h"

// Xbyak is header-only. Renaming it avoids ODR clashes with a user's own copy.
#define Xbyak tandem_xbyak  // NOLINT(readability-identifier-naming)
#include "xbyak/xbyak.h"

namespace tandem::internal::cpu {
namespace {

using enum VectorCode::Kind;
using Step = VectorCode::Step;
using Xbyak::Opmask;
using Xbyak::Xmm;

constexpr size_t kCachedBytes = 16 << 20;
constexpr int kPrefetchElements = 512;
constexpr uint8_t kToNearest = 0;  // A rounding mode.

// The last vector register is scratch, and k1 marks the lanes of a tail.
constexpr RegisterFile kAvx512{0x7FFFFFFF, 0b11111100};
constexpr RegisterFile kAvx2{0x7FFF, 0};

// The generated function takes the count in rdi and the slots in rsi. It keeps
// the element index in rcx, and uses rax and rdx as temporaries.
class Loop final : public MachineCode, Xbyak::CodeGenerator {
 public:
  // `unrolled` has registers for `copies` vectors at once, `single` for one.
  Loop(const std::vector<Step>& steps, int lanes, int copies,
       const Registers& unrolled, const Registers& single)
      : CodeGenerator(most_bytes(steps, copies), Xbyak::DontSetProtectRWE),
        lanes_(lanes) {
    write_constants(steps);
    run = getCurr<decltype(run)>();
    xor_(ecx, ecx);
    write_loop(steps, unrolled, copies);
    if (copies > 1) {
      write_loop(steps, single, 1);
    }
    write_tail(steps, single);
    vzeroupper();
    ret();
    setProtectModeRE();
    kept_bytes = sizeof *this + getSize() + Xbyak::inner::getPageSize();
  }

 private:
  static size_t most_bytes(const std::vector<Step>& steps, int copies) {
    constexpr size_t kFixed = 256, kEachCopy = 48;
    return kFixed + steps.size() * (copies + 2) * kEachCopy;
  }

  bool is_avx512() const { return lanes_ == 16; }
  Xmm vector(int number) const {
    return is_avx512() ? Xmm(Xbyak::Zmm(number)) : Xmm(Xbyak::Ymm(number));
  }
  int scratch() const { return is_avx512() ? 31 : 15; }

  // Constants: 16 bytes of 1 for storing bools, then each step's `number`.
  void write_constants(const std::vector<Step>& steps) {
    L(constants_);
    for (int i = 0; i < 16; ++i) {
      db(1);
    }
    for (const Step& step : steps) {
      dd(step.number);
    }
    align(16);
  }

  void write_loop(const std::vector<Step>& steps, const Registers& registers,
                  int copies) {
    Xbyak::Label top, test;
    lea(rdx, ptr[rdi - copies * lanes_]);
    jmp(test, T_NEAR);
    L(top);
    write_body(steps, registers, copies);
    add(rcx, copies * lanes_);
    L(test);
    cmp(rcx, rdx);
    jle(top, T_NEAR);
  }

  // AVX-512 does the last elements under a mask, and AVX2 one at a time.
  void write_tail(const std::vector<Step>& steps, const Registers& registers) {
    Xbyak::Label top, done;
    in_tail_ = true;
    L(top);
    mov(rdx, rdi);
    sub(rdx, rcx);
    jle(done, T_NEAR);
    if (is_avx512()) {
      mov(eax, -1);
      bzhi(eax, eax, edx);
      kmovw(k1, eax);
    }
    write_body(steps, registers, 1);
    if (!is_avx512()) {
      inc(rcx);
      jmp(top, T_NEAR);
    }
    L(done);
  }

  void write_body(const std::vector<Step>& steps, const Registers& registers,
                  int copies) {
    for (int i = 0; i < std::ssize(steps); ++i) {
      const Step& step = steps[i];
      if (step.kind == kLoad || !step.has_result()) {
        mov(rax, ptr[rsi + step.number * sizeof(void*)]);
      }
      for (int copy = 0; copy < (step.uniform ? 1 : copies); ++copy) {
        std::array<int, 3> operands{};
        std::ranges::transform(step.operands, operands.begin(), [&](int value) {
          return value != VectorCode::kAbsent ? registers[value][copy] : 0;
        });
        write_step(step, i, copy, registers[i][copy], operands);
      }
    }
  }

  Xbyak::Address address(const Step& step, int element) const {
    const auto size = static_cast<int>(size_of(step.stored));
    return step.uniform ? ptr[rax] : ptr[rax + rcx * size + element * size];
  }

  void write_step(const Step& step, int index, int copy, int result,
                  const std::array<int, 3>& operands) {
    const Xmm to = vector(result);
    const Xmm a = vector(operands[0]);
    const Xmm b = vector(operands[1]);
    const Xmm c = vector(operands[2]);
    // clang-format off
    switch (step.kind) {
      case kConstant:  return vbroadcastss(to, ptr[rip + constants_ + (16 + 4 * index)]);
      case kLoad:      return load(result, address(step, copy * lanes_), step);
      case kStore:     return store(address(step, copy * lanes_), operands[0], step.stored);
      case kPrefetch:  return write_prefetch(step, copy * lanes_);
      case kAdd:       return vaddps(to, a, b);
      case kSub:       return vsubps(to, a, b);
      case kMul:       return vmulps(to, a, b);
      case kDiv:       return vdivps(to, a, b);
      case kSqrt:      return vsqrtps(to, a);
      case kMin:       return vminps(to, a, b);
      case kMax:       return vmaxps(to, a, b);
      case kMulAdd:    return fuse(&Loop::vfmadd213ps, &Loop::vfmadd231ps, to, a, b, c);
      case kNegMulAdd: return fuse(&Loop::vfnmadd213ps, &Loop::vfnmadd231ps, to, a, b, c);
      case kNegMulSub: return fuse(&Loop::vfnmsub213ps, &Loop::vfnmsub231ps, to, a, b, c);
      case kAnd:       return vandps(to, a, b);
      case kOr:        return vorps(to, a, b);
      case kXor:       return vxorps(to, a, b);
      case kAddBits:   return vpaddd(to, a, b);
      case kShiftLeft: return vpslld(to, a, step.number);
      case kShiftRight: return vpsrld(to, a, step.number);
      case kRoundToFloat16: return round_to_float16(to, a);
      case kCompare:   return is_avx512() ? vcmpps(Opmask(result), a, b, step.number)
                                          : vcmpps(to, a, b, step.number);
      case kSelect:    return is_avx512() ? vblendmps(to | Opmask(operands[0]), c, b)
                                          : vblendvps(to, c, b, a);
    }
    // clang-format on
  }

  // x86's FMA overwrites an operand: a factor (form 213) or the addend (231).
  using Fused = void (CodeGenerator::*)(const Xmm&, const Xmm&,
                                        const Xbyak::Operand&);
  void fuse(Fused over_factor, Fused over_addend, const Xmm& to, const Xmm& a,
            const Xmm& b, const Xmm& c) {
    if (to == c) {
      return (this->*over_addend)(to, a, b);
    }
    if (to != a && to != b) {
      vmovaps(to, a);
    }
    (this->*over_factor)(to, to == b ? a : b, c);
  }

  void write_prefetch(const Step& step, int element) {
    const int64_t per_line = 64 / size_of(step.stored);
    if (!in_tail_ && element % per_line == 0) {
      prefetcht0(address(step, element + kPrefetchElements));
    }
  }

  void load(int to, const Xbyak::Address& from, const Step& step) {
    step.is_mask           ? load_bools(to, from)
    : is_half(step.stored) ? load_halves(vector(to), from, step)
                           : load_floats(vector(to), from, step.uniform);
  }

  void store(const Xbyak::Address& to, int from, DType dtype) {
    dtype == DType::kBool ? store_bools(to, from)
    : is_half(dtype)      ? store_halves(to, vector(from), dtype)
                          : store_floats(to, vector(from));
  }

  // The part of the scratch register that holds one 16-bit float per lane.
  Xmm halves() const {
    return is_avx512() ? Xmm(Xbyak::Ymm(scratch())) : Xmm(scratch());
  }

  void round_to_float16(const Xmm& to, const Xmm& from) {
    vcvtps2ph(halves(), from, kToNearest);
    vcvtph2ps(to, halves());
  }

  void load_halves(const Xmm& to, const Xbyak::Address& from,
                   const Step& step) {
    if (step.uniform || (in_tail_ && !is_avx512())) {
      vpbroadcastw(halves(), from);
    } else if (is_avx512()) {
      vmovdqu16(in_tail_ ? halves() | k1 | T_z : halves(), from);
    } else {
      vmovdqu(halves(), from);
    }
    if (step.stored == DType::kFloat16) {
      return vcvtph2ps(to, halves());
    }
    vpmovzxwd(to, halves());
    vpslld(to, to, 16);
  }

  void store_halves(const Xbyak::Address& to, const Xmm& from, DType dtype) {
    const Xmm words = vector(scratch());
    if (dtype == DType::kFloat16) {
      vcvtps2ph(halves(), from, kToNearest);
    } else if (is_avx512()) {
      vpsrld(words, from, 16);
      vpmovdw(halves(), words);
    } else {
      vpsrld(words, from, 16);
      vpackusdw(words, words, words);  // Packs within each 128-bit half.
      vpermq(Xbyak::Ymm(scratch()), words, 0b1000);
    }
    if (is_avx512()) {
      return vmovdqu16(in_tail_ ? to | k1 : to, halves());
    }
    in_tail_ ? vpextrw(to, halves(), 0) : vmovdqu(to, halves());
  }

  void load_floats(const Xmm& to, const Xbyak::Address& from, bool uniform) {
    if (uniform || (in_tail_ && !is_avx512())) {
      vbroadcastss(to, from);
    } else {
      vmovups(in_tail_ ? to | k1 | T_z : to, from);
    }
  }

  void store_floats(const Xbyak::Address& to, const Xmm& from) {
    if (in_tail_ && !is_avx512()) {
      vmovss(to, Xmm(from.getIdx()));
    } else {
      vmovups(in_tail_ ? to | k1 : to, from);
    }
  }

  void load_bools(int to, const Xbyak::Address& from) {
    const Xmm bytes(scratch());
    if (is_avx512()) {
      vmovdqu8(in_tail_ ? bytes | k1 | T_z : bytes, from);
      return vptestmb(Opmask(to), bytes, bytes);
    }
    in_tail_ ? vpbroadcastb(bytes, from) : vmovq(bytes, from);
    vpmovzxbd(vector(to), bytes);
    vpxor(bytes, bytes, bytes);
    vpcmpgtd(vector(to), vector(to), vector(scratch()));
  }

  void store_bools(const Xbyak::Address& to, int from) {
    const Xmm bytes(scratch());
    if (is_avx512()) {
      vmovdqu8(bytes | Opmask(from) | T_z, ptr[rip + constants_]);
      return vmovdqu8(in_tail_ ? to | k1 : to, bytes);
    }
    vextracti128(bytes, Xbyak::Ymm(from), 1);
    vpackssdw(bytes, Xmm(from), bytes);
    vpacksswb(bytes, bytes, bytes);
    vpabsb(bytes, bytes);
    in_tail_ ? vpextrb(to, bytes, 0) : vmovq(to, bytes);
  }

  const int lanes_;
  bool in_tail_ = false;
  Xbyak::Label constants_;
};

std::shared_ptr<const MachineCode> make_loop(const VectorCode& code,
                                             int lanes) {
  const RegisterFile file = lanes == 16 ? kAvx512 : kAvx2;
  const std::optional<Registers> single = allocate_registers(code, 1, file);
  for (int copies = kMaxCopies; single && copies > 0; copies /= 2) {
    if (const auto unrolled = allocate_registers(code, copies, file)) {
      try {
        return std::make_shared<Loop>(code.steps(), lanes, copies, *unrolled,
                                      *single);
      } catch (const Xbyak::Error& error) {
        if (error != Xbyak::ERR_CANT_ALLOC &&
            error != Xbyak::ERR_CANT_PROTECT) {
          throw;
        }
        break;
      }
    }
  }
  return nullptr;
}

LruCache<MachineCode>& loops() {
  static absl::NoDestructor<LruCache<MachineCode>> cache(
      kCachedBytes, [](const Key& key, const MachineCode& code) {
        return key.size() * sizeof key[0] + code.kept_bytes;
      });
  return *cache;
}

[[gnu::constructor]] void survive_forks() { hold_during_fork(loops().mutex()); }

}  // namespace

std::shared_ptr<const MachineCode> assemble(const VectorCode& code) {
  const int lanes = simd_lanes();
  if (lanes < 8) {
    return nullptr;
  }
  Key key{lanes};
  for (const auto& [kind, operands, number, is_mask, uniform, stored] :
       code.steps()) {
    const int traits =
        int{is_mask} + 2 * int{uniform} + 4 * static_cast<int>(stored);
    key.push_back(Fields::pack(kind, traits, number));
    key.insert(key.end(), operands.begin(), operands.end());
  }
  return loops().find_or_make(key, [&] { return make_loop(code, lanes); });
}

}  // namespace tandem::internal::cpu
