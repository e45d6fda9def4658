// What lies upstream and downstream of each stage, and which rewrites that rules out.
//
// A rewrite that is right for two stages on their own can be wrong in their pipeline: an earlier
// stage has effects, a later one skips errors or starts over, or the options say no.
#ifndef GRAPNEL_SDK_DATASETS_SURVEY_HPP_
#define GRAPNEL_SDK_DATASETS_SURVEY_HPP_

#include <memory>
#include "grapnel/context.hpp"
#include "grapnel/sdk/datasets/stage.hpp"

namespace grapnel::datasets {

/// Numbered as the fields of TensorFlow's OptimizationOptions that switch them.
enum class Rewrite : uint8_t {
  kMapVectorization = 0,  // It has no field.
  kFilterFusion = 6,
  kMapAndBatchFusion = 9,
  kMapAndFilterFusion = 10,
  kMapFusion = 11,
  kMapParallelization = 12,
  kNoopElimination = 14,
  kParallelBatch = 15,
  kShuffleAndRepeatFusion = 17,
  kInjectPrefetch = 19,
};

/// What may be so of a dataset. One of unknown origin has them all, but for the last two.
enum Origin : uint16_t {
  kHasEffects = 1 << 0,
  kMayFail = 1 << 1,
  /// Each pass has the elements in another order.
  kReorders = 1 << 2,
  /// Each pass has other elements.
  kVaries = 1 << 3,
  /// The order is reproducible, and depends on how many passes have been begun.
  kCountsPasses = 1 << 4,
  kEndless = 1 << 5,
  /// It may look for its next element forever.
  kMayStall = 1 << 6,
  /// A stage checks which stages follow it.
  kAssertsNext = 1 << 7,
  /// The last stage that does any real work does it ahead of its reader.
  kWorksAhead = 1 << 8,
};

/// What may be done with a dataset.
enum Fate : uint8_t {
  kRestarted = 1 << 0,
  kCutShort = 1 << 1,
  kErrorsIgnored = 1 << 2,
  /// It is handed to or returned from a function, where anything may be done with it.
  kEscapes = 1 << 3,
  /// An op that is not known to just iterate it may depend on its very stages.
  kInspected = 1 << 4,
  /// By the options in force.
  kRewriteForbidden = 1 << 5,
  kAnyOrderAllowed = 1 << 6,
};

/// A pass's view of the pipelines in a model, as they were when it began. Whichever question is
/// answered with a no leaves a remark.
class Survey {
 public:
  /// Looks at the graphs that hold any of `ops`.
  Survey(Model model, Context context, Rewrite rewrite, List<std::string_view> ops);
  ~Survey();

  /// The nodes with those ops, each after its inputs.
  const NodeRange& stages() const { return stages_; }

  /// Whether any of these flags holds for the output of `stage`.
  bool Comes(Node stage, unsigned origins) const;
  bool Goes(Node stage, unsigned fates) const;

  bool MayRewrite(Node stage) const;
  bool MayBypass(Node stage) const;
  /// Whether `stage` may take over the work of the stage that it reads.
  bool MayAbsorbInput(Node stage) const;
  /// Whether the elements of `stage` may be made before they are asked for.
  bool MayReadAhead(Node stage) const;
  /// Whether the function of a map or a filter may be made part of another.
  bool MayJoinFunction(Node stage, const Callback& callback);

  /// Whether a map may give its elements in another order than it takes them.
  bool IsUnordered(Node map) const;

 private:
  class Flows;

  Context context_;
  std::unique_ptr<Flows> flows_;
  NodeRange stages_{{}};
};

}  // namespace grapnel::datasets

#endif  // GRAPNEL_SDK_DATASETS_SURVEY_HPP_
