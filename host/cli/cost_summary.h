// A simulated run, summed up for people.
#ifndef GRAPNEL_HOST_CLI_COST_SUMMARY_H_
#define GRAPNEL_HOST_CLI_COST_SUMMARY_H_

#include "host/analysis/simulator.h"

namespace grapnel::host {

double CriticalSeconds(const Timeline& run);

// Each table has at most `rows`.
void PrintCostSummary(const Inference& shapes, const Timeline& run,
                      const std::vector<Leaves>& leaves, const Device& device, size_t rows);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_COST_SUMMARY_H_
