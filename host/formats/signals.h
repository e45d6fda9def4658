// What signals do to a program that maps its inputs and builds its outputs in drafts.
#ifndef GRAPNEL_HOST_FORMATS_SIGNALS_H_
#define GRAPNEL_HOST_FORMATS_SIGNALS_H_

#include "host/formats/files.h"

namespace grapnel::host {

// For a program; a library leaves signals to its process. From then on, a mapped file that is cut
// short ends the program with a message, and a request to stop waits for each CleanUpFirst.
void GuardFilesFromSignals();

// While one lives, SIGINT, SIGTERM and SIGHUP only make IsInterrupted true, so that writing fails
// and is undone. They take their course when the last one ends.
class CleanUpFirst {
 public:
  // `scratch` is removed if the program has to end at once. It may be filled in later.
  explicit CleanUpFirst(const Path& scratch);
  CleanUpFirst(const CleanUpFirst&) = delete;
  CleanUpFirst& operator=(const CleanUpFirst&) = delete;
  ~CleanUpFirst();

  static void RemoveAllScratch();

 private:
  const Path& scratch_;
  const CleanUpFirst* outer_;
};

bool IsInterrupted();

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_SIGNALS_H_
