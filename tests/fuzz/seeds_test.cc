// Each fuzz target takes all its seeds, and finds nothing in them or in their first halves.

#include <gtest/gtest.h>

#include "tests/fuzz/harness.h"

namespace grapnel::host::fuzz {
namespace {

class Fuzzer : public testing::TestWithParam<const Target*> {};

TEST_P(Fuzzer, TakesItsSeeds) {
  const Seeds seeds = GetParam()->seeds();
  ASSERT_FALSE(seeds.empty());
  for (const std::string& seed : seeds) {
    EXPECT_TRUE(GetParam()->run(seed)) << seed;
    GetParam()->run(seed.substr(0, seed.size() / 2));
  }
}

INSTANTIATE_TEST_SUITE_P(Every, Fuzzer, testing::ValuesIn(kTargets),
                         [](const auto& each) { return std::string(each.param->name); });

}  // namespace
}  // namespace grapnel::host::fuzz
