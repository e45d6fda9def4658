// The interface of a graph: what is fetched, fed and kept, and so what passes must leave in place.
#ifndef GRAPNEL_HOST_FORMATS_INTERFACE_H_
#define GRAPNEL_HOST_FORMATS_INTERFACE_H_

#include "host/formats/meta_graph.h"

namespace grapnel::host {

// What the user says, in the words of the flags.
struct Interface {
  std::vector<std::string> fetches;
  std::vector<std::string> feeds;
  std::vector<std::string> keeps;
  // NAME=1,224,224,3 and NAME=VALUE.
  std::vector<std::string> shapes;
  std::vector<std::string> constants;
  // OLD=NEW.
  std::vector<std::string> renames;
  // No way of running the model but this one is written, so what is fed is always fed.
  bool is_only_way_in = false;
};

// No node if the graph lacks it.
Output FindTensor(const Graph& graph, const TensorName& name);
// The name of the _Feed that stands for `tensor`.
std::string FeedName(const Graph& graph, Output tensor);

// These take a name such as "x" or "x:1", and return false if the main graph has no such tensor.
// `part` and `entry` are as in Root.

// It keeps its name and value. With `pin`, its op too.
bool KeepTensor(Model& model, std::string_view name, bool pin, uint32_t part = 0,
                int32_t entry = 0);
// It may be fed, so its readers come to read a _Feed node, unless it is a Placeholder.
bool FeedTensor(Model& model, std::string_view name, uint32_t part = 0);

// --constant, and what --shape means to the signatures. It comes before anything is kept, and takes
// the shapes that it has used up out of `interface`. `meta` may be null.
absl::Status FixInputs(Model& model, MetaGraph* meta, Interface& interface);
// The rest of what the user says, alone.
absl::Status BindFlags(Model& model, const Interface& interface);

// Applies the user's interface, then finds what the graph implies. Returns whether there was
// nothing to fetch, so that every node that nothing reads is kept.
absl::StatusOr<bool> BindInterface(Model& model, const Interface& interface);

// Marks the inputs that passes have left unread, so that the next run keeps them as this one did.
void MarkUnreadInputs(Model& model);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_INTERFACE_H_
