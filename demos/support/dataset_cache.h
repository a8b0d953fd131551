// Finds a public data set on this machine, or fetches it once.
#pragma once

#include <string>
#include <vector>

namespace tandem::demos {

struct DatasetFile {
  std::string name;    // A gzip file.
  std::string sha256;  // Of its decompressed contents.
};

struct Dataset {
  std::string name;
  std::string debian_package;
  std::string installed_folder;  // Where that package puts the files.
  std::string upstream_url;      // The folder that its authors serve them from.
  std::vector<DatasetFile> files;
};

// A folder with all of the data set's files: the installed package's if there
// is one, else datasets/NAME in Tandem's cache. The cache is bazelw's, which is
// $TANDEM_CACHE, $XDG_CACHE_HOME/tandem or ~/.cache/tandem.
//
// An empty cache is filled from the Debian package, without root, or failing
// that from upstream. Either way the files must match their hashes. Several
// processes may call this at once, and any of them may be killed.
std::string find_or_fetch(const Dataset& dataset);

}  // namespace tandem::demos
