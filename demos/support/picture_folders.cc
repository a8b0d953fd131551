#include "demos/support/picture_folders.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tandem.h"
#include "tensor/fail.h"

namespace tandem::demos {
namespace {

namespace fs = std::filesystem;
using internal::fail;
using internal::PictureFolder;
using Names = std::vector<std::string>;

constexpr std::string_view kTrainingWords[] = {"training", "train"};
constexpr std::string_view kTestWords[] = {  // The first that is there is used.
    "val", "valid", "validation", "test", "testing", "eval", "dev"};

bool is_own_sample(const fs::path& picture, const std::string& out) {
  std::error_code missing;
  return picture.filename() == "samples.png" &&
         (fs::equivalent(picture.parent_path(), out, missing) ||
          fs::exists(picture.parent_path() / "metrics.csv", missing));
}

Folders list(const std::string& root, const FolderRules& rules) {
  Folders folders = internal::find_pictures(root);
  for (PictureFolder& folder : folders) {
    std::erase_if(folder.paths, [&](const std::string& path) {
      return is_own_sample(path, rules.out);
    });
  }
  return folders;
}

// Of the subfolders that hold pictures.
Names names_of(const Folders& folders) {
  Names names;
  for (const auto& [name, paths] : folders) {
    if (!paths.empty() && name != internal::kRootName) {
      names.push_back(name);
    }
  }
  return names;
}

// Whether a name such as "Train", "trainA" or "seg_train" has one of `words`.
bool has_word(const std::string& name,
              std::span<const std::string_view> words) {
  std::string spaced;
  char before = ' ';
  for (const char c : name) {
    if (absl::ascii_islower(before) && absl::ascii_isupper(c)) {
      spaced += ' ';
    }
    spaced += absl::ascii_isalpha(c) ? absl::ascii_tolower(c) : ' ';
    before = c;
  }
  const Names parts = absl::StrSplit(spaced, ' ');
  return std::ranges::any_of(words, [&](std::string_view word) {
    return std::ranges::count(parts, word) > 0 ||
           std::ranges::count(parts, absl::StrCat(word, "set")) > 0;
  });
}

// The name that differs from `name` only in having a word for testing where
// that has one for training.
std::optional<std::string> partner_of(const std::string& name,
                                      const Names& names) {
  if (!has_word(name, kTrainingWords)) {
    return std::nullopt;
  }
  for (const std::string_view word : kTestWords) {
    const std::string wanted = absl::StrReplaceAll(
        absl::AsciiStrToLower(name),
        {{kTrainingWords[0], word}, {kTrainingWords[1], word}});
    for (const std::string& other : names) {
      if (absl::AsciiStrToLower(other) == wanted) {
        return other;
      }
    }
  }
  return std::nullopt;
}

// Names of subfolders. Without one for training, the root itself is that.
struct Parts {
  std::optional<std::string> training, test;
};

Parts literal_parts(const Names& names) {
  if (std::ranges::count(names, "train") > 0) {
    for (const std::string_view word : std::span(kTestWords).first(4)) {
      if (std::ranges::count(names, word) > 0) {
        return {"train", std::string(word)};
      }
    }
  }
  return names == Names{"train"} ? Parts{"train"} : Parts{};
}

// A class may well be called "train" or "test tube", so one such name among
// others means nothing. Nor do two, unless they match or hold classes.
Parts find_parts(const std::string& root, const FolderRules& rules) {
  const Names names = names_of(list(root, rules));
  if (Parts parts = literal_parts(names); parts.training || rules.literal) {
    return parts;
  }
  std::vector<Parts> pairs;
  Names suspects;
  for (const std::string& name : names) {
    if (const std::optional<std::string> partner = partner_of(name, names)) {
      pairs.push_back({name, partner});
    }
    if (has_word(name, kTrainingWords) || has_word(name, kTestWords)) {
      suspects.push_back(name);
    }
  }
  if (pairs.size() == 1) {
    return pairs[0];
  }
  if (names.size() == 1 && has_word(names[0], kTrainingWords)) {
    return {names[0]};
  }
  const auto holds_classes = [&](const std::string& name) {
    return !names_of(list(root + "/" + name, rules)).empty();
  };
  if (rules.needs_classes && suspects.size() > 1 &&
      (!pairs.empty() || suspects == names ||
       std::ranges::any_of(suspects, holds_classes))) {
    fail("--data: cannot tell whether the folders \"",
         absl::StrJoin(suspects, "\", \""), "\" in ", root,
         " are classes, or which is for training and which for testing; ",
         "name those two train and test, or give --data one of them");
  }
  return {};
}

// Unpacking an archive often gives training_set/training_set.
std::string path_of_part(const std::string& root, const std::string& name,
                         const FolderRules& rules) {
  const std::string path = root + "/" + name;
  const Folders inner = list(path, rules);
  return !rules.literal && inner.size() == 1 && inner[0].name == name
             ? path + "/" + name
             : path;
}

void drop_unreadable(Folders& folders) {
  Names paths;
  for (const PictureFolder& folder : folders) {
    paths.insert(paths.end(), folder.paths.begin(), folder.paths.end());
  }
  // Each thread takes the next picture that none has tried.
  Names problems(paths.size());
  std::atomic<size_t> next = 0;
  const auto try_pictures = [&] {
    for (size_t i = next++; i < paths.size(); i = next++) {
      try {
        load_image(paths[i]);
      } catch (const Error& error) {
        problems[i] = error.what();
      }
    }
  };
  std::vector<std::jthread> threads(reading_threads());
  for (std::jthread& thread : threads) {
    thread = std::jthread(try_pictures);
  }
  threads.clear();

  auto problem = problems.begin();
  for (PictureFolder& folder : folders) {
    for (std::string& path : std::exchange(folder.paths, {})) {
      if (problem->empty()) {
        folder.paths.push_back(std::move(path));
      } else {
        internal::warn("--data: " + path, *problem + "; going on without it");
      }
      ++problem;
    }
  }
}

Folders read_part(const std::string& root, const FolderRules& rules) {
  Folders folders = list(root, rules);
  drop_unreadable(folders);
  if (std::ranges::all_of(
          folders, [](const PictureFolder& f) { return f.paths.empty(); })) {
    fail("--data: found no pictures in ", root,
         " that can be read; it takes a folder of pictures, or one "
         "with train-images-idx3-ubyte");
  }
  if (rules.needs_classes && !rules.literal) {
    internal::keep_classes(root, folders);
  }
  return folders;
}

}  // namespace

int64_t reading_threads() {
  return std::clamp<int64_t>(std::thread::hardware_concurrency(), 1, 16);
}

SplitFolders read_folders(const std::string& root, const FolderRules& rules) {
  const auto [training, test] = find_parts(root, rules);
  return {
      read_part(training ? path_of_part(root, *training, rules) : root, rules),
      test && rules.needs_classes
          ? read_part(path_of_part(root, *test, rules), rules)
          : Folders()};
}

}  // namespace tandem::demos
