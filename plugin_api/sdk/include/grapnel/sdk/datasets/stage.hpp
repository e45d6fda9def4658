// Stages: the nodes of a tf.data pipeline, each of which makes a dataset out of its input 0.
#ifndef GRAPNEL_SDK_DATASETS_STAGE_HPP_
#define GRAPNEL_SDK_DATASETS_STAGE_HPP_

#include <optional>
#include "grapnel/graph.hpp"

namespace grapnel::datasets {

/// As a degree of parallelism or a buffer size, leaves the choice to the runtime.
inline constexpr int64_t kAutotune = -1;

/// The GraphDef versions of some releases of TensorFlow.
enum class Release { k1_15 = 134, k2_3 = 440 };

/// Whether the model says that it comes from before `release`, whose ops it must then not be given.
bool Predates(Release release);

/// Whether the SDK knows what `node` does to the elements that pass through it.
bool IsKnownStage(Node node);
/// Whether `node` only sets how its pipeline runs.
bool IsWrapper(Node node);

bool IsMap(Node node);
bool IsFilter(Node node);
bool IsBatch(Node node);
bool IsShuffle(Node node);

/// The first stage of the wanted kind that takes `stage` as its input, or none.
Node NextStage(Node stage, bool (*is_wanted)(Node));

/// Input `slot`, if it is a constant integer or bool scalar.
std::optional<int64_t> IntInput(Node stage, size_t slot);
/// A constant for the use of `stage`.
Output Int64Const(Node stage, int64_t value);

/// The shape of each component of the elements of `stage`. Empty if it does not say.
std::vector<Shape> ElementShapes(Node stage);
/// Whether there are any, and all are fully known.
bool AllKnown(const std::vector<Shape>& shapes);

/// The function that a map or a filter calls on each element.
struct Callback {
  explicit Callback(Node stage);

  /// None if the library lacks it, it is generic, or it does not fit the stage.
  Graph function;
  /// Its arguments after the components of the element.
  std::vector<Output> captured;
  /// Of all its arguments.
  std::vector<Shape> shapes;

  size_t component_count() const { return shapes.size() - captured.size(); }
};

/// The input that says how many calls a map makes at once. None for a sequential map.
Output ParallelCalls(Node map);

/// Whether a shuffle takes a new order for each pass over it.
bool Reshuffles(Node shuffle);

/// The `metadata` of one stage that stands for `stages`. None if none of them has any.
Attr FusedMetadata(List<Node> stages);

/// Makes the readers of `stage` read its input. `Survey::MayBypass` says whether that can be done.
void Bypass(Node stage);
/// The same for all stages of `run` but the last, each of which reads the one before.
void BypassAllButLast(const std::vector<Node>& run);

}  // namespace grapnel::datasets

#endif  // GRAPNEL_SDK_DATASETS_STAGE_HPP_
