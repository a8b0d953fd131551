#include "compiler/backward/detach_none_gradients.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tandem::internal::compiler {
namespace {

using testing::ElementsAre;

Boundary from(const TapeSlice& tape, const std::vector<int>& outputs) {
  return detach_none_gradients(tape, outputs);
}

// Input 0 is used only through detach(), so no member has an edge to it.
TEST(DetachNoneGradients, AnInputThatNoOutputReachesIsDetached) {
  const Boundary boundary = from({{{.inputs = {1}}, {.members = {0}}}}, {1});
  EXPECT_THAT(boundary.members, ElementsAre(1, 0));
  EXPECT_THAT(boundary.inputs, ElementsAre(1));
}

TEST(DetachNoneGradients, EachPatternOfOutputsReachesItsOwnInputs) {
  const TapeSlice tape{{{.inputs = {0}},
                        {.members = {0}, .inputs = {1}},
                        {.members = {0, 0}, .inputs = {2, 0}},
                        {.members = {2}, .inputs = {3}}}};
  EXPECT_THAT(from(tape, {1}).inputs, ElementsAre(0, 1));
  EXPECT_THAT(from(tape, {2}).inputs, ElementsAre(0, 2));
  EXPECT_THAT(from(tape, {3}).inputs, ElementsAre(0, 2, 3));
  EXPECT_THAT(from(tape, {3}).members, ElementsAre(3, 2, 0));
  EXPECT_THAT(from(tape, {1, 2, 3}).inputs, ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(from(tape, {1, 2, 3}).members, ElementsAre(3, 2, 1, 0));
}

}  // namespace
}  // namespace tandem::internal::compiler
