// Makes one stage of a shuffle and the repeat that follows it:
//
//   shuffle(buffer, seeds).repeat(count)  ->  shuffle_and_repeat(buffer, seeds, count)
//
// The fused stage fills its buffer from the next epoch while it drains the last, so there is no
// pause between them. It keeps the epochs apart and takes the same seed for each, so the first pass
// has the same order.
//
// It declines where the two differ. The fused op refuses a count of 0 or below -1. It draws one
// seed fewer in a pass, which a second pass would show. It meets the next epoch early, so that
// epoch must hold no surprise. And an error while it first fills can end an endless repeat.

#include <grapnel/plugin.hpp>

#include <grapnel/sdk/datasets/survey.hpp>

namespace grapnel::datasets {
namespace {

bool MayFuse(Node shuffle, Node repeat, const Survey& survey, Context context) {
  const int64_t count = IntInput(repeat, 1).value_or(0);
  if (count == 0 || count < -1) {
    return context.Decline(repeat, "the count is not known to be positive or -1");
  }
  if (IntInput(shuffle, 1).value_or(0) <= 0) {
    return context.Decline(shuffle, "the buffer size is not known to be positive");
  }
  if (Predates(Release::k2_3) && !(shuffle.is("ShuffleDataset") && Reshuffles(shuffle))) {
    return context.Decline(shuffle, "the TensorFlow that wrote it has no such fused op");
  }
  if (!survey.MayAbsorbInput(repeat) || !survey.MayReadAhead(repeat)) return false;
  if (survey.Comes(shuffle, kCountsPasses) && survey.Goes(repeat, kRestarted)) {
    return context.Decline(repeat, "it may be iterated again, and would then be in another order");
  }
  if (survey.Comes(shuffle, kVaries)) {
    return context.Decline(shuffle, "its input may have other elements in each epoch");
  }
  if (survey.Comes(shuffle, kMayFail) && survey.Goes(repeat, kErrorsIgnored)) {
    return context.Decline(shuffle, "its input may fail, and errors may be ignored later");
  }
  return true;
}

void Fuse(Node shuffle, Node repeat) {
  std::vector<Output> inputs = shuffle.inputs();
  inputs[0] = shuffle;
  if (shuffle.is("ShuffleDatasetV2")) {
    const Output no_seed = Int64Const(repeat, 0);
    inputs.insert(inputs.begin() + 2, {no_seed, no_seed});
  }
  inputs.insert(inputs.begin() + 4, repeat.input(1));
  const Attr reshuffle =
      Predates(Release::k2_3) ? Attr() : shuffle.own_attr("reshuffle_each_iteration");
  repeat.Mutate(
      shuffle.is("ShuffleDataset") ? "ShuffleAndRepeatDataset" : "ShuffleAndRepeatDatasetV2",
      inputs,
      {{"output_types", shuffle.attr("output_types")},
       {"output_shapes", shuffle.attr("output_shapes")},
       {"reshuffle_each_iteration", reshuffle},
       {"metadata", FusedMetadata({shuffle, repeat})}});
  Bypass(shuffle);
}

struct ShuffleAndRepeatFusion {
  static constexpr auto kName = "shuffle_and_repeat_fusion";
  static constexpr auto kSummary = "Makes one stage of a shuffle and the repeat that follows it.";

  void Run(Model model, Context context) const {
    const Survey survey(model, context, Rewrite::kShuffleAndRepeatFusion, {"RepeatDataset"});
    for (const Node repeat : survey.stages()) {
      const Node shuffle = repeat.input(0).node();
      if (!IsShuffle(shuffle) || !MayFuse(shuffle, repeat, survey, context)) continue;
      Fuse(shuffle, repeat);
      context.Count("pairs fused");
    }
  }
};

}  // namespace
}  // namespace grapnel::datasets

GRAPNEL_PLUGIN("shuffle_and_repeat_fusion", "1.0", grapnel::datasets::ShuffleAndRepeatFusion)
