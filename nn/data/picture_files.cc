#include "nn/data/picture_files.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <new>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "nn/io/file/file_kind.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem::internal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPictureExtensions[] = {
    ".avif", ".bmp", ".gif", ".heic", ".jfif", ".jpe", ".jpeg", ".jpg",
    ".pbm",  ".pgm", ".png", ".pnm",  ".ppm",  ".tif", ".tiff", ".webp"};

bool is_picture(const fs::directory_entry& entry) {
  if (std::ranges::count(
          kPictureExtensions,
          absl::AsciiStrToLower(entry.path().extension().string())) > 0) {
    return true;
  }
  std::error_code unreadable;
  uint8_t head[32];
  size_t size = 0;
  if (entry.is_regular_file(unreadable)) {
    size = std::ifstream(entry.path(), std::ios::binary)
               .read(reinterpret_cast<char*>(head), sizeof head)
               .gcount();
  }
  return picture_format({head, size}) != PictureFormat::kNone;
}

// What lies directly in a folder, sorted.
struct Listing {
  explicit Listing(const fs::path& folder) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const std::string name = entry.path().filename();
      std::error_code dangling;
      if (name.starts_with('.') || name == "__MACOSX") {
        continue;
      }
      if (entry.is_directory(dangling)) {
        folders.push_back(entry.path());
      } else if (is_picture(entry)) {
        pictures.push_back(entry.path());
      }
    }
    std::ranges::sort(folders);
    std::ranges::sort(pictures);
  }

  std::vector<std::string> folders, pictures;
};

// By the whole path of their folder, so "a-b" lies between "a" and "a/x".
using PicturesByFolder = std::map<std::string, std::vector<std::string>>;

// Links are followed, but no folder is entered twice.
void collect(const std::string& folder, std::set<fs::path>& seen,
             PicturesByFolder& found) {
  if (!seen.insert(fs::canonical(folder)).second) {
    return;
  }
  Listing listing(folder);
  found[folder] = std::move(listing.pictures);
  for (const std::string& inner : listing.folders) {
    collect(inner, seen, found);
  }
}

}  // namespace

std::vector<PictureFolder> find_pictures(const std::string& root) try {
  const Listing top(root);
  std::vector<PictureFolder> folders;
  for (const std::string& folder : top.folders) {
    std::set<fs::path> seen{fs::canonical(root)};
    PicturesByFolder found;
    collect(folder, seen, found);
    std::vector<std::string> paths;
    for (const auto& [inner, pictures] : found) {
      paths.insert(paths.end(), pictures.begin(), pictures.end());
    }
    folders.push_back({fs::path(folder).filename(), std::move(paths)});
  }
  if (!top.pictures.empty()) {
    folders.push_back({kRootName, top.pictures});
  }
  return folders;
} catch (const fs::filesystem_error& error) {
  fail_as<FileError>("ImageFolder: cannot list ",
                     error.path1().empty() ? root : error.path1().string(),
                     ": ", error.code().message());
} catch (const std::bad_alloc&) {
  fail_as<OutOfMemoryError>("ImageFolder: out of memory for the names in ",
                            root);
}

void keep_classes(const std::string& root,
                  std::vector<PictureFolder>& folders) {
  std::erase_if(folders,
                [](const PictureFolder& f) { return f.paths.empty(); });
  if (folders.size() > 1 && folders.back().name == kRootName) {
    const std::vector<std::string>& strays = folders.back().paths;
    warn("ImageFolder: no class in " + root,
         concat("ImageFolder: ", strays[0],
                strays.size() > 1
                    ? concat(" and ", strays.size() - 1, " more are")
                    : " is",
                " in no class's folder, and so left out"));
    folders.pop_back();
  }
}

}  // namespace tandem::internal
