// How much memory a graph may take, and telling the user how that went.
#ifndef GRAPNEL_SDK_MEMORY_BUDGET_HPP_
#define GRAPNEL_SDK_MEMORY_BUDGET_HPP_

#include <functional>
#include <limits>
#include "grapnel/context.hpp"
#include "grapnel/cost.hpp"

namespace grapnel::memory {

/// Bytes, for each device of a timeline. They are doubles because a file can claim any shape, and
/// sums of such sizes overflow integers.
using DeviceBytes = std::vector<double>;
inline constexpr double kUnlimited = std::numeric_limits<double>::infinity();

DeviceBytes PeaksOf(const Timeline& run);
/// The bytes above the limits, summed over the devices.
double Excess(const DeviceBytes& peaks, const DeviceBytes& limits);
/// Whether `peaks` are nearer the limits than `rival`, and higher on no device that they overfill.
bool IsNearer(const DeviceBytes& peaks, const DeviceBytes& rival, const DeviceBytes& limits);
/// `limits`, moved by `share` of the way up to the peaks that exceed them.
DeviceBytes Loosened(DeviceBytes limits, const DeviceBytes& peaks, double share);

/// A graph that is to fit.
struct Task {
  Graph graph;
  /// Of the graph as it stands.
  Timeline run;
  DeviceBytes limits;

  double excess() const { return Excess(PeaksOf(run), limits); }
};

/// The passes, in the order of the `memory` pipeline.
enum class Technique : uint8_t { kScheduling, kRecomputation, kSwapping };

/// What the three passes have in common.
struct FittingPass {
  bool warn = true;

  void Describe(Options& options);

  /// Edits `task.graph`, and returns a node that it added or edited, or none if it changed nothing.
  using Fitter = std::function<Node(const Task& task)>;
  /// Calls `fit` for each graph that exceeds its limit or in which a node has the attribute `hint`,
  /// callees first, and reports the outcome. A graph is planned once for a limit: one node records
  /// it, so that a second run does not spend the allowed slowdown again.
  void FitModel(Model model, Context context, Technique technique, std::string_view hint,
                const Fitter& fit) const;
};

}  // namespace grapnel::memory

#endif  // GRAPNEL_SDK_MEMORY_BUDGET_HPP_
