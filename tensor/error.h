// The exceptions that Tandem throws. Catching `Error` catches them all.
#pragma once

#include <stdexcept>

namespace tandem {

// what() names the operation, the rule that was broken and the actual values.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The host or a GPU has no room. A smaller batch may fit.
class OutOfMemoryError : public Error {
 public:
  using Error::Error;
};

// An index or a dimension that was given as a number is out of range.
class IndexError : public Error {
 public:
  using Error::Error;
};

// A file or folder is missing, cannot be read or written, or is damaged.
class FileError : public Error {
 public:
  using Error::Error;
};

// A label, an index, a probability or another value in a tensor is out of
// range, or the examples of a batch do not fit together.
class DataError : public Error {
 public:
  using Error::Error;
};

}  // namespace tandem
