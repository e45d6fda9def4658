#include "host/analysis/calibration.h"

#include <Eigen/Core>
#include <Eigen/LU>

#include "host/values/wire.h"
#include "proto/records.pb.h"

namespace grapnel::host {
namespace {

constexpr uint32_t kStepStatsField = 1;
// Less is mostly the cost of starting a kernel, which would pass for its rates.
constexpr double kLeastSubfamilySeconds = 50e-6;

struct Measured {
  double runs = 0;
  double seconds = 0;
};

// Least squares with no negative rate. With three unknowns, every choice of zeros can be tried.
Eigen::Vector3d SolveNonNegative(const Eigen::Matrix3d& gram, const Eigen::Vector3d& moments) {
  Eigen::Vector3d best = Eigen::Vector3d::Zero();
  for (int used = 1; used < 8; ++used) {
    // Scaled to a unit diagonal, with a slight ridge that shares the time between columns that move
    // together.
    Eigen::Vector3d scale;
    for (int i = 0; i < 3; ++i)
      scale[i] = (used >> i & 1) != 0 && gram(i, i) > 0 ? 1 / std::sqrt(gram(i, i)) : 0;
    const Eigen::Matrix3d scaled = scale.asDiagonal() * gram * scale.asDiagonal();
    const Eigen::Vector3d rates = scale.cwiseProduct(
        (scaled + 1e-3 * Eigen::Matrix3d::Identity()).inverse() * scale.cwiseProduct(moments));
    if (rates.minCoeff() >= 0 && rates.dot(moments) > best.dot(moments)) best = rates;
  }
  return best;
}

// Errors are weighed against the predicted time, as in Poisson regression: then neither the few
// large nodes nor the many small ones decide, and the fitted times add up to the measured total.
Rates FitRates(std::span<const Sample> samples) {
  constexpr int kRounds = 8;
  Eigen::Vector3d rates = Eigen::Vector3d::Zero();
  for (int round = 0; round < kRounds; ++round) {
    Eigen::Matrix3d gram = Eigen::Matrix3d::Zero();
    Eigen::Vector3d moments = Eigen::Vector3d::Zero();
    for (const Sample& sample : samples) {
      const Eigen::Vector3d work(sample.runs, sample.operations, sample.bytes);
      const double weight = 1 / std::max(round == 0 ? sample.seconds : work.dot(rates), 1e-7);
      gram += weight * work * work.transpose();
      moments += weight * sample.seconds * work;
    }
    rates = SolveNonNegative(gram, moments);
  }
  return {rates[0], rates[1], rates[2]};
}

// A profile is one run, in which any node may have been interrupted. So nodes that do the same work
// are all given the median of their times.
void SmoothOutliers(std::vector<Sample>& samples) {
  std::map<std::tuple<std::string_view, double, double, double>, std::vector<Sample*>> alike;
  for (Sample& sample : samples)
    alike[{sample.family, sample.runs, sample.operations, sample.bytes}].push_back(&sample);
  for (auto& [work, group] : alike) {
    std::ranges::sort(group, {}, &Sample::seconds);
    const double median = group[(group.size() - 1) / 2]->seconds;
    for (Sample* sample : group) sample->seconds = median;
  }
}

double LowerQuartile(std::span<const Sample> samples) {
  std::vector<double> seconds;
  for (const Sample& sample : samples) seconds.push_back(sample.seconds / sample.runs);
  const auto quartile = seconds.begin() + std::ssize(seconds) / 4;
  std::ranges::nth_element(seconds, quartile);
  return *quartile;
}

}  // namespace

absl::StatusOr<std::vector<Sample>> MatchProfile(const Graph& graph, const Timeline& run,
                                                 std::string_view profile) {
  tensorflow::StepStats stats;
  const std::string_view proto = FieldOf(profile, kStepStatsField);
  if (!stats.ParseFromArray(proto.data(), static_cast<int>(proto.size())) ||
      stats.dev_stats().empty()) {
    return Error("not a RunMetadata with step_stats; record it with a trace_level");
  }
  absl::flat_hash_map<NodeId, Measured> measured;
  for (const tensorflow::DeviceStepStats& device : stats.dev_stats()) {
    for (const tensorflow::NodeExecStats& node : device.node_stats()) {
      Measured& total = measured[graph.Find(node.node_name())];
      const double nanos = static_cast<double>(node.op_end_rel_nanos()) -
                           static_cast<double>(node.op_start_rel_nanos());
      const double micros = static_cast<double>(node.op_end_rel_micros()) -
                            static_cast<double>(node.op_start_rel_micros());
      ++total.runs;
      total.seconds += std::max(nanos > 0 ? nanos * 1e-9 : micros * 1e-6, 0.0);
    }
  }
  std::vector<Sample> samples;
  for (const Step& step : run.steps) {
    const auto found = measured.find(step.node);
    if (found == measured.end() || !step.cost.is_work_known || graph[step.node].calls_functions)
      continue;
    const auto [runs, seconds] = found->second;
    samples.push_back(
        {step.cost.family, runs, runs * step.cost.operations, runs * step.cost.bytes(), seconds});
  }
  if (samples.empty())
    return Error(
        "it has no node of the graph whose shapes are known; is it the profile of another graph, "
        "or is --shape needed?");
  SmoothOutliers(samples);
  return samples;
}

Device FitDevice(Device device, std::span<const Sample> samples) {
  std::map<std::string_view, std::vector<Sample>> families;
  for (const Sample& sample : samples) {
    const std::string_view family = sample.family;
    families[family].push_back(sample);
    // For its kinds that no profile holds.
    if (const size_t slash = family.find('/'); slash != std::string_view::npos)
      families[family.substr(0, slash)].push_back(sample);
  }
  std::erase_if(families, [](const auto& entry) {
    double seconds = 0;
    for (const Sample& sample : entry.second) seconds += sample.seconds;
    return entry.first.find('/') != std::string_view::npos && seconds < kLeastSubfamilySeconds;
  });
  device.overlaps = false;
  // The profiles are of the nodes in the files.
  device.rewrites_at_load = false;
  device.rates = FitRates(samples);
  // Over all families, a slow op with few operations would pass for a cost that every node has.
  device.rates.seconds_per_node = std::min(device.rates.seconds_per_node, LowerQuartile(samples));
  device.families.clear();
  for (auto& [family, own] : families) {
    // Large nodes alone cannot tell the time for each node, so a few without work stand beside
    // them.
    const double idle = 1 + static_cast<double>(own.size()) / 10;
    own.push_back({{}, idle, 0, 0, idle * device.rates.seconds_per_node});
    if (!family.empty()) device.families[std::string(family)] = FitRates(own);
  }
  return device;
}

}  // namespace grapnel::host
