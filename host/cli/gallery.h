// The part of the page that draws, for each pass, one of its rewrites.
#ifndef GRAPNEL_HOST_CLI_GALLERY_H_
#define GRAPNEL_HOST_CLI_GALLERY_H_

#include "host/cli/rewrite_sample.h"
#include "host/pipeline/runner.h"

namespace grapnel::host {

class Gallery {
 public:
  // Sets the hook that takes the samples. The gallery and the model must outlive the settings.
  void Watch(Model& model, RunSettings& settings);

  // `records` are those of the run that was watched. Empty if no step's edits have stayed.
  std::string Render(std::span<const StepRecord> records) const;

 private:
  // By the index of the step's record.
  std::map<size_t, RewriteSample> samples_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_GALLERY_H_
