// Text, narrow floats and the moving of elements.
#include <gtest/gtest.h>

#include <cmath>

#include "base/error.h"
#include "base/json.h"
#include "base/narrow_float.h"
#include "base/tensor.h"

namespace omnifer {
namespace {

TEST(Text, QuotingLeavesNothingThatATerminalOrAParserActsOn) {
  EXPECT_EQ(quote("a\"b\\c\n\x1b[0m"), R"("a\"b\\c\n\u001b[0m")");
  EXPECT_EQ(quote("größe \xc2\x9b"), "\"größe \\u009b\"");
  EXPECT_EQ(quote("\xff\xed\xa0\x80"), R"("\ufffd\ufffd\ufffd\ufffd")");
  EXPECT_EQ(Json::object({{"a", Json::array({1, 0.5, NAN, true, "x"})}}).text(), R"({"a":[1,0.5,null,true,"x"]})");
}

TEST(Sizes, OverflowAndNegativeSizesAreErrors) {
  EXPECT_EQ(count_of({2, 3, 4}), 24);
  EXPECT_THROW(count_of({1LL << 32, 1LL << 32}), Error);
  EXPECT_THROW(count_of({2, -1}), Error);
}

TEST(NarrowFloat, EveryNumberSurvivesARoundTrip) {
  using enum DType;
  for (const DType dtype : {kFloat16, kBfloat16, kFloat8E4M3FN, kFloat8E4M3FNUZ, kFloat8E5M2, kFloat8E5M2FNUZ,
                            kFloat4E2M1, kFloat8E8M0, kFloat6E2M3, kFloat6E3M2}) {
    for (int bits = 0; bits < 1 << bits_of(dtype); ++bits) {
      const float value = decode_float(dtype, bits);
      const uint16_t back = encode_float(dtype, value);
      ASSERT_TRUE(std::isnan(value) ? std::isnan(decode_float(dtype, back)) : back == bits)
          << name_of(dtype) << ' ' << bits;
    }
  }
}

TEST(NarrowFloat, RoundsToEvenAndOverflowsAsItsTypeDoes) {
  const auto rounded = [](DType dtype, float value) { return decode_float(dtype, encode_float(dtype, value)); };
  EXPECT_EQ(rounded(DType::kFloat16, 2049), 2048);
  EXPECT_EQ(rounded(DType::kFloat16, 2051), 2052);
  EXPECT_EQ(rounded(DType::kFloat16, 65519), 65504);
  EXPECT_EQ(rounded(DType::kFloat16, 65520), HUGE_VALF);
  EXPECT_EQ(rounded(DType::kBfloat16, 257), 256);
  EXPECT_EQ(rounded(DType::kFloat8E4M3FN, 464), 448);
  EXPECT_TRUE(std::isnan(rounded(DType::kFloat8E4M3FN, 465)));
  EXPECT_EQ(rounded(DType::kFloat4E2M1, -100), -6);
}

TEST(Tensor, CloningFollowsAnyStrides) {
  const Tensor x = Tensor::of_ints(DType::kInt16, {2, 3}, {0, 1, 2, 3, 4, 5});
  EXPECT_EQ(x.view({3, 2}, {1, 3}).to_ints(), Ints({0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(x.view({2, 2}, {0, -2}, 5).to_ints(), Ints({5, 3, 5, 3}));
}

TEST(Tensor, BitsArePackedLowFirstAndKeepTheirSign) {
  const Tensor x = Tensor::of_ints(DType::kInt4, {3}, {-8, 7, -1});
  const Tensor packed = Tensor::allocate(DType::kUint8, {2});
  pack_bits(x, packed.data());
  EXPECT_EQ(packed.to_ints(), Ints({0x78, 0x0F}));
  const Tensor back = Tensor::allocate(DType::kInt4, {3});
  unpack_bits(packed.data(), back);
  EXPECT_EQ(back.to_ints(), x.to_ints());
}

}  // namespace
}  // namespace omnifer
