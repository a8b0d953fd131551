#include "tensor/dtype.h"

#include <limits>

#include "gtest/gtest.h"
#include "tensor/error.h"

namespace tandem::internal {
namespace {

using enum DType;

TEST(DTypes, PromoteAsPyTorchsDo) {
  // torch.promote_types of each pair, with the first row as the heading.
  // clang-format off
  constexpr DType kTable[10][10] = {
      {kBool,     kUInt8,    kInt8,     kInt16,    kInt32,    kInt64,    kFloat16,  kBFloat16, kFloat32,  kFloat64},
      {kUInt8,    kUInt8,    kInt16,    kInt16,    kInt32,    kInt64,    kFloat16,  kBFloat16, kFloat32,  kFloat64},
      {kInt8,     kInt16,    kInt8,     kInt16,    kInt32,    kInt64,    kFloat16,  kBFloat16, kFloat32,  kFloat64},
      {kInt16,    kInt16,    kInt16,    kInt16,    kInt32,    kInt64,    kFloat16,  kBFloat16, kFloat32,  kFloat64},
      {kInt32,    kInt32,    kInt32,    kInt32,    kInt32,    kInt64,    kFloat16,  kBFloat16, kFloat32,  kFloat64},
      {kInt64,    kInt64,    kInt64,    kInt64,    kInt64,    kInt64,    kFloat16,  kBFloat16, kFloat32,  kFloat64},
      {kFloat16,  kFloat16,  kFloat16,  kFloat16,  kFloat16,  kFloat16,  kFloat16,  kFloat32,  kFloat32,  kFloat64},
      {kBFloat16, kBFloat16, kBFloat16, kBFloat16, kBFloat16, kBFloat16, kFloat32,  kBFloat16, kFloat32,  kFloat64},
      {kFloat32,  kFloat32,  kFloat32,  kFloat32,  kFloat32,  kFloat32,  kFloat32,  kFloat32,  kFloat32,  kFloat64},
      {kFloat64,  kFloat64,  kFloat64,  kFloat64,  kFloat64,  kFloat64,  kFloat64,  kFloat64,  kFloat64,  kFloat64},
  };
  // clang-format on
  for (const auto& row : kTable) {
    for (size_t i = 0; i < std::size(row); ++i) {
      EXPECT_EQ(promote(row[0], kTable[0][i]), row[i]);
    }
  }
}

TEST(DTypes, HaveTheTraitsOfTheirCppTypes) {
  for (const DType dtype :
       {kBool, kUInt8, kInt8, kInt16, kInt32, kInt64, kFloat32, kFloat64}) {
    visit_dtype(dtype, [&](auto zero) {
      using Limits = std::numeric_limits<decltype(zero)>;
      EXPECT_EQ(size_of(dtype), sizeof zero);
      EXPECT_EQ(is_floating(dtype), !Limits::is_integer);
      EXPECT_EQ(traits(dtype).digits, Limits::digits);
      EXPECT_EQ(traits(dtype).lowest, static_cast<double>(Limits::lowest()));
      EXPECT_EQ(traits(dtype).largest, static_cast<double>(Limits::max()));
    });
  }
  EXPECT_THROW(size_of(static_cast<DType>(std::size(kDTypes))), Error);
}

}  // namespace
}  // namespace tandem::internal
