// Keeps a second run out of a folder that one is writing to. The lock ends with
// the process, however that ends, and leaves no file behind.
#pragma once

#include <string>

namespace tandem::demos {

class OutLock {
 public:
  explicit OutLock(const std::string& folder);  // Throws if it is taken.
  OutLock(const OutLock&) = delete;
  OutLock& operator=(const OutLock&) = delete;
  ~OutLock();

 private:
  int descriptor_;
};

}  // namespace tandem::demos
