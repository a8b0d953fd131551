#include "tests/cuda/ptx/parser.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "tensor/fail.h"

namespace tandem::internal::cuda::ptx {
namespace {

// Splits text into words and single marks of punctuation.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : text_(text) { take(); }

  bool at_end() const { return next_.empty(); }
  std::string_view peek() const { return next_; }

  std::string_view take() {
    skip_blanks();
    const size_t first = position_;
    position_ = end_of_token();
    return std::exchange(next_, text_.substr(first, position_ - first));
  }

  bool accept(std::string_view token) {
    if (at_end()) {
      reject();
    }
    return next_ == token && !take().empty();
  }

  void expect(std::string_view token) {
    if (!accept(token)) {
      reject();
    }
  }

  [[noreturn]] void reject() const {
    const size_t here = next_.data() - text_.data();
    const size_t first = text_.substr(0, here).rfind('\n') + 1;
    fail("PTX: cannot parse '", next_,
         "' in: ", text_.substr(first, text_.find('\n', here) - first));
  }

 private:
  void skip_blanks() {
    while (position_ < text_.size()) {
      if (text_.substr(position_).starts_with("//")) {
        position_ = std::min(text_.find('\n', position_), text_.size());
      } else if (absl::ascii_isspace(text_[position_]) ||
                 text_[position_] == '\0') {
        ++position_;
      } else {
        return;
      }
    }
  }

  // An opcode keeps its dots, as in `ld.global.f32`, but `.reg.b32` is two
  // words.
  size_t end_of_token() const {
    size_t end = position_;
    while (end < text_.size()) {
      const char c = text_[end];
      if (c == ':' && text_.substr(end).starts_with("::")) {
        end += 2;
      } else if (absl::ascii_isalnum(c) || c == '_' || c == '$' || c == '%' ||
                 (c == '-' && end == position_) ||
                 (c == '.' && (end == position_ || text_[position_] != '.'))) {
        ++end;
      } else {
        return std::max(end, position_ + 1);
      }
    }
    return end;
  }

  std::string_view text_, next_;
  size_t position_ = 0;
};

class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(text) {}

  syntax::Module module() {
    syntax::Module module;
    while (!tokens_.at_end()) {
      if (tokens_.accept(".version") || tokens_.accept(".target") ||
          tokens_.accept(".address_size")) {
        tokens_.take();
      } else if (tokens_.accept(".entry") || tokens_.accept(".func")) {
        function(module);
      } else if (!tokens_.accept(".visible") && !tokens_.accept(".weak")) {
        const syntax::Variable declared = variable();
        module.variables[declared.name] = declared;
        tokens_.expect(";");
      }
    }
    return module;
  }

 private:
  // Calls `item` for each of a list's, and takes the mark that closes it.
  template <class Item>
  void list_until(std::string_view closing, Item item) {
    for (bool first = true; !tokens_.accept(closing); first = false) {
      if (!first) {
        tokens_.expect(",");
      }
      item();
    }
  }

  uint64_t number() { return parse_literal(tokens_.take()); }

  void function(syntax::Module& module) {
    syntax::Function function;
    const auto parameters = [&] {
      if (tokens_.accept("(")) {
        list_until(")", [&] { function.parameters.push_back(variable()); });
      }
    };
    parameters();
    const std::string_view name = tokens_.take();
    parameters();
    while (!tokens_.accept("{")) {
      if (tokens_.accept(";")) {
        return;  // Only a declaration.
      }
      if (tokens_.accept(".maxntid")) {
        function.max_threads = number();
        while (tokens_.accept(",")) {
          function.max_threads *= number();
        }
      } else {
        tokens_.expect(".minnctapersm");
        number();
      }
    }
    function.body = scope();
    module.functions[name] = std::move(function);
  }

  syntax::Variable variable() {
    syntax::Variable variable{.space = space_named(tokens_.peek().substr(1))};
    if (variable.space == Space::kGeneric) {
      tokens_.reject();
    }
    tokens_.take();
    const size_t alignment = tokens_.accept(".align") ? number() : 0;
    const size_t element = parse_literal(tokens_.take().substr(2)) / 8;  // .b32
    variable.alignment = std::max(alignment, element);
    variable.name = tokens_.take();
    variable.bytes = element;
    if (tokens_.accept("[")) {
      variable.bytes *= number();
      tokens_.expect("]");
    }
    const auto append = [&] {
      const uint64_t bits = number();
      variable.initial.append(reinterpret_cast<const char*>(&bits), element);
    };
    if (tokens_.accept("=")) {
      tokens_.accept("{") ? list_until("}", append) : append();
    }
    return variable;
  }

  // Starts after the opening brace.
  syntax::Scope scope() {
    syntax::Scope all;
    while (!tokens_.accept("}")) {
      if (tokens_.accept("{")) {
        all.emplace_back(scope());
      } else if (tokens_.accept(".reg")) {
        tokens_.take();  // The type, which each instruction repeats.
        list_until(";", [&] { all.emplace_back(registers()); });
      } else if (tokens_.accept(".pragma")) {
        while (!tokens_.accept(";")) {
          tokens_.take();
        }
      } else if (tokens_.peek().starts_with('.')) {
        all.emplace_back(variable());
        tokens_.expect(";");
      } else if (const std::string_view first = tokens_.take();
                 tokens_.accept(":")) {
        all.emplace_back(label(first));
      } else {
        all.emplace_back(operation(first));
      }
    }
    return all;
  }

  syntax::Registers registers() {
    syntax::Registers registers{tokens_.take()};
    if (tokens_.accept("<")) {
      registers.count = number();
      tokens_.expect(">");
    }
    return registers;
  }

  syntax::Label label(std::string_view name) {
    syntax::Label label{name};
    if (tokens_.accept(".branchtargets")) {
      list_until(";", [&] { label.table.push_back(tokens_.take()); });
    }
    return label;
  }

  syntax::Operation operation(std::string_view first) {
    syntax::Operation operation{.opcode = first};
    if (first == "@") {
      operation.guard_is_negated = tokens_.accept("!");
      operation.guard = tokens_.take();
      operation.opcode = tokens_.take();
    }
    const auto* end = tokens_.peek().begin();
    list_until(";", [&] {
      operation.operands.push_back(operand());
      end = tokens_.peek().begin();
    });
    operation.text = {first.begin(), end};
    return operation;
  }

  syntax::Operand operand() {
    syntax::Operand operand;
    const auto term = [&] { operand.terms.push_back(tokens_.take()); };
    if (tokens_.accept("{")) {
      list_until("}", term);
    } else if (tokens_.accept("(")) {
      list_until(")", term);
    } else if (tokens_.accept("[")) {
      term();
      operand.offset = tokens_.accept("+") ? number() : 0;
      tokens_.expect("]");
    } else {
      do {
        term();
      } while (tokens_.accept("|"));
    }
    return operand;
  }

  Tokens tokens_;
};

}  // namespace

Space space_named(std::string_view name) {
  return name == "global"   ? Space::kGlobal
         : name == "const"  ? Space::kConst
         : name == "shared" ? Space::kShared
         : name == "local"  ? Space::kLocal
         : name == "param"  ? Space::kParam
                            : Space::kGeneric;
}

uint64_t parse_literal(std::string_view word) {
  if (word.starts_with('-')) {
    return -parse_literal(word.substr(1));
  }
  const bool is_hex =
      word.size() > 2 && word[0] == '0' && absl::ascii_isalpha(word[1]);
  std::string_view digits = word.substr(is_hex ? 2 : 0);
  digits.remove_suffix(digits.ends_with('U') ? 1 : 0);
  uint64_t bits = 0;
  const auto [end, error] =
      std::from_chars(digits.begin(), digits.end(), bits, is_hex ? 16 : 10);
  if (error != std::errc() || end != digits.end()) {
    fail("PTX: '", word, "' is neither a number nor a known name");
  }
  return bits;
}

syntax::Module parse(std::string_view text) { return Parser(text).module(); }

}  // namespace tandem::internal::cuda::ptx
