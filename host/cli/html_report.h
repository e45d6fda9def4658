// The report as one page that needs no other file and runs no script.
#ifndef GRAPNEL_HOST_CLI_HTML_REPORT_H_
#define GRAPNEL_HOST_CLI_HTML_REPORT_H_

#include "host/pipeline/runner.h"

namespace grapnel::host {

// What the page shows of a model at one time.
struct Snapshot {
  struct CostlyNode {
    std::string name;
    std::string op;
    double seconds;
    double operations;
  };

  size_t nodes = 0;
  std::map<std::string, int64_t> ops;
  CostEstimate cost;
  // The most bytes held in each of some equal stretches of the run.
  std::vector<int64_t> memory;
  std::vector<CostlyNode> costliest;
  // HTML.
  std::string icicle;
};

Snapshot TakeSnapshot(Analysis& analysis);

struct ReportPage {
  std::string input;
  std::string device;
  Snapshot before;
  Snapshot after;
  std::vector<StepRecord> records;
  std::vector<std::string> warnings;
  std::vector<const Pass*> gave_up;
  // HTML.
  std::string gallery;
};

// `report` is the JSON one, for its provenance.
std::string RenderHtml(const ReportPage& page, const Json& report);

// The page of `cost`, which has one model and no passes.
std::string RenderCostHtml(std::string_view input, std::string_view device, const Snapshot& model);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_HTML_REPORT_H_
