// The edits of a transaction as bytes, which is how a child process hands them to its parent. They
// hold strings and positions, and nothing that is private to a process.
#ifndef GRAPNEL_HOST_GRAPH_JOURNAL_CODEC_H_
#define GRAPNEL_HOST_GRAPH_JOURNAL_CODEC_H_

#include "host/graph/model.h"

namespace grapnel::host {

// The present state of all that the open transaction touched. It borrows from the model.
WireWriter EncodeEdits(Model& model);

// Makes the same edits, within an open transaction, to a model that is as the other one was.
// `edits` must live as long as the model. They may be anything: verify the model after, and roll
// back on an error.
absl::Status ReplayEdits(std::string_view edits, Model& model);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_JOURNAL_CODEC_H_
