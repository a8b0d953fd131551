#include "tests/cuda/ptx/decoder.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tensor/fail.h"
#include "tests/cuda/ptx/semantics.h"

namespace tandem::internal::cuda::ptx {
namespace {

constexpr size_t kMaxSharedBytes = 48 << 10;

bool is_one_of(std::string_view name,
               std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

Instruction::Cost cost_of(const Opcode& opcode) {
  if (std::ranges::count(opcode.types, "f64") > 0) {
    return is_one_of(opcode.name, {"mov", "selp", "ld", "st"})
               ? Instruction::Cost::kOrdinary
               : Instruction::Cost::kFloat64;
  }
  return is_one_of(opcode.name, {"div", "rem"}) && opcode.type() != "f32"
             ? Instruction::Cost::kIntegerDivision
             : Instruction::Cost::kOrdinary;
}

class Decoder {
 public:
  explicit Decoder(const syntax::Module& module) : module_(module) {
    scopes_.emplace_back().values = {
        {"%tid.x", {kThreadX}},       {"%tid.y", {kThreadY}},
        {"%ctaid.x", {kBlockX}},      {"%ctaid.y", {kBlockY}},
        {"%ntid.x", {kBlockSizeX}},   {"%ntid.y", {kBlockSizeY}},
        {"%nctaid.x", {kGridSizeX}},  {"%nctaid.y", {kGridSizeY}},
        {"%laneid", {kLaneNumber}},   {"_", {kSink}},
        {"WARP_SZ", constant(kLanes)}};
  }

  Program kernel(const syntax::Function& function) && {
    if (function.parameters.size() != 1) {
      fail("PTX: a kernel must take one parameter");
    }
    program_.max_threads = function.max_threads;
    inline_body(function, {allocate(function.parameters[0], Space::kParam)});
    program_.code.push_back({.flow = Instruction::Flow::kExit, .text = "ret"});
    for (Instruction& instruction : program_.code) {
      for (int& target : instruction.targets) {
        target = places_[target];
      }
    }
    return std::move(program_);
  }

 private:
  // The names that one pair of braces declares.
  struct Names {
    absl::flat_hash_map<std::string_view, Slot> values;
    absl::flat_hash_map<std::string_view, Slot> families;  // %r of %r<9>.
    absl::flat_hash_map<std::string_view, int> labels;
    absl::flat_hash_map<std::string_view, const syntax::Label*> tables;
  };

  Slot constant(uint64_t bits) {
    const auto [known, is_new] =
        constants_.try_emplace(bits, program_.constants.size());
    if (is_new) {
      program_.constants.push_back(bits);
    }
    return {known->second, /*is_constant=*/true};
  }

  // Returns the address, which is no more aligned than the declaration says.
  Slot allocate(const syntax::Variable& declared, Space space) {
    const uint64_t address =
        ((program_.variables.size() + 1) << Program::kVariableBits) +
        declared.alignment;
    shared_bytes_ += space == Space::kShared ? declared.bytes : 0;
    if (shared_bytes_ > kMaxSharedBytes) {
      fail("PTX: static shared memory must fit in 48 KiB");
    }
    if (address >= Program::kFirstDeviceAddress ||
        (declared.alignment + declared.bytes) >> Program::kVariableBits != 0) {
      fail("PTX: the interpreter has no room for ", declared.name);
    }
    std::vector<std::byte> bytes(declared.bytes);
    std::ranges::copy(std::as_bytes(std::span(declared.initial)) |
                          std::views::take(declared.bytes),
                      bytes.begin());
    program_.variables.push_back({space, address, std::move(bytes)});
    return constant(address);
  }

  Slot slot_of(std::string_view term) {
    const std::string_view family =
        term.substr(0, term.find_last_not_of("0123456789") + 1);
    for (const Names& names : scopes_ | std::views::reverse) {
      if (const auto one = names.values.find(term); one != names.values.end()) {
        return one->second;
      }
      if (const auto first = names.families.find(family);
          first != names.families.end()) {
        const uint32_t number = parse_literal(term.substr(family.size()));
        return {first->second.index + number};
      }
    }
    if (const auto declared = module_.variables.find(term);
        declared != module_.variables.end()) {
      return scopes_[0].values[term] =
                 allocate(declared->second, declared->second.space);
    }
    return constant(parse_literal(term));
  }

  // Branches hold the numbers of labels until every label has its place.
  int new_label() {
    places_.push_back(-1);
    return static_cast<int>(places_.size()) - 1;
  }

  // The one target of a label, or all those of a jump table.
  std::vector<int> targets_of(std::string_view name) const {
    for (const Names& names : scopes_ | std::views::reverse) {
      if (const auto table = names.tables.find(name);
          table != names.tables.end()) {
        std::vector<int> targets;
        for (const std::string_view entry : table->second->table) {
          targets.push_back(targets_of(entry)[0]);
        }
        return targets;
      }
      if (const auto one = names.labels.find(name); one != names.labels.end()) {
        return {one->second};
      }
    }
    fail("PTX: there is no label ", name);
  }

  // No function calls itself, so each call gets a copy of the body, whose
  // parameters are other names for the caller's variables.
  void inline_body(const syntax::Function& function,
                   const std::vector<Slot>& arguments) {
    Names& names = scopes_.emplace_back();
    for (size_t i = 0; i < function.parameters.size(); ++i) {
      names.values[function.parameters[i].name] = arguments.at(i);
    }
    const int outer_return = std::exchange(return_label_, new_label());
    add(function.body);
    places_[std::exchange(return_label_, outer_return)] = program_.code.size();
    scopes_.pop_back();
  }

  // call (result), name, (arguments)
  void inline_call(const syntax::Operation& call) {
    const syntax::Function* callee = nullptr;
    std::vector<Slot> arguments;
    for (const syntax::Operand& operand : call.operands) {
      for (const std::string_view term : operand.terms) {
        if (const auto named = module_.functions.find(term);
            named != module_.functions.end()) {
          callee = &named->second;
        } else {
          arguments.push_back(slot_of(term));
        }
      }
    }
    if (callee == nullptr || !call.guard.empty()) {
      reject(call);
    }
    inline_body(*callee, arguments);
  }

  void add(const syntax::Scope& scope) {
    Names& names = scopes_.emplace_back();
    for (const syntax::Statement& statement : scope) {
      if (const auto* label = std::get_if<syntax::Label>(&statement.what)) {
        names.labels[label->name] = new_label();
      }
    }
    for (const syntax::Statement& statement : scope) {
      std::visit([&](const auto& what) { this->add(what); }, statement.what);
    }
    scopes_.pop_back();
  }

  void add(const syntax::Label& label) {
    places_[scopes_.back().labels[label.name]] = program_.code.size();
    if (!label.table.empty()) {
      scopes_.back().tables[label.name] = &label;
    }
  }

  void add(const syntax::Registers& registers) {
    Names& names = scopes_.back();
    (registers.count == 0 ? names.values : names.families)[registers.name] = {
        program_.registers};
    program_.registers += std::max(registers.count, 1);
  }

  // A call's parameters are private to the thread, as local variables are.
  void add(const syntax::Variable& variable) {
    scopes_.back().values[variable.name] =
        allocate(variable, variable.space == Space::kParam ? Space::kLocal
                                                           : variable.space);
  }

  void add(const syntax::Operation& operation) {
    Opcode opcode(operation.opcode);
    if (opcode.name == "call") {
      return inline_call(operation);
    }
    Instruction instruction{.cost = cost_of(opcode),
                            .is_guarded = !operation.guard.empty(),
                            .guard_value = !operation.guard_is_negated,
                            .text = std::string(operation.text)};
    if (instruction.is_guarded) {
      instruction.guard = slot_of(operation.guard);
    }
    const bool is_known = decode_control(operation, opcode, instruction) ||
                          decode_work(operation, opcode, instruction);
    if (!is_known || !opcode.modifiers.empty()) {
      reject(operation);
    }
    program_.code.push_back(std::move(instruction));
  }

  // Returns whether it is one of the instructions that the scheduler runs.
  bool decode_control(const syntax::Operation& operation, Opcode& opcode,
                      Instruction& instruction) {
    const auto& operands = operation.operands;
    opcode.take("uni");  // Promises that the lanes agree.
    if (opcode.name == "ret") {
      instruction.targets = {return_label_};
    } else if (opcode.name == "bra") {
      instruction.targets = targets_of(operands.at(0).terms[0]);
    } else if (opcode.name == "brx" && opcode.take("idx")) {
      instruction.operands = {slot_of(operands.at(0).terms[0])};
      instruction.targets = targets_of(operands.at(1).terms[0]);
    } else if (is_one_of(operation.opcode, {"bar.sync", "barrier.sync"}) &&
               operands.size() == 1) {
      instruction.flow = Instruction::Flow::kBarrier;
      return opcode.take("sync");
    } else {
      return false;
    }
    instruction.flow = Instruction::Flow::kBranch;
    return true;
  }

  // Returns whether it is known.
  bool decode_work(const syntax::Operation& operation, Opcode& opcode,
                   Instruction& instruction) {
    for (const syntax::Operand& operand : operation.operands) {
      for (const std::string_view term : operand.terms) {
        instruction.operands.push_back(slot_of(term));
      }
      instruction.offset += operand.offset;
    }
    add_implied_operands(operation, opcode, instruction);
    const Semantics semantics = semantics_of(operation, opcode, instruction);
    if (instruction.space == Space::kParam &&
        is_local(instruction.operands[opcode.name == "ld"
                                          ? instruction.operands.size() - 1
                                          : 0])) {
      instruction.space = Space::kLocal;
    }
    instruction.execute = semantics.execute;
    return semantics.execute != nullptr &&
           semantics.operands == instruction.operands.size();
  }

  bool is_local(Slot address) const {
    return address.is_constant &&
           program_.variables
                   .at((program_.constants[address.index] >>
                        Program::kVariableBits) -
                       1)
                   .space == Space::kLocal;
  }

  // Rewrites the short forms of an instruction as its fullest one.
  void add_implied_operands(const syntax::Operation& operation, Opcode& opcode,
                            Instruction& instruction) {
    auto& operands = instruction.operands;
    const bool carries_in = is_one_of(opcode.name, {"addc", "subc", "madc"});
    if (const bool carries_out = opcode.take("cc"); carries_in || carries_out) {
      opcode.name = opcode.name.starts_with("add")   ? "addc"
                    : opcode.name.starts_with("sub") ? "subc"
                                                     : "madc";
      operands.insert(operands.begin() + 1, Slot{carries_out ? kCarry : kSink});
      operands.push_back(carries_in ? Slot{kCarry} : constant(0));
    } else if (opcode.name == "red") {
      opcode.name = "atom";
      operands.insert(operands.begin(), Slot{kSink});
    } else if (opcode.name == "shfl" &&
               operation.operands.at(0).terms.size() == 1) {
      operands.insert(operands.begin() + 1, Slot{kSink});
    }
  }

  static Semantics semantics_of(const syntax::Operation& operation,
                                Opcode& opcode, Instruction& instruction) {
    const std::string_view name = opcode.name;
    if (name == "mov" || name == "cvta") {
      return move_semantics(opcode, operation.operands.at(0).terms.size(),
                            operation.operands.at(1).terms.size());
    }
    if (name == "cvt") {
      return conversion_semantics(opcode, instruction);
    }
    if (is_one_of(name, {"ld", "st", "atom", "membar", "fence"})) {
      return memory_semantics(opcode, instruction);
    }
    if (name == "shfl" || (name == "bar" && opcode.take("warp"))) {
      return warp_semantics(opcode, instruction);
    }
    return is_one_of(opcode.type(), {"f32", "f64"}) && name != "selp"
               ? float_semantics(opcode, instruction)
               : integer_semantics(opcode);
  }

  [[noreturn]] static void reject(const syntax::Operation& operation) {
    fail("PTX: unknown instruction: ", operation.text);
  }

  const syntax::Module& module_;
  Program program_;
  std::vector<Names> scopes_;  // The innermost is last.
  absl::flat_hash_map<uint64_t, uint32_t> constants_;
  std::vector<int> places_;  // Of each label, in the code.
  int return_label_ = -1;
  size_t shared_bytes_ = 0;
};

}  // namespace

Program decode(const syntax::Module& module, std::string_view kernel) {
  const auto found = module.functions.find(kernel);
  if (found == module.functions.end()) {
    fail("PTX: there is no kernel ", kernel);
  }
  return Decoder(module).kernel(found->second);
}

}  // namespace tandem::internal::cuda::ptx
