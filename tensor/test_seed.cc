// Linked into every test, so that each run draws the same numbers.
#include "gtest/gtest.h"
#include "tensor/ops/ops.h"

namespace tandem::test {
namespace {

class Seeded final : public testing::Environment {
  void SetUp() override { internal::set_rng(internal::start_of(0)); }
};

[[gnu::constructor]] void seed_tests() {
  testing::AddGlobalTestEnvironment(new Seeded);
}

}  // namespace
}  // namespace tandem::test
