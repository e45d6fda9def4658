// What a model runs and how its state is filled when it is loaded, once it has lost what trains it.
#ifndef GRAPNEL_PLUGINS_FREEZE_VARIABLES_LOADING_H_
#define GRAPNEL_PLUGINS_FREEZE_VARIABLES_LOADING_H_

#include "reach.h"

namespace grapnel {

// Making one detaches the collections, and the local variables if nothing uses one.
struct Loading {
  explicit Loading(Model model);

  // Why only the saved objects can fill the state that `holder` names. Empty if a loader can do
  // without them.
  std::string WhyObjectsFill(Node holder) const;
  // The initializer that fills this state and that the fetches do not run, else none.
  Node UnfetchedInitializerOf(const StateName& name) const;

  bool has_objects;
  bool has_saver;
  // From all that is kept but the saver and the objects.
  Reach used;
  Reach served;
  Reach initializers;
  // The restore op, and that together with the save op.
  Reach restore;
  Reach saver;

 private:
  struct Unfetched {
    Node entry;
    Reach effects;
  };

  std::vector<Unfetched> unfetched_;
};

// The nodes of the main graph that would be kept without these GRAPNEL_PART_*.
std::vector<Node> KeptWithout(Model model, uint32_t parts);

}  // namespace grapnel

#endif  // GRAPNEL_PLUGINS_FREEZE_VARIABLES_LOADING_H_
