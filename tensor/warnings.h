// Warnings: reports of what is allowed, but is probably a mistake.
//
// By default each cause is printed once, to standard error. To log them
// elsewhere, to silence them or to make them errors, replace the handler:
//
//   set_warning_handler([](const Warning& w) { throw Error(w.message); });
#pragma once

#include <functional>
#include <string>

namespace tandem {

struct Warning {
  // The same for every repeat of one mistake, such as "mse_loss: shapes".
  std::string cause;
  std::string message;  // Names the operation and the actual values.
};

// Gets every warning, repeats too, on the thread that raised it.
using WarningHandler = std::function<void(const Warning&)>;

// Returns the handler that it replaces. An empty one stands for the default.
WarningHandler set_warning_handler(WarningHandler handler);

namespace internal {

// Throws whatever the handler throws, so call it before changing any state.
void warn(std::string cause, std::string message);

}  // namespace internal
}  // namespace tandem
