// What a pipeline's own tf.data.Options say about rewriting it.
#ifndef GRAPNEL_SDK_DATASETS_OPTIONS_H_
#define GRAPNEL_SDK_DATASETS_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include "grapnel/sdk/datasets/survey.hpp"

namespace grapnel::datasets {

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

#endif  // GRAPNEL_SDK_DATASETS_OPTIONS_H_
