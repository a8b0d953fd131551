// As library.h, for code that is not optimised: the tests.
#include <filesystem>
#include <random>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/precompiled/library.h"
