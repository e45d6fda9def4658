// Merging the functions that have the same body.
#ifndef GRAPNEL_PLUGINS_COMMON_SUBGRAPH_ELIMINATION_FUNCTIONS_H_
#define GRAPNEL_PLUGINS_COMMON_SUBGRAPH_ELIMINATION_FUNCTIONS_H_

#include <array>
#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>
#include <map>
#include <set>

#include "originals.h"

namespace grapnel {

// The functions, each after those that it calls; recursive ones and their callers come last.
// Among functions that could be equal, the pinned ones come first, and so become the originals.
std::vector<Graph> CalleesFirst(Model model);

class FunctionMerger {
 public:
  FunctionMerger();

  // Makes the calls in `graph` name the originals of the duplicates found so far.
  void RedirectCalls(Graph graph);
  // Looks for an earlier function that is the same as `function`, which is not edited after this.
  void Add(Graph function);
  // Once the calls of every graph have been redirected.
  void RemoveDuplicates(Context context) const;

 private:
  bool HoldsState(Node node) const;
  Graph OriginalOf(std::string_view name) const;
  void Redirect(Node call) const;
  void RedirectLoop(Node loop);

  Originals<Graph> originals_;
  std::map<Graph, Graph> original_of_;
  // The predicate and body of the first loop whose two functions have these originals.
  std::map<std::array<Graph, 2>, std::array<Attr, 2>> loops_;
  // Those that hold no state of their own, so that two callers may share one instance.
  std::set<Graph> shareable_;
  // Those of the loops and branches of a model that can be trained.
  std::set<Graph> owned_;
};

}  // namespace grapnel

#endif  // GRAPNEL_PLUGINS_COMMON_SUBGRAPH_ELIMINATION_FUNCTIONS_H_
