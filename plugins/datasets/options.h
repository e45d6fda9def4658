// What a pipeline's own tf.data.Options say about rewriting it.
#ifndef GRAPNEL_PLUGINS_DATASETS_OPTIONS_H_
#define GRAPNEL_PLUGINS_DATASETS_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string_view>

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

/// The options as they bear on one rewrite. Each is unset until an OptionsDataset sets it.
class DatasetOptions {
 public:
  DatasetOptions() = default;
  /// From a serialized Options message. One that is malformed switches the rewrite off.
  DatasetOptions(std::string_view message, Rewrite rewrite);

  /// What `later` sets wins, as it does in TensorFlow.
  void Merge(const DatasetOptions& later);

  bool forbids_rewrite() const {
    return !rewrite_.value_or(default_rewrites_.value_or(true)) || !autotune_.value_or(true);
  }
  bool allows_any_order() const { return !deterministic_.value_or(true); }

 private:
  std::optional<bool> rewrite_;
  std::optional<bool> default_rewrites_;
  /// Read only for the rewrites that leave a choice to the autotuner.
  std::optional<bool> autotune_;
  std::optional<bool> deterministic_;
};

}  // namespace grapnel::datasets

#endif  // GRAPNEL_PLUGINS_DATASETS_OPTIONS_H_
