#include "demos/support/out_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "tensor/fail.h"

namespace tandem::demos {

// A file system that has no such locks gives another error, and goes without.
OutLock::OutLock(const std::string& folder)
    : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor_);
    internal::fail("--out: ", folder,
                   " is in use by another run; wait for it, ",
                   "or give this one a folder of its own");
  }
}

OutLock::~OutLock() { close(descriptor_); }

}  // namespace tandem::demos
