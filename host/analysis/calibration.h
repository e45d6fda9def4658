// Fitting a device's rates to the times that nodes really took.
#ifndef GRAPNEL_HOST_ANALYSIS_CALIBRATION_H_
#define GRAPNEL_HOST_ANALYSIS_CALIBRATION_H_

#include "host/analysis/simulator.h"

namespace grapnel::host {

// All the runs of one node in one profile.
struct Sample {
  Symbol family;
  double runs = 0;
  double operations = 0;
  double bytes = 0;
  double seconds = 0;
};

// Pairs the accurate steps of a simulated run with their times in a serialized RunMetadata.
absl::StatusOr<std::vector<Sample>> MatchProfile(const Graph& graph, const Timeline& run,
                                                 std::string_view profile);

// `device` with rates for each family that the samples have, and general ones for the rest.
Device FitDevice(Device device, std::span<const Sample> samples);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_ANALYSIS_CALIBRATION_H_
