// What a GraphDef or a MetaGraph lacks to be a SavedModel: a tag, a signature and a main op.
#ifndef GRAPNEL_HOST_FORMATS_SERVING_SIGNATURE_H_
#define GRAPNEL_HOST_FORMATS_SERVING_SIGNATURE_H_

#include "host/formats/model_file.h"

namespace grapnel::host {

inline constexpr std::string_view kServingDefault = "serving_default";

// A signature's entry for `tensor`, whose key is the name of its node, and any port but 0.
SignatureTensor EntryFor(const Graph& graph, Output tensor, PartialShape shape);

// Once all passes have run, gives `loaded` a MetaGraph with the tag "serve". Its serving_default
// has the fetches, the feeds and the other Placeholders that the fetches need, unless nothing is
// fetched and it has signatures of its own. Fetches without outputs make up its main op.
absl::Status MakeServable(LoadedModel& loaded, const InferShape& infer);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_SERVING_SIGNATURE_H_
