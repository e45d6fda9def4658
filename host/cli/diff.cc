// Nodes are matched by name and compared by their lines in a listing, so order, the encoding of a
// tensor and the order of attributes make no difference.

#include "host/cli/change_drawing.h"
#include "host/cli/console.h"
#include "host/cli/workspace.h"
#include "host/formats/listing.h"

namespace grapnel::host {
namespace {

class Difference {
 public:
  explicit Difference(bool prints) : prints_(prints) {}

  // Either may be null, for a function that only the other model has.
  void Compare(const Graph* before, const Graph* after) {
    const Graph& either = before != nullptr ? *before : *after;
    heading_ = either.is_function() ? Concat("function ", either.data().name) : "";
    if (either.is_function())
      Show(before != nullptr ? ListFunctionHead(*before) : "",
           after != nullptr ? ListFunctionHead(*after) : "");
    for (NodeId id = 0; before != nullptr && id < before->capacity(); ++id) {
      CompareNode(before, after, (*before)[id].name);
    }
    for (NodeId id = 0; after != nullptr && id < after->capacity(); ++id) {
      if (before == nullptr || before->Find((*after)[id].name) == kNoNode)
        CompareNode(before, after, (*after)[id].name);
    }
  }

  void PrintTotals() const {
    const auto count = [&](Edit edit) {
      return std::ranges::count(changes_, edit, &NodeChange::edit);
    };
    PrintLine(count(Edit::kRemoved), " nodes removed, ", count(Edit::kAdded), " added, ",
              count(Edit::kChanged), " changed");
  }

  const std::vector<NodeChange>& changes() const { return changes_; }

 private:
  static std::string LineOf(const Graph* graph, std::string_view name) {
    const NodeId id = graph != nullptr ? graph->Find(name) : kNoNode;
    if (id == kNoNode || (*graph)[id].role() == Role::kFeed) return "";
    return ListNode(*graph, id) + ((*graph)[id].keep.control_output ? "  # control output" : "");
  }

  void CompareNode(const Graph* before, const Graph* after, std::string_view name) {
    const std::string was = LineOf(before, name);
    const std::string is = LineOf(after, name);
    if (was == is) return;
    const Edit edit = was.empty() ? Edit::kAdded : is.empty() ? Edit::kRemoved : Edit::kChanged;
    changes_.push_back({before, after, name, edit});
    Show(was, is);
  }

  void Show(const std::string& before, const std::string& after) {
    if (before == after || !prints_) return;
    if (!heading_.empty()) PrintLine("@ ", std::exchange(heading_, ""));
    if (!before.empty()) PrintLine("- ", before);
    if (!after.empty()) PrintLine("+ ", after);
  }

  bool prints_;
  std::string heading_;
  std::vector<NodeChange> changes_;
};

}  // namespace

absl::Status Diff(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments));
  RETURN_IF_ERROR(workspace->Configure(arguments));
  ASSIGN_OR_RETURN(const OpenModel a, workspace->Load(arguments.operands[0], arguments.load));
  ASSIGN_OR_RETURN(const OpenModel b, workspace->Load(arguments.operands[1], arguments.load));
  if (a.graphs.size() > 1 || b.graphs.size() > 1)
    return UsageError("a model has several MetaGraphs; say which with --tags");
  Difference difference(/*prints=*/!arguments.dot);
  for (const Graph* graph : a.first().Graphs()) {
    difference.Compare(graph, graph->is_function() ? b.first().FindFunction(graph->data().name)
                                                   : &b.first().main());
  }
  for (const Graph* graph : b.first().Graphs()) {
    if (graph->is_function() && a.first().FindFunction(graph->data().name) == nullptr)
      difference.Compare(nullptr, graph);
  }
  arguments.dot ? Write(WriteDot(DrawChanges(difference.changes(), arguments.max_nodes)))
                : difference.PrintTotals();
  return absl::OkStatus();
}

}  // namespace grapnel::host
