// What errors and reports call a tape node.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <utility>

namespace tandem::internal {

// A literal, which costs nothing to copy, or the text that a user gave a custom
// function.
class NodeName {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  NodeName(const char* literal) : text_(literal) {}
  explicit NodeName(std::string text)
      : owner_(std::make_shared<const std::string>(std::move(text))),
        text_(owner_->c_str()) {}

  const char* c_str() const { return text_; }
  bool is_literal() const { return owner_ == nullptr; }

  friend std::ostream& operator<<(std::ostream& out, const NodeName& name) {
    return name.is_literal() ? out << name.text_ : out << *name.owner_;
  }

 private:
  std::shared_ptr<const std::string> owner_;
  const char* text_;
};

}  // namespace tandem::internal
