// The C++ layer against hosts whose structs are shorter and longer than its own.

#include <gtest/gtest.h>

#include <grapnel/plugin.hpp>

namespace grapnel {
namespace {

constexpr CostRule kRules[] = {{"Relu", [](CostCall) -> std::optional<Work> {
                                  return Work{.operations = 6, .bytes_read = 7, .iterations = 8};
                                }}};
constexpr CostHandler kCosts{"costs", "", kRules};

constexpr uint32_t kLaterAbi = GRAPNEL_ABI(1, 41);

template <uint32_t kAbi = kLaterAbi>
void Used() {
  internal::Require<kAbi>();
}
template <uint32_t kAbi = kLaterAbi + 1>
void Unused() {
  internal::Require<kAbi>();
}

struct LongerWork {
  grapnel_work head;
  double later = -2;
};

LongerWork Ask(uint32_t size) {
  LongerWork work = {{.size = size, .bytes_read = -2, .iterations = -2}};
  const grapnel_handler& handler = *grapnel_plugin_entry(nullptr)->handlers[0];
  EXPECT_EQ(handler.run(handler.state, nullptr, 0, &work.head), 1);
  EXPECT_EQ(work.head.size, size);
  EXPECT_EQ(work.head.operations, 6);
  return work;
}

TEST(CppLayer, WritesNoFurtherThanAShorterWorkReaches) {
  const LongerWork work = Ask(offsetof(grapnel_work, bytes_read));
  EXPECT_EQ(work.head.bytes_read, -2);
  EXPECT_EQ(work.head.iterations, -2);
}

TEST(CppLayer, LeavesTheRestOfALongerWork) {
  const LongerWork work = Ask(sizeof(LongerWork));
  EXPECT_EQ(work.head.iterations, 8);
  EXPECT_EQ(work.later, -2);
}

TEST(CppLayer, ReadsNoFurtherThanAShorterTimelineReaches) {
  static constexpr grapnel_timeline kTimeline = {
      .size = offsetof(grapnel_timeline, critical_path), .seconds = 3, .critical_path_length = 99};
  static constexpr grapnel_cost_api kCost = {
      .simulate = [](grapnel_session*, grapnel_graph) { return &kTimeline; }};
  static constexpr grapnel_host kHost = {.cost = &kCost};
  grapnel_plugin_entry(&kHost);
  const Timeline run = Simulate(Graph());
  EXPECT_EQ(run.seconds, 3);
  EXPECT_TRUE(run.critical_path.empty());
}

TEST(CppLayer, StatesTheOldestAbiThatHasWhatItUses) {
  Used();
  EXPECT_EQ(grapnel_plugin_entry(nullptr)->abi_needed, kLaterAbi);
}

TEST(CppLayer, ElementsAreReadAsTheirOwnTypeOrAsBits) {
  const int32_t one = 1;
  const grapnel_tensor raw = {.dtype = GRAPNEL_DT_INT32, .elements = 1, .stored = 1, .data = &one};
  const Tensor tensor(&raw);
  EXPECT_EQ(tensor.at<int32_t>(0), 1);
  EXPECT_EQ(tensor.at<uint32_t>(0), 1U);
  EXPECT_EQ(tensor.values<char>().size(), 4U);
  EXPECT_THROW(tensor.values<float>(), std::logic_error);
  EXPECT_THROW(tensor.values<int64_t>(), std::logic_error);
}

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("cpp_layer", "1.0", grapnel::kCosts)
