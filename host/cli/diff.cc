// Nodes are matched by name and compared by their lines in a listing, so order, the encoding of a
// tensor and the order of attributes make no difference.

#include "host/cli/console.h"
#include "host/cli/workspace.h"
#include "host/formats/listing.h"

namespace grapnel::host {
namespace {

class Difference {
 public:
  // Either may be null, for a function that only the other model has.
  void Compare(const Graph* before, const Graph* after) {
    const Graph& either = before != nullptr ? *before : *after;
    heading_ = either.is_function() ? Concat("function ", either.data().name) : "";
    if (either.is_function())
      Show(before != nullptr ? ListFunctionHead(*before) : "",
           after != nullptr ? ListFunctionHead(*after) : "");
    for (NodeId id = 0; before != nullptr && id < before->capacity(); ++id) {
      Count(LineOf(before, (*before)[id].name), LineOf(after, (*before)[id].name));
    }
    for (NodeId id = 0; after != nullptr && id < after->capacity(); ++id) {
      if (before == nullptr || before->Find((*after)[id].name) == kNoNode)
        Count("", LineOf(after, (*after)[id].name));
    }
  }

  void PrintTotals() const {
    PrintLine(removed_, " nodes removed, ", added_, " added, ", changed_, " changed");
  }

 private:
  static std::string LineOf(const Graph* graph, std::string_view name) {
    const NodeId id = graph != nullptr ? graph->Find(name) : kNoNode;
    if (id == kNoNode || (*graph)[id].role() == Role::kFeed) return "";
    return ListNode(*graph, id) + ((*graph)[id].keep.control_output ? "  # control output" : "");
  }

  void Count(const std::string& before, const std::string& after) {
    if (before != after) ++(before.empty() ? added_ : after.empty() ? removed_ : changed_);
    Show(before, after);
  }

  void Show(const std::string& before, const std::string& after) {
    if (before == after) return;
    if (!heading_.empty()) PrintLine("@ ", std::exchange(heading_, ""));
    if (!before.empty()) PrintLine("- ", before);
    if (!after.empty()) PrintLine("+ ", after);
  }

  std::string heading_;
  size_t removed_ = 0;
  size_t added_ = 0;
  size_t changed_ = 0;
};

}  // namespace

absl::Status Diff(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments));
  RETURN_IF_ERROR(workspace->Configure(arguments));
  ASSIGN_OR_RETURN(const OpenModel a, workspace->Load(arguments.operands[0], arguments.load));
  ASSIGN_OR_RETURN(const OpenModel b, workspace->Load(arguments.operands[1], arguments.load));
  if (a.graphs.size() > 1 || b.graphs.size() > 1)
    return UsageError("a model has several MetaGraphs; say which with --tags");
  Difference difference;
  for (const Graph* graph : a.first().Graphs()) {
    difference.Compare(graph, graph->is_function() ? b.first().FindFunction(graph->data().name)
                                                   : &b.first().main());
  }
  for (const Graph* graph : b.first().Graphs()) {
    if (graph->is_function() && a.first().FindFunction(graph->data().name) == nullptr)
      difference.Compare(nullptr, graph);
  }
  difference.PrintTotals();
  return absl::OkStatus();
}

}  // namespace grapnel::host
