// Ops that read or write the elements that a tensor of indices names.
#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

/// The table of a gather, which may be the value of a variable.
Shape Table(ShapeCall call) {
  return (call.input_type(0) == DType::kResource ? call.input(0).element() : call.input(0)).shape();
}

std::optional<std::vector<Dim>> GatheredValues(Facts table, Facts indices) {
  const auto all = table.values();
  auto picked = indices.values();
  if (!all || !picked || table.rank() != 1) return std::nullopt;
  for (Dim& value : *picked) {
    const int64_t index = value.value_or(-1);
    value = index >= 0 && index < std::ssize(*all) ? (*all)[index] : Dim();
  }
  return picked;
}

void Gather(ShapeCall call) {
  const Shape table = Table(call);
  const Shape indices = call.input_shape(1);
  if (!table.has_rank() || !indices.has_rank()) return;
  int64_t batch_rank = call.attr("batch_dims").integer();
  if (batch_rank < 0) batch_rank += indices.rank();
  if (batch_rank < 0 || batch_rank > indices.rank()) return;

  const Dim named_axis = call.op() == "GatherV2" ? call.input(2).scalar() : batch_rank;
  const auto axis = AxisIndex(named_axis, table.rank());
  if (!axis)
    return call.SetOutput(0, Shape::OfRank(table.rank() + indices.rank() - batch_rank - 1));
  const Shape result =
      Concatenate({Before(table, *axis), From(indices, batch_rank), From(table, *axis + 1)});
  call.SetOutput(0, WithValues(result, GatheredValues(call.input(0), call.input(1))));
}

void GatherNd(ShapeCall call) {
  const Shape indices = call.input_shape(1);
  if (!indices[-1].known()) return;
  call.SetOutput(0, Concatenate({Before(indices, -1), From(Table(call), indices[-1].value())}));
}

void OneHot(ShapeCall call) {
  const Dim axis = call.attr("axis").integer();
  call.SetOutput(0, WithAxis(call.input_shape(0), axis, call.input(1).scalar()));
}

constexpr ShapeRule kGatherRules[] = {
    {"Gather GatherV2 ResourceGather", Gather},
    {"GatherNd ResourceGatherNd", GatherNd},
    {"OneHot", OneHot},
    {"ScatterNd", SizedBy<2>},
    {"InplaceAdd InplaceSub InplaceUpdate ScatterNdNonAliasingAdd TensorScatterAdd "
     "TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate",
     Like<0>},
};

}  // namespace

constinit const ShapeFunctions kGatherShapes = {"gather_shapes", "Gathers and scatters.",
                                                kGatherRules};

}  // namespace grapnel::shapes
