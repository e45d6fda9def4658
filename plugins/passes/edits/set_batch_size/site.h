// One node as a rule sees it: how its inputs depend on the batch, and what is to follow from that.
#ifndef GRAPNEL_PASSES_SET_BATCH_SIZE_SITE_H_
#define GRAPNEL_PASSES_SET_BATCH_SIZE_SITE_H_

#include <functional>
#include <grapnel/graph.hpp>

namespace grapnel::batching {

// How a tensor depends on the batch.
struct Dependence {
  enum Kind {
    // Neither its value nor its shape does.
    kNone,
    // Nor do they here, but it is drawn afresh in each run, so rows that shared it would correlate.
    kDrawn,
    // `axis` is [outer, batch, rest] flattened, and each part follows from its own row alone.
    kRows,
    // A few integers, each a multiple of the batch size to the power of its entry in `degrees`.
    kSizes,
    // It lies in a branch that is never taken.
    kDead,
    kUnproved,
  };

  static Dependence Rows(int64_t axis, int64_t outer = 1) { return {kRows, axis, outer}; }
  // Each is 0 or 1.
  static Dependence Sizes(std::vector<int64_t> degrees);

  bool varies() const { return kind == kRows || kind == kSizes; }
  int64_t degree(size_t index) const { return index < degrees.size() ? degrees[index] : 0; }
  // The one element that grows with the batch.
  std::optional<int64_t> sole_growing() const;
  friend bool operator==(const Dependence&, const Dependence&) = default;

  Kind kind = kNone;
  int64_t axis = 0;
  int64_t outer = 1;
  std::vector<int64_t> degrees = {};
  // For kUnproved: which of the survey's objections it goes back to.
  size_t objection = 0;
  // For kRows: `outer` counts the blocks of a SpaceToBatchND, which pass for images of their own.
  bool has_blocks = false;
};

// Is given the node of the model, once everything has been proved.
using Edit = std::function<void(Node)>;

class Site {
 public:
  Site(Node twin, std::vector<Dependence> dependences, int64_t old_batch)
      : node(twin),
        inputs(std::move(dependences)),
        outputs(twin.output_count()),
        batch(old_batch) {}

  Shape shape(size_t slot) const { return node.input(slot).shape(); }
  // The size of the axis that holds the rows of that input.
  Dim extent(size_t slot) const { return shape(slot)[inputs[slot].axis]; }
  // The values of an input that does not depend on the batch, if they are known.
  std::optional<std::vector<int64_t>> ints(size_t slot) const;
  // The same for axes of a tensor of this rank, counted from the front.
  std::optional<std::vector<int64_t>> axes(size_t slot, int64_t rank) const;
  std::optional<int64_t> axis(size_t slot, int64_t rank) const;

  // These return whether the rule may go on.

  bool Refuse(std::string_view why);
  // That input has rows, and no other depends on the batch but for those in `exempt`.
  bool TakesRowsAt(size_t slot, List<size_t> exempt = {});
  // Input `slot` has along `axis` the rows that `leader` has. One that does not depend on the batch
  // is broadcast if it may be, and otherwise repeated for each row.
  bool Matches(size_t leader, size_t slot, int64_t axis, bool may_broadcast);
  // Every output has the rows of that input, along `axis`.
  bool GivesRows(size_t slot, int64_t axis);

  // These edits leave what the node computes at the old batch size as it was.

  // Sets some elements of a vector of sizes.
  bool SetSizes(size_t slot, const std::vector<std::pair<int64_t, int64_t>>& elements);
  // Makes an element of a vector of sizes, which is now `size`, grow with the rows of `leader`.
  bool GrowSize(size_t slot, int64_t index, Dim size, size_t leader);
  void SetAttr(std::string_view name, Attr value);

  // It has the facts that hold in this call of its function, and must not be edited.
  Node node;
  std::vector<Dependence> inputs;
  std::vector<Dependence> outputs;
  int64_t batch;
  std::vector<Edit> edits;
  std::string_view objection;
};

inline constexpr std::string_view kMixesRows = "it works across the axis of the batch";
inline constexpr std::string_view kUnknownAxes = "its axes or its shapes are not known";

// Returns whether rows stay apart. It then has set the outputs, and asked for any edits.
using Rule = bool (*)(Site&);
// Names of ops with spaces between, and their rule.
using RuleTable = std::span<const std::pair<std::string_view, Rule>>;

// For nodes that read rows.
bool Elementwise(Site& site);
RuleTable ArithmeticRules();
RuleTable LayerRules();
RuleTable LayoutRules();
RuleTable SlicingRules();
// For those that read only sizes.
RuleTable SizeRules();

}  // namespace grapnel::batching

#endif  // GRAPNEL_PASSES_SET_BATCH_SIZE_SITE_H_
