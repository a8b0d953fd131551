#include "compiler/backward/detach_none_gradients.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tandem::internal::compiler {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

// Input 0 is used only through detach(), so no member has an edge to it.
TEST(DetachNoneGradients, AnInputThatNoOutputReachesIsDetached) {
  const Boundary boundary = detach_none_gradients(
      {.members = {{.inputs = {1}}, {.members = {0}, .is_output = true}},
       .input_count = 2});
  EXPECT_THAT(boundary.outputs, ElementsAre(FieldsAre(1, ElementsAre(1))));
  EXPECT_THAT(boundary.detached, ElementsAre(0));
}

TEST(DetachNoneGradients, EachOutputReachesItsOwnInputs) {
  const Boundary boundary = detach_none_gradients(
      {.members = {{.inputs = {0}},
                   {.members = {0}, .inputs = {1}, .is_output = true},
                   {.members = {0}, .inputs = {2}, .is_output = true},
                   {.members = {2}, .inputs = {3}, .is_output = true}},
       .input_count = 4});
  EXPECT_THAT(boundary.outputs, ElementsAre(FieldsAre(3, ElementsAre(0, 2, 3)),
                                            FieldsAre(2, ElementsAre(0, 2)),
                                            FieldsAre(1, ElementsAre(0, 1))));
  EXPECT_THAT(boundary.detached, ElementsAre());
}

TEST(DetachNoneGradients, AnUnlistedOutputStillKeepsItsInputsAttached) {
  TapeSlice tape{.input_count = 101};
  for (int i = 0; i < 100; ++i) {
    tape.members.push_back({.inputs = {i}, .is_output = true});
  }
  const Boundary boundary = detach_none_gradients(tape);
  EXPECT_EQ(boundary.outputs.size(), 64);
  EXPECT_EQ(boundary.unlisted_outputs, 36);
  EXPECT_THAT(boundary.outputs.back(), FieldsAre(36, ElementsAre(36)));
  EXPECT_THAT(boundary.detached, ElementsAre(100));
}

}  // namespace
}  // namespace tandem::internal::compiler
