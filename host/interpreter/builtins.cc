#include "host/interpreter/builtins.h"

#include <algorithm>

#include "host/values/units.h"

namespace grapnel::host {

absl::StatusOr<int64_t> OpRun::integer(size_t slot) const {
  ASSIGN_OR_RETURN(const TensorPtr value, tensor(slot));
  if (value->elements != 1) return Error("input ", slot, " is no scalar");
  return value->integer(0);
}

absl::StatusOr<std::vector<int64_t>> OpRun::integers(size_t slot) const {
  ASSIGN_OR_RETURN(const TensorPtr value, tensor(slot));
  if (value->elements > kMaxContainerSize)
    return PastLimit("input ", slot, " has more than ", kMaxContainerSize, " elements");
  std::vector<int64_t> list(value->elements);
  for (int64_t i = 0; i < value->elements; ++i) list[i] = value->integer(i);
  return list;
}

PartialShape OpRun::shape(std::string_view attr) const {
  const auto shapes = node.attr(attr)->Items<grapnel_shape>(GRAPNEL_ATTR_SHAPE);
  if (shapes.empty() || shapes[0].rank < 0) return std::nullopt;
  return Dims(shapes[0].dims, shapes[0].dims + shapes[0].rank);
}

std::shared_ptr<Object>& OpRun::SharedObject() const {
  const std::string_view shared = node.attr("shared_name")->string();
  const std::string_view owner = shared.empty() ? graph.data().name.view() : "";
  return interpreter.Named(Concat(node.output_type(0), "\n", node.attr("container")->string(), "\n",
                                  owner, "\n", shared.empty() ? node.name : shared));
}

absl::Status OpRun::CheckMayWrite() const {
  return interpreter.is_read_only ? Unsupported("it writes state") : absl::OkStatus();
}

absl::Status OpRun::Give(size_t port, TensorPtr result) const {
  if (!result) {
    return PastLimit("its result is larger than ",
                     FormatBytes(static_cast<double>(interpreter.limits.tensor_bytes)));
  }
  outputs[port] = {std::move(result)};
  return absl::OkStatus();
}

absl::Status Forward(OpRun& op) {
  std::ranges::move(op.inputs.first(op.outputs.size()), op.outputs.begin());
  return absl::OkStatus();
}

bool Allows(const PartialShape& shape, std::span<const int64_t> dims) {
  return !shape || std::ranges::equal(*shape, dims, [](int64_t wanted, int64_t size) {
    return wanted < 0 || wanted == size;
  });
}

}  // namespace grapnel::host
