// Parks tensors in the host's memory while an accelerator does not need them.
//
//   t = F(x)                 t = F(x)
//   ...                      out = _CopyFromGpuToHost(t)
//   y = G(t)          ->     ...
//   z = H(t)                 in = _CopyFromHostToGpu(out, ^trigger)
//                            y = G(in)   z = H(in)
//
// The tensors that are alive at the peak are ranked by
//
//   fitness = (earliest later use - peak time)^2 / (uses left)^2 + (allocation time - peak time)^2
//
// and leave, highest first, until the limit holds. A later node waits for the copy out, and the
// trigger is early enough to hide the copy back, as far as the limit leaves room for either.
//
// The copies change no bit. Small, short-lived, persistent, fetched and reference tensors stay, and
// so does whatever is made in a loop or a branch.
#include <grapnel/plugin.hpp>

#include <grapnel/sdk/memory/plan.hpp>

namespace grapnel::memory {
namespace {

struct MemorySwapping : FittingPass {
  static constexpr auto kName = "memory_swapping";
  static constexpr auto kSummary = "Parks idle tensors of an accelerator in the host's memory.";

  SwapThresholds thresholds;

  void Describe(Options& options) {
    options.Add("small_bytes", thresholds.bytes, "Tensors no larger than this stay.", 0);
    options.Add("short_seconds", thresholds.seconds, "Tensors that live no longer stay.", 0);
    FittingPass::Describe(options);
  }

  void Run(Model model, Context context) const {
    FitModel(model, context, Technique::kSwapping, kSwapHint, [&](const Task& task) {
      const Edits edits = SwapToFit(task, thresholds);
      edits.Count(context);
      return edits.first;
    });
  }
};

}  // namespace
}  // namespace grapnel::memory

GRAPNEL_PLUGIN("memory_swapping", "1.0", grapnel::memory::MemorySwapping)
