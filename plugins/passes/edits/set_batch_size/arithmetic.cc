// Element-wise ops, products, reductions and scans.

#include <algorithm>
#include <numeric>

#include "site.h"

namespace grapnel::batching {
namespace {

// One for each axis, as in Einsum. Negative ones count from the end of the axes that broadcast.
using Labels = std::vector<int>;

Labels BroadcastLabels(int64_t count) {
  Labels labels(std::max<int64_t>(count, 0));
  std::iota(labels.begin(), labels.end(), -static_cast<int>(labels.size()));
  return labels;
}

int64_t PlaceOf(const Labels& labels, int label) {
  const auto found = std::ranges::find(labels, label);
  return found == labels.end() ? -1 : found - labels.begin();
}

// Ops whose kernels want operands of one shape, or for BatchMatMul of one batch.
bool TakesOneShape(Node node) {
  return node.is("AddN", "ApproximateEqual", "BatchMatMul", "ClipByValue", "EluGrad", "InvGrad",
                 "LeakyReluGrad", "ReciprocalGrad", "Relu6Grad", "ReluGrad", "RsqrtGrad",
                 "SeluGrad", "SigmoidGrad", "SoftplusGrad", "SoftsignGrad", "SqrtGrad", "TanhGrad");
}

// Rows stay apart if their axis reaches the result, and all operands agree on it.
bool Contract(Site& site, const std::vector<Labels>& operands, const Labels& result) {
  const size_t leader =
      std::ranges::find(site.inputs, Dependence::kRows, &Dependence::kind) - site.inputs.begin();
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    if (site.shape(slot).rank() != std::ssize(operands[slot])) return site.Refuse(kUnknownAxes);
  }
  if (site.inputs[leader].axis >= std::ssize(operands[leader])) return site.Refuse(kUnknownAxes);
  const int label = operands[leader][site.inputs[leader].axis];
  if (std::ranges::count(result, label) != 1) return site.Refuse(kMixesRows);
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    if (std::ranges::count(operands[slot], label) > 1) return site.Refuse(kMixesRows);
    const int64_t axis = PlaceOf(operands[slot], label);
    const bool broadcasts = axis < 0 || (label < 0 && !TakesOneShape(site.node));
    if (!site.Matches(leader, slot, axis, broadcasts)) return false;
  }
  return site.GivesRows(leader, PlaceOf(result, label));
}

bool Product(Site& site) {
  constexpr int kRow = 0;
  constexpr int kInner = 1;
  constexpr int kColumn = 2;
  const auto is_turned = [&](std::string_view first, std::string_view second) {
    return site.node.attr(first).boolean() || site.node.attr(second).boolean();
  };
  const auto matrix = [&](int64_t rank, int first, int second, bool turned) {
    Labels labels = BroadcastLabels(rank - 2);
    labels.insert(labels.end(), {turned ? second : first, turned ? first : second});
    return labels;
  };
  const int ranks[] = {site.shape(0).rank(), site.shape(1).rank()};
  return Contract(site,
                  {matrix(ranks[0], kRow, kInner, is_turned("transpose_a", "adj_x")),
                   matrix(ranks[1], kInner, kColumn, is_turned("transpose_b", "adj_y"))},
                  matrix(std::max(ranks[0], ranks[1]), kRow, kColumn, false));
}

Labels ParseSubscripts(std::string_view term, int64_t rank) {
  Labels labels;
  const size_t dots = term.find("...");
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == dots)
      std::ranges::copy(BroadcastLabels(rank + 3 - std::ssize(term)), back_inserter(labels));
    if (term[i] != '.') labels.push_back(static_cast<unsigned char>(term[i]));
  }
  return labels;
}

bool Einsum(Site& site) {
  std::string_view equation = site.node.attr("equation").string();
  const size_t arrow = equation.find("->");
  if (arrow == std::string_view::npos) return site.Refuse(kUnknownAxes);
  const int rank = site.node.output().shape().rank();
  const Labels result = ParseSubscripts(equation.substr(arrow + 2), rank);
  if (std::ssize(result) != rank) return site.Refuse(kUnknownAxes);
  equation = equation.substr(0, arrow);
  std::vector<Labels> operands(site.inputs.size());
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    const std::string_view term = equation.substr(0, equation.find(','));
    operands[slot] = ParseSubscripts(term, site.shape(slot).rank());
    equation.remove_prefix(std::min(term.size() + 1, equation.size()));
  }
  return Contract(site, operands, result);
}

// Its condition is a scalar, or has the first axis or all the axes of the values.
bool SelectByRow(Site& site) {
  const size_t leader =
      std::ranges::find(site.inputs, Dependence::kRows, &Dependence::kind) - site.inputs.begin();
  const int64_t axis = site.inputs[leader].axis;
  for (size_t slot = 0; slot < site.inputs.size(); ++slot) {
    const bool has_axis = axis < site.shape(slot).rank();
    if (!site.Matches(leader, slot, has_axis ? axis : -1, !has_axis)) return false;
  }
  return site.GivesRows(leader, axis);
}

bool Reduction(Site& site) {
  if (!site.TakesRowsAt(0)) return false;
  const auto axes = site.axes(1, site.shape(0).rank());
  if (!axes) return site.Refuse(kUnknownAxes);
  const int64_t rows = site.inputs[0].axis;
  if (std::ranges::count(*axes, rows) > 0) return site.Refuse(kMixesRows);
  const bool keeps_axes = site.node.attr("keep_dims").boolean() ||
                          site.node.is("Cumsum", "Cumprod", "CumulativeLogsumexp", "ReverseV2");
  int64_t place = rows;
  for (int64_t axis = 0; axis < rows && !keeps_axes; ++axis)
    place -= std::ranges::count(*axes, axis) > 0;
  return site.GivesRows(0, place);
}

constexpr std::pair<std::string_view, Rule> kArithmeticRules[] = {
    {"MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3", Product},
    {"Einsum", Einsum},
    {"Select", SelectByRow},
    {"Sum Prod Min Max Mean All Any EuclideanNorm ArgMax ArgMin "
     "Cumsum Cumprod CumulativeLogsumexp ReverseV2",
     Reduction},
};

}  // namespace

bool Elementwise(Site& site) {
  if (site.inputs.size() == 1) return site.GivesRows(0, site.inputs[0].axis);
  std::vector<Labels> operands(site.inputs.size());
  int rank = 0;
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    operands[slot] = BroadcastLabels(site.shape(slot).rank());
    rank = std::max(rank, site.shape(slot).rank());
  }
  return Contract(site, operands, BroadcastLabels(rank));
}

RuleTable ArithmeticRules() { return kArithmeticRules; }

}  // namespace grapnel::batching
