// Which buffers a run holds, and when.
#ifndef GRAPNEL_HOST_ANALYSIS_MEMORY_H_
#define GRAPNEL_HOST_ANALYSIS_MEMORY_H_

#include "host/analysis/simulator.h"

namespace grapnel::host {

// Sizes from here on are shown as this, and marked inaccurate.
inline constexpr double kMaxBytes = 0x1p62;
inline constexpr uint32_t kNoStep = UINT32_MAX;

// An unknown size counts as 1. Strings and containers count as nothing.
double BytesOf(const Facts& facts, DType type);

// Fills in the buffers and the peaks of a timeline whose steps are in order.
void TraceMemory(const Inference& shapes, const std::vector<uint32_t>& step_of, Timeline& timeline);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_ANALYSIS_MEMORY_H_
