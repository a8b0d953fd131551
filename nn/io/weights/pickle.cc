// The opcodes have the names that Python's pickletools module gives them.
#include "nn/io/weights/pickle.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace tandem::internal {
namespace {

using Value = PickledValue;

// Limits against hostile pickles. A tensor takes about 30 opcodes and 15
// values, and a vocabulary word 4 and 2. In a real file a value takes five
// bytes or more, except for small integers, which are shared.
constexpr uint64_t kMinValueLimit = 1 << 22;
constexpr uint64_t kDiskBytesPerValue = 4;
constexpr uint64_t kOpcodesPerValue = 4;
constexpr uint64_t kNameBytesPerValue = 64;

enum Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kPop = '0',
  kPopMark = '1',
  kDup = '2',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kInt = 'I',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kLong = 'L',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kObj = 'o',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kNewObj = 0x81,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kLong4 = 0x8b,
  kShortBinUnicode = 0x8c,
  kBinUnicode8 = 0x8d,
  kBinBytes8 = 0x8e,
  kEmptySet = 0x8f,
  kAddItems = 0x90,
  kFrozenSet = 0x91,
  kNewObjEx = 0x92,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
  kByteArray8 = 0x96,
};

class Machine {
 public:
  Machine(InputFile& file, Pickle& pickle)
      : file_(file),
        values_(pickle.values),
        max_values_(pickle.max_values),
        other_(make({})) {}

  const Value* run() {
    const uint64_t max_opcodes = max_values_ * kOpcodesPerValue;
    for (uint64_t count = 0; count < max_opcodes; ++count) {
      const uint8_t opcode = number(1);
      if (opcode == kStop) {
        return pop();
      }
      push_constant(opcode);
    }
    file_.fail("has a pickle of over the limit of ", max_opcodes, " opcodes");
  }

 private:
  // Each of these three runs a family of opcodes, and delegates the others.
  void push_constant(uint8_t opcode) {
    switch (opcode) {
      case kNone:
        return push_other(0);
      case kNewTrue:
      case kNewFalse:
        return push_shared(Value::kBool, opcode == kNewTrue);
      case kBinFloat:  // The one big-endian operand.
        return push(
            {Value::kReal, static_cast<int64_t>(__builtin_bswap64(number(8)))});
      case kBinInt1:
        return push_shared(Value::kInteger, number(1));
      case kBinInt2:
        return push_shared(Value::kInteger, number(2));
      case kBinInt:
        return push_signed(4);
      case kLong1:
        return push_signed(number(1));
      case kLong4:
        return push_signed(number(4));
      case kInt:  // Python 2 writes digits for what exceeds 32 bits.
      case kLong: {
        const std::string digits = line();
        if (digits == "00" || digits == "01") {  // Protocol 1's bools.
          return push_shared(Value::kBool, digits == "01");
        }
        int64_t integer = 0;
        return absl::SimpleAtoi(absl::StripSuffix(digits, "L"), &integer)
                   ? push({Value::kInteger, integer})
                   : push_other(0);
      }
      case kShortBinBytes:
      case kShortBinString:
      case kShortBinUnicode:
        return push_text(number(1));
      case kBinBytes:
      case kBinString:
      case kBinUnicode:
        return push_text(number(4));
      case kBinBytes8:
      case kByteArray8:
      case kBinUnicode8:
        return push_text(number(8));
      case kGlobal: {
        const std::string module = line();
        return push({.kind = Value::kName, .text = module + "." + line()});
      }
      case kEmptyTuple:
      case kEmptyList:
      case kEmptySet:
        return push({Value::kList});
      case kEmptyDict:
        return push({Value::kDict});
      default:
        return build(opcode);
    }
  }

  void build(uint8_t opcode) {
    switch (opcode) {
      case kTuple1:
      case kTuple2:
      case kTuple3:
        return push({.kind = Value::kList, .items = pop(opcode - kTuple1 + 1)});
      case kTuple:
      case kFrozenSet:
        return push({.kind = Value::kList, .items = pop_to_mark()});
      case kAppend:
        return add_items(Value::kList, pop(1));
      case kAppends:
      case kAddItems:
        return add_items(Value::kList, pop_to_mark());
      case kSetItem:
        return add_items(Value::kDict, pop(2));
      case kSetItems:
        return add_items(Value::kDict, pop_to_mark());
      case kStackGlobal: {
        const Items parts = pop(2);
        std::string name = parts[0]->text.substr(0, kMaxNameBytes) + "." +
                           parts[1]->text.substr(0, kMaxNameBytes);
        spend(name.size() / kNameBytesPerValue);
        return push({.kind = Value::kName, .text = std::move(name)});
      }
      case kNewObjEx:
        pop();  // Its keyword arguments.
        [[fallthrough]];
      case kNewObj:
      case kReduce: {
        const Items call = pop(2);
        if (call[1]->kind != Value::kList) {
          corrupt("a call's arguments are no tuple");
        }
        return push(
            {.kind = Value::kObject, .callee = call[0], .arguments = call[1]});
      }
      case kObj: {  // Of an old-style class of Python 2.
        require(1);
        const Items call = pop_to_mark();
        const Value* arguments = make(
            {.kind = Value::kList, .items = {call.begin() + 1, call.end()}});
        return push({.kind = Value::kObject,
                     .callee = call[0],
                     .arguments = arguments});
      }
      case kBuild: {
        const Value* state = pop();
        top()->state = state;
        return;
      }
      case kBinPersId: {
        const Value* id = pop();
        spend(id->items.size() / 8);
        return push({.kind = Value::kPersistentId, .items = id->items});
      }
      default:
        return rearrange(opcode);
    }
  }

  void rearrange(uint8_t opcode) {
    switch (opcode) {
      case kProto:
        if (const uint64_t protocol = number(1); protocol > 5) {
          file_.fail("has a pickle of protocol ", protocol, ", not 2 to 5");
        }
        return;
      case kFrame:  // Only a hint for buffering.
        number(8);
        return;
      case kMark:
        spend(1);
        marks_.push_back(stack_.size());
        return;
      case kPop:
        pop();
        return;
      case kPopMark:
        pop_to_mark();
        return;
      case kDup:
        stack_.push_back(top());
        return;
      case kBinPut:
        return remember(number(1));
      case kLongBinPut:
        return remember(number(4));
      case kMemoize:
        return remember(memo_.size());
      case kBinGet:
        return recall(number(1));
      case kLongBinGet:
        return recall(number(4));
      default:
        corrupt("it has the unknown opcode 0x", absl::Hex(opcode));
    }
  }

  // Reading the opcodes' operands.

  uint64_t number(uint64_t bytes) {  // Little-endian.
    uint64_t value = 0;
    for (uint64_t i = 0; i < bytes; ++i) {
      const std::optional<uint8_t> byte = file_.read_byte();
      if (!byte) {
        file_.fail("is cut off inside a pickle");
      }
      value |= uint64_t{*byte} << 8 * i;
    }
    return value;
  }

  std::string line() {
    std::string text;
    for (char next; (next = static_cast<char>(number(1))) != '\n';
         text += next) {
      if (text.size() == kMaxNameBytes) {
        corrupt("a name or a number does not end");
      }
    }
    return text;
  }

  // Making values.

  void spend(uint64_t values) {
    spent_ += values;
    if (spent_ > max_values_) {
      file_.fail("has a pickle of over the limit of ", max_values_, " values");
    }
  }

  Value* make(Value value) {
    spend(1);
    return &values_.emplace_back(std::move(value));
  }

  void push(Value value) { stack_.push_back(make(std::move(value))); }

  void push_other(uint64_t bytes) {
    file_.skip(bytes);
    stack_.push_back(other_);
  }

  void push_shared(Value::Kind kind, uint16_t integer) {
    Value*& shared = shared_[{kind, integer}];
    if (shared == nullptr) {
      shared = make({kind, integer});
    }
    stack_.push_back(shared);
  }

  void push_signed(uint64_t bytes) {
    if (bytes > 8) {
      return push_other(bytes);
    }
    const uint64_t unused = bytes == 0 ? 0 : 64 - 8 * bytes;
    return push({Value::kInteger,
                 static_cast<int64_t>(number(bytes) << unused) >> unused});
  }

  void push_text(uint64_t bytes) {
    const std::vector<uint8_t> text = file_.read_promised(bytes);
    return push({.kind = Value::kText, .text = {text.begin(), text.end()}});
  }

  // The stack and the memo.

  using Items = std::vector<const Value*>;

  void add_items(Value::Kind kind, const Items& items) {
    Value& target = *top();
    if ((target.kind != kind && target.kind != Value::kObject) ||
        (kind == Value::kDict && items.size() % 2 != 0)) {
      corrupt("it adds items to what cannot hold them");
    }
    target.kind = kind;
    target.items.insert(target.items.end(), items.begin(), items.end());
  }

  // Throws unless the stack has `count` values above the latest MARK.
  void require(size_t count) const {
    if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back())) {
      corrupt("it takes a value from an empty stack");
    }
  }

  Value* top() const {
    require(1);
    return stack_.back();
  }

  const Value* pop() {
    const Value* value = top();
    stack_.pop_back();
    return value;
  }

  Items pop(size_t count) {
    require(count);
    Items items(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_to_mark() {
    if (marks_.empty()) {
      corrupt("it lacks a mark");
    }
    Items items = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  void remember(uint64_t index) {
    if (memo_.size() == max_values_) {
      spend(max_values_);
    }
    memo_[index] = top();
  }

  void recall(uint64_t index) {
    const auto found = memo_.find(index);
    if (found == memo_.end()) {
      corrupt("it recalls the value ", index, ", which it never stored");
    }
    stack_.push_back(found->second);
  }

  template <class... Parts>
  [[noreturn]] void corrupt(const Parts&... cause) const {
    file_.fail("has a corrupt pickle: ", cause...);
  }

  InputFile& file_;
  std::deque<Value>& values_;
  uint64_t max_values_, spent_ = 0;
  Value* other_;  // Stands for every kOther.
  absl::flat_hash_map<std::pair<Value::Kind, uint16_t>, Value*> shared_;
  std::vector<Value*> stack_;
  std::vector<size_t> marks_;
  absl::flat_hash_map<uint64_t, Value*> memo_;
};

}  // namespace

const PickledValue* PickledValue::find(std::string_view key) const {
  for (size_t i = 0; kind == kDict && i < items.size(); i += 2) {
    if (items[i]->text == key) {
      return items[i + 1];
    }
  }
  return nullptr;
}

std::optional<std::vector<uint64_t>> PickledValue::counts() const {
  if (kind != kList || items.size() > 64) {
    return std::nullopt;
  }
  std::vector<uint64_t> numbers;
  for (const PickledValue* item : items) {
    if (item->kind != kInteger || item->integer < 0) {
      return std::nullopt;
    }
    numbers.push_back(item->integer);
  }
  return numbers;
}

Pickle::Pickle(InputFile& file, uint64_t bytes_on_disk)
    : max_values(std::max(kMinValueLimit, bytes_on_disk / kDiskBytesPerValue)) {
  const uint64_t start = file.position();
  root = Machine(file, *this).run();
  bytes = file.position() - start;
}

}  // namespace tandem::internal
