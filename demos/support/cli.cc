#include "demos/support/cli.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <map>
#include <vector>

#include "absl/flags/commandlineflag.h"
#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tensor/fail.h"

namespace tandem::demos {
namespace {

namespace fs = std::filesystem;

bool asks_for_help(std::string_view argument) {
  return argument == "-h" || argument.starts_with("-help") ||
         argument.starts_with("--help");
}

// Abseil's own --help leaves out the flags of libraries, and exits with 1.
void print_help(std::string_view usage, const FlagHelp& help) {
  absl::PrintF("%s\n", absl::StripAsciiWhitespace(usage));
  const auto flags = absl::GetAllFlags();
  std::string_view heading = "\nFlags:\n";
  for (const auto& [name, flag] : std::map(flags.begin(), flags.end())) {
    const auto own = help.find(std::string(name));
    const std::string text = own == help.end() ? flag->Help() : own->second;
    if (text.empty() || absl::StrContains(flag->Filename(), "absl/")) {
      continue;
    }
    const std::string value = flag->CurrentValue();
    absl::PrintF("%s  --%s%s\n      %s\n", heading, name,
                 value.empty() ? "" : absl::StrCat(" (default: ", value, ")"),
                 text);
    heading = "";
  }
}

}  // namespace

int run_main(int argc, char** argv, std::string_view usage,
             absl::FunctionRef<void()> body, const FlagHelp& help) {
  if (std::any_of(argv + 1, argv + argc, asks_for_help)) {
    print_help(usage, help);
    return EXIT_SUCCESS;
  }
  try {
    const std::vector<char*> positional = absl::ParseCommandLine(argc, argv);
    if (positional.size() > 1) {
      internal::fail("unexpected argument '", positional[1],
                     "': flags look like --name=value, and --help lists them");
    }
    body();
    return EXIT_SUCCESS;
  } catch (const Interrupted& stop) {
    absl::PrintF("%s\n", stop.what());
    return 128 + stop.signal;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    absl::FPrintF(stderr, "error: %s\n", error.what());
    return EXIT_FAILURE;
  }
}

std::string user_path(const std::string& path) {
  const char* home = std::getenv("HOME");
  if (home != nullptr && (path == "~" || path.starts_with("~/"))) {
    return home + path.substr(1);
  }
  const char* typed_in = std::getenv("BUILD_WORKING_DIRECTORY");
  // Appending an absolute path replaces what it is appended to.
  return (typed_in != nullptr ? fs::path(typed_in) : fs::current_path()) / path;
}

}  // namespace tandem::demos
