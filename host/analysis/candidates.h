// Forms of regions, written out to be timed.
#ifndef GRAPNEL_HOST_ANALYSIS_CANDIDATES_H_
#define GRAPNEL_HOST_ANALYSIS_CANDIDATES_H_

#include "host/analysis/inference.h"
#include "host/formats/files.h"

namespace grapnel::host {

struct Candidate {
  std::string_view region;
  std::string_view form;
  std::vector<Output> inputs;
  std::vector<Output> outputs;
};

// Makes a folder in `folder` for the region, unless it has one, with `region.txt` and `FORM.pb`.
// That is a GraphDef whose Placeholders are the inputs, and whose node `outputs` has the outputs.
// A candidate that cannot run by itself is passed over.
absl::Status WriteCandidate(const Candidate& candidate, Inference& shapes, const Path& folder);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_ANALYSIS_CANDIDATES_H_
