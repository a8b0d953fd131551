// What makes a demo a command: flags, --help, error messages and paths.
//
//   int main(int argc, char** argv) {
//     return run_main(argc, argv, "Says hello.", [] { std::puts("hello"); });
//   }
#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace tandem::demos {

// Thrown after a clean stop on a signal.
struct Interrupted : std::runtime_error {
  Interrupted(const std::string& message, int signal)
      : std::runtime_error(message), signal(signal) {}

  int signal;
};

// Help texts by flag, in place of the flags' own. An empty one hides its flag.
using FlagHelp = std::map<std::string, std::string>;

// Parses the program's Abseil flags, runs `body`, and returns the exit status.
//
// --help prints `usage` and the flags, and gives 0. It shows a flag's value on
// entry as its default, so a program may set defaults of its own beforehand.
// An argument that is no flag, or an exception from `body`, prints
// "error: WHAT" and gives 1. Abseil itself exits with 1 on a malformed flag.
// Interrupted prints its message, and gives 128 plus the signal, as shells do.
int run_main(int argc, char** argv, std::string_view usage,
             absl::FunctionRef<void()> body, const FlagHelp& help = {});

// `path` made absolute as the user meant it. `bazel run` starts a program far
// from where the command was typed, and a shell leaves the ~ of --out=~/x
// alone.
std::string user_path(const std::string& path);

}  // namespace tandem::demos
