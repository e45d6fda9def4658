// Shortens the code that feature columns and safe_embedding_lookup_sparse emit for each column. On
// the small batches of serving, its time goes into starting ops rather than into their work.
//
//   SparseReshape(i, shape, [shape[0], -1])                         ->  i, shape
//   Gather(v, Where(v >= 0)), for the hashes of a cross             ->  v
//   SparseSegmentSum(Gather(t, Unique(v)), Unique(v):1, rows)       ->  SparseSegmentSum(t, v,
//   rows) Select(is_empty, 0, SparseSegmentSum(t, filled v, filled rows)) ->  ...WithNumSegments(t,
//   v, rows)
//
// Each gives the same bits. The last two would change the gradient of the table from slices to
// a whole tensor, so they leave a model that can be trained alone.
#include <grapnel/match.hpp>
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/forms.hpp>

namespace grapnel::sparse {
namespace {

using namespace match;
using Ints = std::vector<int64_t>;

constexpr std::string_view kSegmentOps = "SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum";
constexpr int kMaxFilters = 4;

auto Holds(Ints wanted) {
  return [wanted = std::move(wanted)](Output value) { return value.facts().ints() == wanted; };
}

// Output `port` of a node with this op, which is stored.
auto Port(std::string_view op, size_t port, Node* stored) {
  return [=](Output value) {
    *stored = value.node();
    return value.port() == port && stored->is(op) && IsTransparent(*stored);
  };
}

bool IsIndexType(DType type) { return type == DType::kInt32 || type == DType::kInt64; }

// Sizes and row numbers fit either type.
Output WithoutCast(Output value) {
  Output source;
  const bool is_cast = Match(value, Op("Cast", &source)) && IsIndexType(value.type());
  return is_cast && IsIndexType(source.type()) ? source : value;
}

bool HasMasks(Node slice, int64_t whole_axes, int64_t dropped_axes) {
  return slice.attr("begin_mask").integer() == whole_axes &&
         slice.attr("end_mask").integer() == whole_axes &&
         slice.attr("shrink_axis_mask").integer() == dropped_axes &&
         slice.attr("ellipsis_mask").integer() == 0 && slice.attr("new_axis_mask").integer() == 0;
}

bool GathersRows(Node node) {
  return Match(node, Op("Gather")) || (Match(node, Op("GatherV2", kAny, kAny, Holds({0}))) &&
                                       node.attr("batch_dims").integer() == 0);
}

// Whether the scalar `value` is shape[axis].
bool IsSizeOf(Output value, Output shape, int64_t axis) {
  if (const auto sizes = shape.facts().values(); sizes && value.facts().scalar() == (*sizes)[axis])
    return true;
  const auto is_shape = [&](Output source) { return WithoutCast(source) == WithoutCast(shape); };
  const Output size = WithoutCast(value);
  const Node node = size.node();
  if (GathersRows(node)) return is_shape(node.input(0)) && Holds({axis})(node.input(1));
  return Match(size, Op("Prod", Op("Slice", is_shape, Holds({axis}), Holds({1})))) ||
         (Match(size, Op("StridedSlice", is_shape, Holds({axis}), kAny, Holds({1}))) &&
          HasMasks(node, 0, 1));
}

Rewrite ReshapeToOwnShape(Node node) {
  const Output shape = node.input(1);
  const Output target = WithoutCast(node.input(2));
  if (shape.shape() != Shape{2} || target.shape() != Shape{2}) return {};
  const auto sizes = shape.facts().values();
  const auto wanted = target.facts().values();
  int open = 0;
  for (const int64_t axis : {0, 1}) {
    if (wanted && (*wanted)[axis] == -1) {
      ++open;
    } else if (!(sizes && wanted && (*sizes)[axis] == (*wanted)[axis]) &&
               !(Match(target, Op("Pack")) && IsSizeOf(target.node().input(axis), shape, axis))) {
      return {};
    }
  }
  return open < 2 ? Rewrite({node.input(0), shape}) : Rewrite();
}

// The places at which a vector of bools is true, in order.
template <typename Condition>
auto PlacesOf(Condition condition) {
  return Op("Reshape", Op("Where", condition), Holds({-1}));
}

Rewrite FilterOfHashes(Node node) {
  Node cross;
  const auto is_valid = Op("GreaterEqual", Port("SparseCross", 1, &cross), [](Output bound) {
    return Match(bound, Filled(0)) && bound.facts().rank() == 0;
  });
  if (!GathersRows(node) || !Match(node.input(1), PlacesOf(is_valid))) return {};
  const Output rows = node.input(0);
  const bool keeps_all = cross.attr("hashed_output").boolean() && rows.node() == cross;
  return keeps_all && rows.port() < 2 ? rows : Output();
}

Rewrite LookupOfUniqueIds(Node node) {
  Node unique;
  const Node gather = node.input(0).node();
  if (Model().is_trainable() || !GathersRows(gather) ||
      !Match(node.input(1), Port("Unique", 1, &unique)) || gather.input(1) != unique.output(0)) {
    return {};
  }
  return Builder(node).Op(node.op(), {gather.input(0), unique.input(0), node.input(2)});
}

// Whether the first column of `indices` never falls.
bool HasRowsInOrder(Output indices) {
  const auto is_vector = [](Output mask) { return mask.facts().rank() == 1; };
  for (int i = 0; i < kMaxFilters && GathersRows(indices.node()); ++i) {
    if (!Match(indices.node().input(1), PlacesOf(is_vector))) return false;
    indices = indices.node().input(0);
  }
  Node pack;
  const auto counted = Op("Pack", Op("Range", Holds({0}), kAny, Holds({1}))).As(&pack);
  return Match(indices, Op("SparseCross Where")) ||
         (Match(WithoutCast(indices), Op("Transpose", counted, Holds({1, 0}))) &&
          pack.attr("axis").integer() == 0);
}

// The same reduction, told how many rows it gives. Those without an id are zeros.
std::string_view CountedFormOf(Node segments) {
  if (segments.is("SparseSegmentSum")) return "SparseSegmentSumWithNumSegments";
  return segments.is("SparseSegmentMean") ? "SparseSegmentMeanWithNumSegments"
                                          : "SparseSegmentSqrtNWithNumSegments";
}

Rewrite ZerosForEmptyRows(Node node) {
  Node segments;
  Node filled;
  Node other;
  Node column;
  const auto lookup = Op(kSegmentOps, kAny, Port("SparseFillEmptyRows", 1, &filled)).As(&segments);
  if (Model().is_trainable() || !Match(node.input(2), lookup) ||
      !Match(node.input(1), Op("ZerosLike", Same(node.input(2)))) ||
      segments.input(0).facts().rank() != 2) {
    return {};
  }
  const auto is_empty = Op("Reshape", Port("SparseFillEmptyRows", 2, &other), Holds({-1, 1}));
  const auto repeats_columns = [](Output counts) {
    const auto values = counts.facts().values();
    return values && values->size() == 2 && (*values)[0] == 1;
  };
  const bool is_masked =
      Match(node.input(0), is_empty) || Match(node.input(0), Op("Tile", is_empty, repeats_columns));
  const Output filled_indices = filled;
  const auto rows = Op("StridedSlice", Same(filled_indices), Holds({0, 0}), kAny, Holds({1, 1}));
  if (!is_masked || other != filled || node.output().shape()[1] != segments.output().shape()[1] ||
      !Match(WithoutCast(segments.input(2)), rows.As(&column)) || !HasMasks(column, 1, 2) ||
      !HasRowsInOrder(filled.input(0))) {
    return {};
  }
  const Builder build(node);
  std::vector<Output> arguments = column.inputs();
  arguments[0] = filled.input(0);
  Output count =
      build.Op("StridedSlice",
               {WithoutCast(filled.input(2)), build.Ints({0}), build.Ints({1}), build.Ints({1})},
               {{"shrink_axis_mask", Attr::Int(1)}});
  if (count.type() != DType::kInt32)
    count = build.Op("Cast", {count}, {{"DstT", Attr::Type(DType::kInt32)}});
  return build.Op(CountedFormOf(segments),
                  {segments.input(0), filled.input(1), build.Copy(column, arguments), count});
}

constexpr Rule kRules[] = {
    {"SparseReshape", "sparse reshapes removed", ReshapeToOwnShape},
    {"Gather GatherV2", "filters of hashes removed", FilterOfHashes},
    {kSegmentOps, "tables read directly", LookupOfUniqueIds},
    {"Select SelectV2", "empty rows left unfilled", ZerosForEmptyRows},
};

struct SparseFeatures {
  static constexpr auto kName = "sparse_features";
  static constexpr auto kSummary = "Shortens the sparse look-ups of feature columns.";

  void Run(Graph graph, Context context) const {
    if (graph.NodesWithOp("SparseReshape", "SparseCross", "SparseFillEmptyRows", "Unique").empty())
      return;
    ApplyRules(graph, context, {kRules}, forms::Objection);
  }
};

}  // namespace
}  // namespace grapnel::sparse

GRAPNEL_PLUGIN("sparse_features", "1.0", grapnel::sparse::SparseFeatures)
