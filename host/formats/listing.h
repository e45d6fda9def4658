// Graphs as short text, in the syntax of docs/listings.md.
#ifndef GRAPNEL_HOST_FORMATS_LISTING_H_
#define GRAPNEL_HOST_FORMATS_LISTING_H_

#include "host/graph/model.h"

namespace grapnel::host {

// Into an empty model.
absl::Status ReadListing(std::string_view text, Model& model);

// One node's line, without the newline.
std::string ListNode(const Graph& graph, NodeId id);
// What stands before a function's "{".
std::string ListFunctionHead(const Graph& function);

// A comment for a node's line, or nothing.
using Annotate = std::function<std::string(const Graph&, NodeId)>;
std::string WriteListing(const Model& model, const Annotate& annotate = nullptr);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_LISTING_H_
