// Look-ups in constant tables whose rows are then joined become one look-up in one table.
//
//   Concat(Gather(s, i), Gather(t, j))   ->  Reshape(Gather([s; t], Pack(i, j) + [0, rows of s]))
//
// Rows are only copied, so the result has the same bits. An index outside its own table must not
// reach its neighbour's rows: it becomes negative, and the look-up fails as it did.
//
// Look-ups stay if something else reads them or their tables, if their rows differ in width, if
// they are too few to pay for the range check, or if XLA may compile them.
#include <algorithm>
#include <map>

#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include "lanes.h"
#include "rules.h"

namespace grapnel::horizontal {
namespace {

// The range check, the look-up and the reshape.
constexpr int64_t kOpsAdded = 8;

// An input of a join that holds one row of a table for each position before the join's axis.
struct Lookup {
  Output table() const { return gather.input(0); }
  Output indices() const { return gather.input(1); }

  Node gather;
  // With -1 for the one size of each that may be unknown.
  std::vector<int64_t> index_sizes;
  std::vector<int64_t> sizes;
  int64_t width = 0;
};

// The axis of its inputs before which `join` puts them side by side, or -1.
int64_t AxisOf(Node join) {
  const bool is_pack = join.is("Pack");
  const Dim axis = is_pack ? join.attr("axis").integer() : join.inputs().back().facts().scalar();
  const int rank = join.output().facts().rank();
  if (!axis.known() || rank < 0 || axis.value() >= rank) return -1;
  return axis.value() < 0 ? axis.value() + rank : axis.value();
}

bool IsRowLookup(Node node) {
  if (!node.is("Gather", "GatherV2") || !layers::OnlyReader(node) || !MayJoinLanes(node))
    return false;
  if (node.is("GatherV2") &&
      (node.input(2).facts().scalar() != 0 || node.attr("batch_dims").integer() != 0)) {
    return false;
  }
  const Tensor table = node.input(0).constant();
  const DType index_type = node.input(1).type();
  return table && table.rank() == 2 && table.elements() > 0 && table.stored() == table.elements() &&
         (index_type == DType::kInt32 || index_type == DType::kInt64);
}

std::optional<Lookup> AsLookup(Output piece, int64_t axis) {
  Node node = piece.node();
  if (node.is("Reshape", "Squeeze", "ExpandDims") && MayJoinLanes(node) &&
      layers::OnlyReader(node)) {
    node = node.input(0).node();
  }
  if (!IsRowLookup(node)) return std::nullopt;
  const Shape shape = piece.shape();
  const Shape index_shape = node.input(1).shape();
  if (!index_shape.has_rank() || shape.rank() <= axis) return std::nullopt;
  Lookup lookup = {node, index_shape.sizes(), shape.sizes(), node.input(0).constant().dims()[1]};
  const Shape row(std::vector<Dim>(shape.dims().begin() + axis, shape.dims().end()));
  if (row.elements() != lookup.width) return std::nullopt;
  for (const auto* sizes : {&lookup.index_sizes, &lookup.sizes}) {
    if (std::ranges::count(*sizes, -1) > 1 || std::ranges::count(*sizes, 0) > 0)
      return std::nullopt;
  }
  return lookup;
}

// The join makes sure that their unknown sizes are equal too.
bool AreAlike(const Lookup& a, const Lookup& b) {
  return a.sizes == b.sizes && a.index_sizes == b.index_sizes &&
         a.indices().type() == b.indices().type() && a.gather.device() == b.gather.device();
}

// The tables one after another, and where each look-up's lies.
struct MergedTable {
  Tensor table;
  std::vector<int64_t> offsets;
  std::vector<int64_t> rows;
};

std::optional<MergedTable> MergeTables(std::span<const Lookup> run) {
  struct Place {
    int64_t offset = 0;
    size_t readers = 0;
  };
  MergedTable merged;
  std::map<Output, Place> places;
  std::vector<Tensor> tables;
  int64_t total = 0;
  for (const Lookup& lookup : run) {
    const Tensor table = lookup.table().constant();
    Place& place = places[lookup.table()];
    if (place.readers++ == 0) {
      place.offset = std::exchange(total, total + table.dims()[0]);
      tables.push_back(table);
    }
    merged.offsets.push_back(place.offset);
    merged.rows.push_back(table.dims()[0]);
  }
  for (const auto& [table, place] : places) {
    if (table.is_kept() || table.use_count() != place.readers) return std::nullopt;
  }
  tables.push_back(Tensor::Scalar<int32_t>(0));
  merged.table = places.size() == 1 ? tables[0] : Evaluate("ConcatV2", tables);
  return merged.table && total <= INT32_MAX ? std::optional(std::move(merged)) : std::nullopt;
}

Output ShiftIndices(Builder build, Output indices, const MergedTable& merged) {
  const DType type = indices.type();
  const auto scalar = [&](int64_t value) { return build.Const(Tensor::Ints(type, {}, {value})); };
  const auto vector = [&](const std::vector<int64_t>& values) {
    return build.Const(Tensor::Ints(type, {std::ssize(values)}, values));
  };
  const Node is_inside = build.Op("LogicalAnd", {build.Op("GreaterEqual", {indices, scalar(0)}),
                                                 build.Op("Less", {indices, vector(merged.rows)})});
  return build.Op("Select", {is_inside, build.Op("Add", {indices, vector(merged.offsets)}),
                             build.Op("Minimum", {indices, scalar(-1)})});
}

// What `join` makes of these look-ups, or none.
Output Merge(Node join, int64_t axis, std::span<const Lookup> run, Context context) {
  if (run.size() < 2) return {};
  const Builder build(run[0].gather);
  std::vector<Output> lanes(run.size());
  std::ranges::transform(run, lanes.begin(), &Lookup::indices);
  LaneStacker stacker(build);
  const Output indices = stacker.Stack(lanes);
  if (std::ssize(run) + stacker.ops_saved() <= kOpsAdded) return {};
  const std::optional<MergedTable> merged = MergeTables(run);
  if (!merged) {
    context.Decline(join,
                    "the tables of its look-ups have other readers, or are too large together");
    return {};
  }
  std::vector<Output> inputs = run[0].gather.inputs();
  inputs[0] = build.Const(merged->table);
  inputs[1] = ShiftIndices(build, indices, *merged);
  std::vector<int64_t> sizes = run[0].sizes;
  if (join.is("Pack")) sizes.insert(sizes.begin() + axis, 1);
  sizes[axis] *= std::ssize(run);
  return build.Op("Reshape", {build.Copy(run[0].gather, inputs), build.Ints(sizes)});
}

void FuseInputs(Node join, Context context) {
  const auto is_lookup = [](Output input) {
    const Node node = input.node();
    return (node.is("Reshape", "Squeeze", "ExpandDims") ? node.input(0).node() : node)
        .is("Gather", "GatherV2");
  };
  std::vector<Output> pieces = join.inputs();
  if (!MayJoinLanes(join) || std::ranges::count_if(pieces, is_lookup) < 2) return;
  const int64_t axis = AxisOf(join);
  if (axis < 0) return;
  if (join.is("ConcatV2")) pieces.pop_back();

  std::vector<Output> inputs;
  int64_t fused = 0;
  for (size_t start = 0; start < pieces.size();) {
    std::vector<Lookup> run;
    while (start + run.size() < pieces.size()) {
      std::optional<Lookup> next = AsLookup(pieces[start + run.size()], axis);
      if (!next || (!run.empty() && !AreAlike(run[0], *next))) break;
      run.push_back(std::move(*next));
    }
    const size_t count = std::max<size_t>(run.size(), 1);
    const bool may_merge = join.is("ConcatV2") || count == pieces.size();
    if (const Output merged = may_merge ? Merge(join, axis, run, context) : Output()) {
      inputs.push_back(merged);
      fused += std::ssize(run);
    } else {
      std::ranges::copy(std::span(pieces).subspan(start, count), std::back_inserter(inputs));
    }
    start += count;
  }
  if (fused == 0) return;
  Output value = inputs[0];
  if (inputs.size() > 1) {
    inputs.push_back(join.inputs().back());
    value = Builder(join).Op("ConcatV2", inputs);
  }
  if (forms::Replace(join, value, context)) context.Count("look-ups merged", fused);
}

}  // namespace

void FuseLookups(Graph graph, Context context) {
  for (const Node join : graph.NodesWithOp("ConcatV2", "Pack")) FuseInputs(join, context);
}

}  // namespace grapnel::horizontal
